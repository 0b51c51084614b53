"""Removes what has been deleted. Readers already leave it out, so this can take as long as it needs."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps, fail_if_abandoned, lease_wait_s
from promptgauge.jobs.purge_request import PurgeRecord, purge_records
from promptgauge.jobs.tasks import in_parts
from promptgauge.model.errors import NotFound
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.runs.reader import RunReader
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import LAST, Key
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord, active_jobs, deactivation
from promptgauge.storage.repositories.layout import account_path, exports_path, run_path, suite_path
from promptgauge.storage.repositories.marks import MarkStore
from promptgauge.storage.repositories.preferences import PreferenceStore, judging_records
from promptgauge.storage.repositories.pushes import push_records
from promptgauge.storage.repositories.runs import RunRecord, run_records, suite_pointer
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones
from promptgauge.suites.attachments import remove_unused

_BATCH = 500
_ERASED_A_PART = 2000
_WAIT_FOR_LEASE_S = 2
_WAIT_FOR_RUN_S = 15
_RETRY_AFTER_S = (60, 15 * 60, 4 * 3600)


class PurgeSteps(LeasedSteps[PurgeRecord]):
    """Each method below does a little at a time. It yields 0 between parts, or how long to wait for a worker."""

    def __init__(self, backend: Backend, job: Job) -> None:
        super().__init__(backend, job, purge_records(backend, job.account_id))
        self._account_id = job.account_id
        self._tombstones = Tombstones(backend.table, job.account_id)

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        if failures := self.record.failures:
            due = max(failures.values()) + _RETRY_AFTER_S[: len(failures)][-1]
            if (left_s := math.ceil(due - self.backend.clock.now())) > 0:
                return Next("prepare", left_s)
        stop_at = time.monotonic() + time_left_s / 2
        waits = []
        for suite_id, tombstones in self._by_suite().items():
            if (wait_s := await in_parts(self._purge(suite_id, tombstones), stop_at)) == 0:
                return Next("prepare")
            if wait_s:
                waits.append(wait_s)
        if waits:
            return Next("prepare", min(waits))
        self.end(lambda record: None)
        return DONE

    def fail(self) -> None:
        """Tries again a few times. The tombstones stay after that, so the next purge finishes this one too."""

        def note(record: PurgeRecord) -> None:
            if record.job.attempt == self.job.attempt and not record.ended:
                record.failures.setdefault(self.job.attempt, self.backend.clock.now())

        with suppress(NotFound):
            if len(self.records.update(self.job.id, note).failures) > len(_RETRY_AFTER_S):
                self.end(lambda record: None)
            else:
                self.hand_over()

    def check_deleted(self) -> None:
        """What has been deleted is its work."""

    def _by_suite(self) -> dict[str, list[Tombstone]]:
        found: dict[str, list[Tombstone]] = {}
        for tombstone in self._tombstones.all():
            found.setdefault(tombstone.suite_id, []).append(tombstone)
        return found

    def _purge(self, suite_id: str, tombstones: list[Tombstone]) -> Iterator[int]:
        if not suite_id:
            yield from self._account()
        elif Tombstone(suite_id) in tombstones:
            yield from self._suite(suite_id)
        elif not self._tombstones.cover(suite_id):
            yield from self._cases(suite_id, {tombstone.case_id for tombstone in tombstones})
            yield from remove_unused(self.backend, self._account_id, suite_id)
        self.backend.table.delete_all([self._tombstones.key(tombstone) for tombstone in tombstones])

    def _account(self) -> Iterator[int]:
        table, path = self.backend.table, account_path(self._account_id)
        suites = SuiteStore(table, self._account_id)
        for suite in suites.all():
            suites.delete(suite.id)
            yield 0
        for suite_id, tombstones in self._by_suite().items():
            if suite_id:
                yield from self._purge(suite_id, tombstones)
        for sweep in Documents(table, path, "sweep", JobRecord).all():
            if lease_wait_s(self.backend, sweep):
                yield _WAIT_FOR_LEASE_S
        own = self.records.key(self.job.id)
        yield from self._empty(path, but=own)
        self.backend.blobs.delete_folder(path)
        self.backend.blobs.delete_folder(exports_path(self._account_id))
        table.delete_all([*(deactivation(job).key for job in active_jobs(table, self._account_id)), own])

    def _suite(self, suite_id: str) -> Iterator[int]:
        # First, since a push that is going may yet add a run.
        pushes = push_records(self.backend.table, self._account_id, suite_id)
        for push in pushes.all():
            if lease_wait_s(self.backend, push):
                yield _WAIT_FOR_LEASE_S
            yield from self._empty(run_path(self._account_id, suite_id, push.push.run_id))
            self.backend.table.delete_all([deactivation(push.job).key])
            pushes.delete([push.job.id])
        records = run_records(self.backend.table, self._account_id, suite_id)
        for record in records.all():
            job = record.job
            if lease_wait_s(self.backend, record):
                yield _WAIT_FOR_LEASE_S
            yield from self._empty(run_path(job.account_id, suite_id, job.id))
            self.backend.table.delete_all([suite_pointer(job.account_id, job.id), deactivation(job).key])
            records.delete([job.id])
        path = suite_path(self._account_id, suite_id)
        for kind in ("import", "judging"):
            for other in Documents(self.backend.table, path, kind, JobRecord).all():
                if lease_wait_s(self.backend, other):
                    yield _WAIT_FOR_LEASE_S
                self.backend.table.delete_all([deactivation(other.job).key])
        yield from self._empty(path)
        self.backend.blobs.delete_folder(path)

    def _cases(self, suite_id: str, case_ids: set[str]) -> Iterator[int]:
        records = run_records(self.backend.table, self._account_id, suite_id)
        digest = hashlib.sha256(" ".join([suite_id, *sorted(case_ids)]).encode()).hexdigest()
        for record in records.all(since=self.record.purged_up_to.get(digest, "")):
            run_id = record.job.id
            # A run that is going leaves the cases out, but may yet store results that it had begun.
            if not record.ended and not RunReader(self.backend, self._account_id).view(suite_id, run_id).run.ended:
                yield _WAIT_FOR_RUN_S
            if lease_wait_s(self.backend, record):
                yield _WAIT_FOR_LEASE_S
            view = StoredRun(self.backend, records.get(run_id))
            view.gone = case_ids
            if indexes := view.frozen.indexes_of(case_ids):
                records.update(run_id, _shrinking(view, len(indexes)))
                yield from self._erase(view, indexes)
            self.save(partial(_note_purged, digest, run_id))
            yield 0
        judgings = judging_records(self.backend.table, self._account_id, suite_id)
        for judging in judgings.all():
            if not fail_if_abandoned(self.backend, judgings, judging).ended or lease_wait_s(self.backend, judging):
                yield _WAIT_FOR_RUN_S
            PreferenceStore(self.backend.table, judging.job).erase(case_ids)

    def _erase(self, view: StoredRun, indexes: list[int]) -> Iterator[int]:
        frozen, marks = view.frozen, MarkStore(self.backend.table, view.record.job)
        marks.delete(mark for mark in marks.all() if mark.case_id in view.gone)
        at_once = max(1, _ERASED_A_PART // frozen.manifest.results_a_case)
        for start in range(0, len(indexes), at_once):
            part = indexes[start : start + at_once]
            cases = ((index, case) for index in part if (case := frozen.case(index)))
            view.store.delete([slot.position for index, case in cases for slot in view.spec.slots(index, case)])
            for window in set(map(frozen.manifest.window_of, part)):
                view.store.erase_scores(window, view.gone)
            frozen.erase(part)  # last: it is how a purge that is taken twice knows that there is work left
            yield 0

    def _empty(self, partition: str, but: Key | None = None) -> Iterator[int]:
        keys = (item.key for item in self.backend.table.query(partition) if item.key != but)
        while batch := list(islice(keys, _BATCH)):
            self.backend.table.delete_all(batch)
            yield 0


def _shrinking(view: StoredRun, to_erase: int) -> Callable[[RunRecord], None]:
    """The change that gives a run the figures of the cases that it has left."""
    summary, deleted = view.summarise(), view.frozen.erased() + to_erase
    kept = ((index, case) for index in range(view.frozen.manifest.cases) if (case := view.case(index)))
    left = sum(1 for index, case in kept for _ in view.spec.slots(index, case))

    def shrink(record: RunRecord) -> None:
        record.run.progress.total = record.settled.total = left
        record.run.deleted_cases = deleted
        if record.ended:
            record.run.set_summary(summary)

    return shrink


def _note_purged(digest: str, run_id: str, record: PurgeRecord) -> None:
    record.purged_up_to[digest] = run_id + LAST
