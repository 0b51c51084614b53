"""The processes that run users' code. Only a process can always be stopped, and it takes its crashes with it."""

import atexit
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from pydantic_core import to_json

from promptgauge.model.results.run import MAX_IN_FLIGHT
from promptgauge.sandbox import reaper
from promptgauge.sandbox.errors import Runaway, ScriptFailed, ScriptUnusable, with_safe_traceback

MAX_WORKERS = 8
# These only compute. More of them than cores would take each other's time, and the memory of a small Lambda.
_MAX_SEALED = min(os.cpu_count() or 1, 4)
# The longest that the event loop waits for a script itself.
_AT_ONCE_MS = 2
PROGRAM = str(Path(__file__).with_name("worker.py"))
_ERRORS = {"threw": ScriptFailed, "unusable": ScriptUnusable, "runaway": Runaway}
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "SYSTEMROOT", "TZ")


class Launch(NamedTuple):
    """Workers started alike are interchangeable."""

    command: tuple[str, ...]
    folder: Path | None = None
    env: frozenset[tuple[str, str]] | None = None
    # An id, with the object whose life keeps it unique.
    owner: tuple[int, object] | None = None
    # What goes before each answer, where other output can reach the same pipe.
    mark: bytes = b""


_idle: list[tuple[Launch, subprocess.Popen[bytes]]] = []
_lock = threading.Lock()
# The requests that have been handed to threads, by the size of their pool.
_waiting: defaultdict[int, set["WorkerRequest"]] = defaultdict(set)


class WorkerRequest:
    """One request to a worker."""

    def __init__(self, launch: Launch, request: Mapping[str, Any], timeout_s: float) -> None:
        self._launch = launch
        self._timeout_s = timeout_s
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled, self._deadline = False, 0.0
        try:
            self._line = to_json({**request, "timeout_s": timeout_s}, inf_nan_mode="null", fallback=str) + b"\n"
        except ValueError as error:
            raise ScriptUnusable(f"The script's input is not JSON: {error}") from error

    def run(self) -> Any:
        process = self._process or self._send(_take_idle(self._launch) or _start(self._launch))
        assert process.stdout
        line = b""
        try:
            if not self._cancelled:
                with suppress(OSError):
                    line = _answer(process.stdout, self._launch.mark)
        finally:
            self._process = None
            if not line.endswith(b"\n") or self._cancelled:
                _end(process)
        if process.returncode is not None:
            if time.monotonic() >= self._deadline:
                raise Runaway(f"Stopped after {self._timeout_s:g} s.")
            raise Runaway(f"The process that ran it ended with code {process.returncode}.")
        _give_back(self._launch, process)
        outcome, value = json.loads(line)
        if outcome in _ERRORS:
            raise _ERRORS[outcome](with_safe_traceback(value))
        return value

    async def wait(self, *, as_model: bool = False) -> Any:
        """A model mostly waits, so only the run's own limit on calls in flight holds it back."""
        import asyncio

        most = MAX_IN_FLIGHT if as_model else MAX_WORKERS if self._launch.owner else _MAX_SEALED
        if not as_model and len(_waiting[most]) < most and self._is_answered_at_once():
            return self.run()
        _waiting[most].add(self)
        running = _threads(most).submit(self.run)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            self._cancelled = True
            if process := self._process:
                if self._launch.owner:
                    reaper.end_tree(process.pid)
                process.kill()
                if running.cancel():  # it was sent, but no thread has come to collect it
                    _end(process)
            raise
        finally:
            _waiting[most].discard(self)

    def _is_answered_at_once(self) -> bool:
        """Most scripts are done sooner than a thread could take over the wait."""
        if self._launch.mark or not hasattr(select, "poll") or not (process := _take_idle(self._launch)):
            return False
        assert process.stdout
        answer = select.poll()
        answer.register(process.stdout, select.POLLIN)
        self._send(process)
        return bool(answer.poll(_AT_ONCE_MS))

    def _send(self, process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        assert process.stdin
        self._process, self._deadline = process, time.monotonic() + self._timeout_s
        if not self._cancelled:
            with suppress(OSError):
                process.stdin.write(self._line)
                process.stdin.flush()
        return process


@cache
def sealed(library: str) -> Launch:
    """A worker that sees the standard library and the folder that holds `library`, and none of the keys."""
    from importlib.util import find_spec

    spec = find_spec(library)
    if not spec or not spec.origin:
        raise ScriptUnusable(f"{library} is not installed.")
    folder = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    env = frozenset((name, os.environ[name]) for name in _NEEDED_TO_START if name in os.environ)
    return Launch((sys.executable, "-I", "-S", PROGRAM, str(folder)), env=env)


def _answer(pipe: IO[bytes], mark: bytes) -> bytes:
    while (line := pipe.readline()) and mark:
        printed, marked, answer = line.partition(mark)
        sys.stderr.write(printed.decode(errors="replace"))
        if marked:
            return answer
    return line


@cache
def _threads(most: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(most, "script")


def _take_idle(launch: Launch) -> subprocess.Popen[bytes] | None:
    with _lock:
        for index in reversed(range(len(_idle))):
            if _idle[index][0] == launch:
                process = _idle.pop(index)[1]
                if process.poll() is None:
                    return process
                _end(process)
    return None


def _start(launch: Launch) -> subprocess.Popen[bytes]:
    try:
        process = subprocess.Popen(
            launch.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=launch.folder,
            env=None if launch.env is None else dict(launch.env),
            start_new_session=True,
        )
    except OSError as error:
        raise ScriptUnusable(f"Cannot start {launch.command[0]}: {error.strerror}") from error
    if launch.owner:  # a sealed worker starts nothing, and ends by itself
        reaper.watch(process.pid)
    return process


def _give_back(launch: Launch, process: subprocess.Popen[bytes]) -> None:
    with _lock:
        _idle.append((launch, process))
        # Those in use now are as many as were needed at once; those of earlier evaluations would pile up.
        others = [index for index, (other, _) in enumerate(_idle) if launch.owner and other.owner != launch.owner]
        if len(others) > 2 * MAX_WORKERS:
            _end(_idle.pop(others[0])[1])


def _end(process: subprocess.Popen[bytes]) -> None:
    reaper.end_group(process.pid)
    reaper.forget(process.pid)
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop()[1])
