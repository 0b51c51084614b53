"""One worker owns a job at a time. Runs, sweeps, imports, exports and purges all take their steps under this lease."""

import asyncio
import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.tasks import beside, in_thread
from promptgauge.model.errors import NotFound
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.storage.backends.table import Write
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord, deactivation
from promptgauge.storage.repositories.tombstones import Tombstones

R = TypeVar("R", bound=JobRecord)

DONE = Next("done")
LEASE_S = 30
_HEARTBEAT_S = 0.5
# How long a driver may take to begin a job before a reader may call it lost.
_START_GRACE_S = 60


class Superseded(Exception):
    """The job has ended, been deleted or passed to another worker."""


class _Held(Exception):
    def __init__(self, wait_s: int) -> None:
        self.wait_s = wait_s


def lease_wait_s(backend: Backend, record: JobRecord) -> int:
    """How long a worker may still be writing for this job."""
    left = record.lease_until - backend.clock.now()
    if record.lease_holder is None or left <= 0:
        return 0
    holder = record.job.model_copy(update={"attempt": record.lease_attempt})
    return math.ceil(left) if backend.driver.leaves_workers or backend.driver.is_driving(holder) else 0


def launch(backend: Backend, job: Job) -> None:
    """Gives a stored job to the driver. If that fails, so does the job."""
    try:
        backend.driver.start(job)
    except BaseException:
        backend.steps_of(backend, job).fail()
        raise


def fail_if_abandoned(backend: Backend, records: Documents[R], record: R) -> R:
    """So that a read never shows a job as going when nothing is behind it."""
    if record.ended or lease_wait_s(backend, record):
        return record
    starting = not record.driven and backend.clock.now() - record.attempt_at < _START_GRACE_S
    if starting or backend.driver.is_driving(record.job):
        return record
    backend.steps_of(backend, record.job).fail()
    return records.find(record.job.id) or record


def request_cancel(backend: Backend, records: Documents[R], job: Job) -> R:
    """Sets the flag that the job's steps read."""

    def flag(record: R) -> None:
        if record.ended:
            return
        record.cancelling = True
        if not record.local and not lease_wait_s(backend, record):
            # No step is reading the flag, and the next may be a minute off: start one now.
            record.raise_attempt(backend.clock.now())

    record = records.update(job.id, flag)
    if record.job.attempt != job.attempt:
        backend.driver.start(record.job)
    return record


class LeasedSteps(ABC, Generic[R]):
    # As last read, during a step.
    record: R

    def __init__(self, backend: Backend, job: Job, records: Documents[R]) -> None:
        self.backend, self.job, self.records = backend, job, records
        self._holder = secrets.token_hex(8)

    @abstractmethod
    async def perform(self, step: StepName, time_left_s: float) -> Next:
        """Takes a step other than `fail`, holding the lease."""

    @abstractmethod
    def fail(self) -> None: ...

    def checkpoint(self) -> Callable[[R], object]:
        """What to store with each renewal of the lease."""
        return lambda record: None

    def check_deleted(self) -> None:
        """Called with each renewal, off the event loop."""
        if Tombstones(self.backend.table, self.job.account_id).cover(self.job.suite_id):
            raise Superseded

    def on_heartbeat(self) -> None:
        """Called on the event loop when `record` is fresh."""

    async def take(self, step: StepName, time_left_s: float) -> Next:
        if step == "fail":
            self.fail()
            return DONE
        try:
            self.record = self._update(self._acquire)
        except _Held as held:
            return Next(step, min(held.wait_s, 5))
        except Superseded:
            return DONE
        try:
            # Only now, so that either a purge sees the lease or this sees the tombstone.
            self.check_deleted()
            return await beside(self._heartbeat(), self.perform(step, time_left_s))
        except Superseded:
            return DONE
        finally:
            self._release()

    def save(self, change: Callable[[R], object], *also: Write) -> None:
        """Stores a change and renews the lease, if this worker still owns the job."""

        def owned(record: R) -> None:
            self._require_current(record)
            if record.lease_holder != self._holder:
                raise Superseded
            change(record)
            record.lease_until = self.backend.clock.now() + LEASE_S

        self.record = self._update(owned, *also)

    def confirm_lease(self) -> None:
        """Called before writing, by a worker that may have stalled past its lease."""
        if self.record.lease_until <= self.backend.clock.now():
            self.save(lambda record: None)

    def save_if_current(self, change: Callable[[R], object], *also: Write) -> bool:
        """Needs no lease, since a reader may be the one to end a job that was abandoned."""

        def current(record: R) -> None:
            self._require_current(record)
            change(record)

        with suppress(Superseded):
            self.record = self._update(current, *also)
            return True
        return False

    def end(self, change: Callable[[R], object]) -> None:
        def ending(record: R) -> None:
            change(record)
            record.ended = True

        self.save_if_current(ending, deactivation(self.job))

    def hand_over(self) -> None:
        def next_attempt(record: R) -> None:
            if record.job.attempt == self.job.attempt + 1 and not (record.driven or record.ended):
                return  # an earlier try got this far, and may have failed to start it
            self._require_current(record)
            record.raise_attempt(self.backend.clock.now())

        with suppress(Superseded):
            self.backend.driver.start(self._update(next_attempt).job)

    def _acquire(self, record: R) -> None:
        self._require_current(record)
        if wait_s := lease_wait_s(self.backend, record):
            raise _Held(wait_s)
        record.driven = True
        record.lease_holder, record.lease_attempt = self._holder, self.job.attempt
        record.lease_until = self.backend.clock.now() + LEASE_S

    def _release(self) -> None:
        last = self.checkpoint()

        def release(record: R) -> None:
            if record.lease_holder != self._holder:
                raise Superseded
            if record.job.attempt == self.job.attempt and not record.ended:
                last(record)
            record.lease_holder = None

        with suppress(Superseded):
            self.record = self._update(release)

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_S)
            await in_thread(partial(self.save, self.checkpoint()))
            await in_thread(self.check_deleted)
            self.on_heartbeat()

    def _require_current(self, record: R) -> None:
        if record.ended or record.job.attempt != self.job.attempt:
            raise Superseded

    def _update(self, change: Callable[[R], object], *also: Write) -> R:
        try:
            return self.records.update(self.job.id, change, *also)
        except NotFound:
            raise Superseded from None
