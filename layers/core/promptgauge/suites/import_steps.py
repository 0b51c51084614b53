"""The job behind a large import, and behind its undo."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps
from promptgauge.jobs.purge_request import request_purge
from promptgauge.jobs.tasks import in_parts
from promptgauge.model.errors import NotFound
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.storage.backends.table import ConditionFailed, Delete, Write
from promptgauge.storage.repositories.imports import ImportRecord, StagedFiles, State, import_records
from promptgauge.storage.repositories.jobs import deactivation
from promptgauge.storage.repositories.suites import SuiteStore

_DELETED_A_PART = 960


class ImportSteps(LeasedSteps[ImportRecord]):
    """`prepare` is the only step. It works in parts, any of which can be done twice."""

    def __init__(self, backend: Backend, job: Job) -> None:
        super().__init__(backend, job, import_records(backend.table, job.account_id, job.suite_id))
        self._suites = SuiteStore(backend.table, job.account_id)
        self._cases = self._suites.cases(job.suite_id)
        self._hiding = self._cases.hiding_key(job.id)

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        parts = {"adding": self._add, "discarding": self._discard, "undoing": self._undo}[self.record.state]()
        return DONE if await in_parts(parts, time.monotonic() + time_left_s / 2) is None else Next("prepare")

    def fail(self) -> None:
        def stop_adding(record: ImportRecord) -> None:
            if record.job.attempt == self.job.attempt and record.state == "adding":
                record.state, record.error = "discarding", "It stopped before the end."
                record.raise_attempt(self.backend.clock.now())

        def give_up(record: ImportRecord) -> None:
            # What could not be discarded stays hidden, until a second try or the suite's purge removes it.
            if record.state == "discarding":
                record.state = "failed"
            else:
                record.state, record.error = "added", "The undo stopped before the end. Undo again for the rest."

        with suppress(NotFound):
            record = self.records.update(self.job.id, stop_adding)
            if record.job.attempt > self.job.attempt and record.state == "discarding":
                self.backend.driver.start(record.job)
            elif not record.ended:
                self.end(give_up)
                if record.state == "undoing":
                    request_purge(self.backend, self.job.account_id)

    def _add(self) -> Iterator[int]:
        job, (upload_id, batches) = self.job, self.record.upload
        if not self.record.batches_done:
            yield from self._clear()
        for number in range(self.record.batches_done, batches):
            cases = self._suites.batch(job.suite_id, upload_id, number)
            self.confirm_lease()
            self.backend.table.put_all([self._cases.creation(case.id, case).item for case in cases])
            self.save(_progress(self.record.done + len(cases), number + 1))
            yield 0
        self._suites.delete_upload(job.suite_id, upload_id, batches)
        counted = self._suites.cases_counted(job.suite_id, self.record.total, self.record.plan.max_cases)
        staged = StagedFiles(self.backend.table, job.account_id, job.suite_id).key(job.id)
        try:
            self._finish("added", counted, Delete(self._hiding), Delete(staged))
        except ConditionFailed:

            def full(record: ImportRecord) -> None:
                record.state, record.error = "discarding", "The suite filled up meanwhile."

            self.save(full)
            yield from self._discard()

    def _discard(self) -> Iterator[int]:
        yield from self._clear()
        self._suites.delete_upload(self.job.suite_id, *self.record.upload)
        self._finish("failed", Delete(self._hiding))

    def _undo(self) -> Iterator[int]:
        for ids in self._stored_ids():
            self.save(_progress(self.record.done + self._suites.delete_cases(self.job.suite_id, ids)))
            yield 0
        request_purge(self.backend, self.job.account_id)
        self._finish("undone")

    def _clear(self) -> Iterator[int]:
        """No run has seen hidden cases, so they need no tombstones."""
        for ids in self._stored_ids():
            self.confirm_lease()
            self._cases.delete(ids)
            yield 0

    def _stored_ids(self) -> Iterator[list[str]]:
        ids = self._cases.imported_ids(self.job.id)
        return iter(lambda: list(islice(ids, _DELETED_A_PART)), [])

    def _finish(self, state: State, *also: Write) -> None:
        def finished(record: ImportRecord) -> None:
            record.state, record.ended = state, True

        self.check_deleted()
        self.save(finished, deactivation(self.job), *also)


def _progress(done: int, batches_done: int = 0) -> Callable[[ImportRecord], None]:
    def change(record: ImportRecord) -> None:
        record.done, record.batches_done = done, batches_done

    return change
