"""An account's exports: each is made in the background, kept for a day, and fetched by a short-lived link."""

import secrets
from datetime import datetime, timedelta
from typing import Literal

from promptgauge.accounts.downloads import Downloads, File
from promptgauge.accounts.export_document import export_document
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps, launch, lease_wait_s
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.model.shape import Shape
from promptgauge.storage.repositories.accounts import AccountStore
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord, activation
from promptgauge.storage.repositories.layout import account_path, exports_path
from promptgauge.storage.repositories.tombstones import Tombstones

LIFE = timedelta(days=1)
_MAX_PENDING = 3
# A Lambda lasts 15 minutes at most.
_TIMEOUT_S = 16 * 60


class Export(Shape):
    id: str
    status: Literal["pending", "completed", "failed"] = "pending"
    error: str | None = None
    created_at: datetime
    expires_at: datetime
    # Signed anew for each request, and good for five minutes.
    download_url: str | None = None


class ExportRecord(JobRecord):
    export: Export
    signing_key: str


class Exports:
    def __init__(self, backend: Backend, account: Account, origin: str = "") -> None:
        self._backend, self._account_id = backend, account.id
        self._records, self._downloads = _records(backend, account.id), Downloads(backend, account.id, origin)

    def start(self) -> Export:
        backend, now = self._backend, self._backend.clock.stamp()
        self.remove_expired()
        if sum(export.status == "pending" for export in self.all()) >= _MAX_PENDING:
            raise Conflict(f"{_MAX_PENDING} exports are being made already. Wait for one of them.")
        job = Job(kind="export", account_id=self._account_id, id=new_id())
        export = Export(id=job.id, created_at=now, expires_at=now + LIFE)
        record = ExportRecord(job=job, attempt_at=now.timestamp(), export=export, signing_key=secrets.token_hex(32))
        creation = self._records.creation(job.id, record)
        Tombstones(backend.table, job.account_id).write_unless_deleted(creation, activation(job))
        launch(backend, job)
        return export

    def get(self, export_id: str) -> Export:
        record = self._records.get(export_id)
        if self._expired(record):
            self.remove_expired()
            raise NotFound("This export has expired. Start another.")
        return self._shown(record)

    def all(self) -> list[Export]:
        """The latest, newest first."""
        records = self._records.all(newest_first=True, limit=20)
        return [self._shown(record) for record in records if not self._expired(record)]

    def remove_expired(self) -> None:
        for record in self._records.all():
            if not self._expired(record):
                return
            ExportSteps(self._backend, record.job).fail()
            self._backend.blobs.delete(_blob(record.job))
            self._records.delete([record.job.id])

    def _expired(self, record: ExportRecord) -> bool:
        return record.export.expires_at <= self._backend.clock.stamp()

    def _shown(self, record: ExportRecord) -> Export:
        backend, job = self._backend, record.job
        if (
            not record.ended
            and backend.clock.now() - record.attempt_at > _TIMEOUT_S
            and not lease_wait_s(backend, record)
        ):
            ExportSteps(backend, job).fail()
            record = self._records.get(job.id)
        if record.export.status == "completed":
            file = File(_blob(job), "promptgauge-export.json", "application/json")
            record.export.download_url = self._downloads.link(file, "export", job.id, record.signing_key)
        return record.export


class ExportSteps(LeasedSteps[ExportRecord]):
    """`prepare` is the only step."""

    def __init__(self, backend: Backend, job: Job) -> None:
        super().__init__(backend, job, _records(backend, job.account_id))

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        await in_thread(self._write)
        self.end(lambda record: setattr(record.export, "status", "completed"))
        return DONE

    def fail(self) -> None:
        def failed(record: ExportRecord) -> None:
            record.export.status, record.export.error = "failed", "The export did not finish. Start another."

        self.end(failed)

    def _write(self) -> None:
        backend, accounts, account_id = self.backend, AccountStore(self.backend.table), self.job.account_id
        try:
            if account := accounts.find(account_id):
                backend.blobs.put(_blob(self.job), export_document(backend, account))
        finally:
            # The purge may have passed already.
            if accounts.find(account_id) is None:
                backend.blobs.delete_folder(exports_path(account_id))
            elif self.records.find(self.job.id) is None:
                backend.blobs.delete(_blob(self.job))


def _records(backend: Backend, account_id: str) -> Documents[ExportRecord]:
    return Documents(backend.table, account_path(account_id), "export", ExportRecord)


def _blob(job: Job) -> str:
    return f"{exports_path(job.account_id)}/{job.id}.json"
