"""The driver on a laptop: a small loop over a job's steps, under a file lock that dies with the process."""

import asyncio
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from promptgauge.jobs.backend import Backend
from promptgauge.model.clock import Clock
from promptgauge.model.errors import Conflict, PromptgaugeError, StorageError
from promptgauge.model.service.job import Job, Next, Steps

log = logging.getLogger(__name__)

# Long enough for a reader that is only looking at the lock to let go of it.
_LOCK_WAIT_S = 0.5


async def drive(steps: Steps, clock: Clock) -> None:
    """The state machine's loop."""
    step, wait_s = Next("prepare")
    try:
        while step != "done":
            if wait_s:
                await clock.sleep(wait_s)
            step, wait_s = await steps.take(step, math.inf)
    except Exception:
        with suppress(PromptgaugeError):  # with a full disk, say: the next read marks it instead
            await steps.take("fail", math.inf)
        raise


class ThreadDriver:
    leaves_workers = False
    backend: Backend

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def start(self, job: Job) -> None:
        with suppress(Conflict):
            lock = self._take(job)
            threading.Thread(target=self._drive, args=(job.model_copy(), lock), name=job.name, daemon=True).start()

    def is_driving(self, job: Job) -> bool:
        if not self._path(job).exists():
            return False
        lock = FileLock(self._path(job))
        try:
            lock.acquire(timeout=0.02, poll_interval=0.005)
        except Timeout:
            return True
        except OSError as fault:
            raise self._unusable(fault) from fault
        self._drop(lock)
        return False

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        """For a caller that drives the job itself."""
        lock = self._take(job)
        try:
            yield
        finally:
            self._drop(lock)

    def _drive(self, job: Job, lock: BaseFileLock) -> None:
        try:
            asyncio.run(drive(self.backend.steps_of(self.backend, job), self.backend.clock))
        except Exception:
            log.exception("%s failed", job.name)
        finally:
            self._drop(lock)

    def _take(self, job: Job) -> BaseFileLock:
        lock = FileLock(self._path(job), thread_local=False)
        try:
            lock.acquire(timeout=_LOCK_WAIT_S)
        except Timeout:
            raise Conflict(f"Another process is working on {job.kind} {job.id}.") from None
        except OSError as fault:
            raise self._unusable(fault) from fault
        return lock

    def _unusable(self, fault: OSError) -> StorageError:
        return StorageError(f"Cannot use {self._folder}: {fault.strerror}")

    def _drop(self, lock: BaseFileLock) -> None:
        with suppress(OSError):  # Windows cannot remove a locked file, and its lock removes it on release
            Path(lock.lock_file).unlink()
        lock.release()

    def _path(self, job: Job) -> Path:
        return self._folder / job.name
