"""Adds a file's cases to a suite, all or none, and takes them out again. A large file is a job."""

from collections.abc import Sequence
from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned, launch
from promptgauge.jobs.purge_request import request_purge
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job
from promptgauge.storage.backends.table import ConditionFailed, Delete, Item, Put, Write
from promptgauge.storage.repositories.imports import ImportRecord, StagedFiles, import_records
from promptgauge.storage.repositories.jobs import activation
from promptgauge.storage.repositories.suites import GROUP_CASES, SuiteStore, case_groups, too_many_cases

# Cases and bytes. A batch is a few seconds' work for the job.
_BATCH = (2500, 8_000_000)
_LISTED = 5


class Imports:
    def __init__(self, backend: Backend, account: Account, suite_id: str) -> None:
        self._backend, self._account_id, self._suite_id = backend, account.id, suite_id
        self._plan = backend.plan_of(account)
        self._suites = SuiteStore(backend.table, account.id)
        self._files = StagedFiles(backend.table, account.id, suite_id)
        self._records = import_records(backend.table, account.id, suite_id)
        self.suite = self._suites.get(suite_id)
        if self.suite.source:
            raise Conflict("This suite is kept in a file. Edit it there.")

    @property
    def room(self) -> int:
        return max(0, self._plan.max_cases - self.suite.case_count)

    def stage(self, name: str, content: bytes) -> str:
        return self._files.put(name, content, self._backend.clock.now())

    def file(self, file_id: str) -> tuple[str, bytes]:
        return self._files.get(file_id, self._backend.clock.now())

    def find(self, file_id: str) -> ImportRecord | None:
        record = self._records.find(file_id)
        return record and fail_if_abandoned(self._backend, self._records, record)

    def latest(self) -> list[ImportRecord]:
        return list(self._records.all(newest_first=True, limit=_LISTED))

    def start(self, file_id: str, name: str, cases: Sequence[Case]) -> None:
        """The cases must have passed `check_case`. Does nothing to a file whose import has begun and not failed."""
        earlier = self._backend.table.get(self._records.key(file_id))
        failed = self._records.parse(earlier) if earlier else None
        if failed and failed.state != "failed":
            return
        if len(cases) > self.room:
            raise too_many_cases(self._plan.max_cases)
        attempt = failed.job.attempt + 1 if failed else 1
        job = Job(kind="import", account_id=self._account_id, suite_id=self._suite_id, id=file_id, attempt=attempt)
        record = ImportRecord(
            job=job, plan=self._plan, attempt_at=self._backend.clock.now(), file_name=name, total=len(cases)
        )
        # The ids say which import a case came from, and a step that is taken twice writes the same ones.
        cases = [case.model_copy(update={"id": f"{file_id}{n:06x}"}) for n, case in enumerate(cases)]
        writes: list[Write]
        if not failed and len(next(case_groups(cases))) == len(cases):
            record.state, record.ended = "added", True
            writes = self._suites.additions(self._suite_id, cases, self._plan.max_cases)
            writes.append(Delete(self._files.key(file_id)))
        else:
            record.upload = self._keep(cases)
            writes = [Put(Item(self._suites.cases(self._suite_id).hiding_key(file_id))), activation(job)]
        version = earlier.version if earlier else 0
        claim = Put(self._records.creation(file_id, record).item._replace(version=version + 1), version)
        try:
            self._suites.write_within(self._suite_id, claim, *writes)
        except ConditionFailed as refused:
            self._suites.delete_upload(self._suite_id, *record.upload)
            if refused.write is not claim:
                raise too_many_cases(self._plan.max_cases) from None
        else:
            if not record.ended:
                launch(self._backend, job)

    def undo(self, file_id: str) -> None:
        """Deletes the import's cases, with any edits to them and their results."""
        record = self.find(file_id)
        if record is None:
            raise NotFound("This file has not been imported.")
        if record.state != "added":
            return
        if record.total <= GROUP_CASES:
            self._suites.delete_cases(self._suite_id, self._suites.cases(self._suite_id).imported_ids(file_id))
            request_purge(self._backend, self._account_id)
            self._records.update(file_id, lambda record: setattr(record, "state", "undone"))
            return

        def reopen(record: ImportRecord) -> None:
            if record.state != "added":
                raise Conflict("It is being undone already.")
            record.state, record.error, record.done = "undoing", None, 0
            record.raise_attempt(self._backend.clock.now())

        with suppress(Conflict):
            launch(self._backend, self._records.update(file_id, reopen, activation(record.job)).job)

    def _keep(self, cases: Sequence[Case]) -> tuple[str, int]:
        upload_id, batches = new_id(), list(case_groups(cases, *_BATCH))
        for number, batch in enumerate(batches):
            self._suites.put_upload(self._suite_id, upload_id, number, batch, self._backend.clock.now())
        return upload_id, len(batches)
