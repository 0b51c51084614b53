"""Ctrl-C, a closed terminal, and the SIGTERM of a CI job that is cancelled or times out."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

STOP_SIGNALS = [sign for sign in signal.Signals if sign.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_INTERRUPTED = 130
# A launcher such as `uv run` passes on a Ctrl-C that the terminal has already sent.
_SAME_SIGNAL_S = 1.0
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def stopping_in_good_order() -> Iterator[None]:
    """For a process of our own. The first signal raises KeyboardInterrupt.

    A later one ends the process, which a run survives as it does a kill.
    A second KeyboardInterrupt would land anywhere in the first one's tidying, and can leave a lock held for ever.
    """
    first: float | None = None

    def handle(sign: int, frame: FrameType | None) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - first > _SAME_SIGNAL_S:
            if os.isatty(2):
                os.write(2, _SHOW_CURSOR)
            os._exit(_INTERRUPTED)

    before = {sign: signal.signal(sign, handle) for sign in STOP_SIGNALS if signal.getsignal(sign) != signal.SIG_IGN}
    try:
        yield
    finally:
        if first is None:  # otherwise the process is on its way out
            for sign, handler in before.items():
                signal.signal(sign, handler)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs to the end, from a script or from a notebook, whose own event loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_a_running_loop(work)
    return (
        asyncio.run(_interruptible(work))
        if threading.current_thread() is threading.main_thread()
        else asyncio.run(work)
    )


async def _interruptible(work: Coroutine[Any, Any, T]) -> T:
    """asyncio turns Ctrl-C into a cancellation only under Python's own handler. This does it under any."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    handlers = {sign: handler for sign in STOP_SIGNALS if callable(handler := signal.getsignal(sign))}
    interrupted = False

    def handle(sign: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        try:
            handlers[signal.Signals(sign)](sign, frame)
        except KeyboardInterrupt:
            if interrupted or task is None or task.cancelling():
                raise
            interrupted = True
            loop.call_soon_threadsafe(task.cancel)

    for sign in handlers:
        signal.signal(sign, handle)
    try:
        return await work
    finally:
        for sign, handler in handlers.items():
            signal.signal(sign, handler)
        if interrupted:
            raise KeyboardInterrupt


def _beside_a_running_loop(work: Coroutine[Any, Any, T]) -> T:
    with ThreadPoolExecutor(1) as thread:
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            thread.submit(runner.close).result()
