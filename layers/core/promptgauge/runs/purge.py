"""Removes what has been deleted. Readers already leave it out, so this can take as long as it needs."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from pydantic import Field

from promptgauge.model.errors import NotFound
from promptgauge.model.job import Job, Next, StepName
from promptgauge.runs.conclusion import summarised
from promptgauge.runs.lease import DONE, LeasedSteps, lease_wait_s
from promptgauge.runs.reader import RunReader
from promptgauge.runs.tasks import in_thread
from promptgauge.runs.view import StoredRun
from promptgauge.runs.window import slots_of
from promptgauge.site import Site
from promptgauge.storage.documents import Documents
from promptgauge.storage.jobs import AnyJob, JobRecord, activation, active_jobs, deactivation
from promptgauge.storage.layout import account_path, exports_path, run_path, suite_path
from promptgauge.storage.marks import MarkStore
from promptgauge.storage.runs import RunRecord, run_records, suite_pointer
from promptgauge.storage.suites import SuiteStore
from promptgauge.storage.table import LAST, ConditionFailed, Key
from promptgauge.storage.tombstones import Tombstone, Tombstones

_BATCH = 500
_ERASED_A_PART = 2000
_WAIT_FOR_LEASE_S = 2
_WAIT_FOR_RUN_S = 15
_RETRY_AFTER_S = (60, 15 * 60, 4 * 3600)


class PurgeRecord(JobRecord):
    # When each attempt failed, since the purge was last asked for.
    failures: dict[int, float] = Field(default_factory=dict)
    # By a digest of one suite's deleted cases, where among its runs to go on. Another deletion changes the digest.
    purged_up_to: dict[str, str] = Field(default_factory=dict)


def purge_records(site: Site, account_id: str) -> Documents[PurgeRecord]:
    return Documents(site.table, account_path(account_id), "purge", PurgeRecord)


def request_purge(site: Site, account_id: str) -> None:
    """Call after writing a tombstone. An account has one purge, which each deletion starts anew."""
    job, records, now = (
        Job(kind="purge", account_id=account_id, id=account_id),
        purge_records(site, account_id),
        site.clock.now(),
    )

    def anew(record: PurgeRecord) -> None:
        record.raise_attempt(now)
        record.failures.clear()
        record.purged_up_to.clear()

    try:
        site.table.write(records.creation(job.id, PurgeRecord(job=job, attempt_at=now)), activation(job))
    except ConditionFailed:
        job = records.update(job.id, anew, activation(job)).job
    site.driver.start(job)


class PurgeSteps(LeasedSteps[PurgeRecord]):
    """Each method below does a little at a time. It yields 0 between parts, or how long to wait for a worker."""

    def __init__(self, site: Site, job: Job) -> None:
        super().__init__(site, job, purge_records(site, job.account_id))
        self._account_id = job.account_id
        self._tombstones = Tombstones(site.table, job.account_id)

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        if failures := self.record.failures:
            due = max(failures.values()) + _RETRY_AFTER_S[: len(failures)][-1]
            if (left_s := math.ceil(due - self.site.clock.now())) > 0:
                return Next("prepare", left_s)
        stop_at = time.monotonic() + time_left_s / 2
        waits = []
        for suite_id, tombstones in self._by_suite().items():
            parts = self._purge(suite_id, tombstones)
            while (wait_s := await in_thread(partial(next, parts, None))) == 0:
                if time.monotonic() > stop_at:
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
                record.failures.setdefault(self.job.attempt, self.site.clock.now())

        with suppress(NotFound):
            if len(self.records.update(self.job.id, note).failures) > len(_RETRY_AFTER_S):
                self.end(lambda record: None)
            else:
                self.hand_over()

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
        self.site.table.delete_all([self._tombstones.key(tombstone) for tombstone in tombstones])

    def _account(self) -> Iterator[int]:
        table, path = self.site.table, account_path(self._account_id)
        suites = SuiteStore(table, self._account_id)
        for suite in suites.all():
            suites.delete(suite.id)
            yield 0
        for suite_id, tombstones in self._by_suite().items():
            if suite_id:
                yield from self._purge(suite_id, tombstones)
        for sweep in Documents(table, path, "sweep", AnyJob).all():
            if lease_wait_s(self.site, sweep):
                yield _WAIT_FOR_LEASE_S
        own = self.records.key(self.job.id)
        yield from self._empty(path, but=own)
        self.site.blobs.delete_folder(path)
        self.site.blobs.delete_folder(exports_path(self._account_id))
        table.delete_all([*(deactivation(job).key for job in active_jobs(table, self._account_id)), own])

    def _suite(self, suite_id: str) -> Iterator[int]:
        records = run_records(self.site.table, self._account_id, suite_id)
        for record in records.all():
            job = record.job
            if lease_wait_s(self.site, record):
                yield _WAIT_FOR_LEASE_S
            yield from self._empty(run_path(job.account_id, suite_id, job.id))
            self.site.table.delete_all([suite_pointer(job.account_id, job.id), deactivation(job).key])
            self.site.table.delete_all([records.key(job.id)])
        path = suite_path(self._account_id, suite_id)
        for imported in Documents(self.site.table, path, "import", AnyJob).all():
            if lease_wait_s(self.site, imported):
                yield _WAIT_FOR_LEASE_S
            self.site.table.delete_all([deactivation(imported.job).key])
        yield from self._empty(path)
        self.site.blobs.delete_folder(path)

    def _cases(self, suite_id: str, case_ids: set[str]) -> Iterator[int]:
        records = run_records(self.site.table, self._account_id, suite_id)
        digest = hashlib.sha256(" ".join([suite_id, *sorted(case_ids)]).encode()).hexdigest()
        for record in records.all(since=self.record.purged_up_to.get(digest, "")):
            run_id = record.job.id
            # A run that is going leaves the cases out, but may yet store results that it had begun.
            if not record.ended and not RunReader(self.site, self._account_id).view(suite_id, run_id).run.ended:
                yield _WAIT_FOR_RUN_S
            if lease_wait_s(self.site, record):
                yield _WAIT_FOR_LEASE_S
            view = StoredRun(self.site, records.get(run_id))
            view.gone = case_ids
            if indexes := view.frozen.indexes_of(case_ids):
                records.update(run_id, _shrinking(view, len(indexes)))
                yield from self._erase(view, indexes)
            self.save(partial(_note_purged, digest, run_id))
            yield 0

    def _erase(self, view: StoredRun, indexes: list[int]) -> Iterator[int]:
        frozen, marks = view.frozen, MarkStore(self.site.table, view.record.job)
        marks.delete([mark.position for mark in marks.all() if mark.case_id in view.gone])
        at_once = max(1, _ERASED_A_PART // frozen.manifest.results_a_case)
        for start in range(0, len(indexes), at_once):
            part = indexes[start : start + at_once]
            cases = ((index, case) for index in part if (case := frozen.case(index)))
            view.store.delete([slot.position for index, case in cases for slot in slots_of(index, case, view.spec)])
            for window in {index // frozen.manifest.window_cases for index in part}:
                if (scores := view.store.scores(window)) is not None:
                    view.store.put_scores(window, [score for score in scores if score.case_id not in view.gone])
            frozen.erase(part)  # last: it is how a purge that is taken twice knows that there is work left
            yield 0

    def _empty(self, partition: str, but: Key | None = None) -> Iterator[int]:
        keys = (item.key for item in self.site.table.query(partition) if item.key != but)
        while batch := list(islice(keys, _BATCH)):
            self.site.table.delete_all(batch)
            yield 0


def _shrinking(view: StoredRun, to_erase: int) -> Callable[[RunRecord], None]:
    """The change that gives a run the figures of the cases that it has left."""
    summary, deleted = summarised(view), view.frozen.erased() + to_erase
    kept = ((index, case) for index in range(view.frozen.manifest.cases) if (case := view.case(index)))
    left = sum(1 for index, case in kept for _ in slots_of(index, case, view.spec))

    def shrink(record: RunRecord) -> None:
        record.run.progress.total = record.settled.total = left
        record.run.deleted_cases = deleted
        if record.ended:
            summary(record)

    return shrink


def _note_purged(digest: str, run_id: str, record: PurgeRecord) -> None:
    record.purged_up_to[digest] = run_id + LAST
