"""Asks for what has been deleted to be removed."""

from pydantic import Field

from promptgauge.jobs.backend import Backend
from promptgauge.model.service.job import Job
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord, activation
from promptgauge.storage.repositories.layout import account_path


class PurgeRecord(JobRecord):
    # When each attempt failed, since the purge was last asked for.
    failures: dict[int, float] = Field(default_factory=dict)
    # By a digest of one suite's deleted cases, where among its runs to go on. Another deletion changes the digest.
    purged_up_to: dict[str, str] = Field(default_factory=dict)


def purge_records(backend: Backend, account_id: str) -> Documents[PurgeRecord]:
    return Documents(backend.table, account_path(account_id), "purge", PurgeRecord)


def request_purge(backend: Backend, account_id: str) -> None:
    """Call after writing a tombstone. An account has one purge, which each deletion starts anew."""
    job, records, now = (
        Job(kind="purge", account_id=account_id, id=account_id),
        purge_records(backend, account_id),
        backend.clock.now(),
    )

    def anew(record: PurgeRecord) -> None:
        record.raise_attempt(now)
        record.failures.clear()
        record.purged_up_to.clear()

    try:
        backend.table.write(records.creation(job.id, PurgeRecord(job=job, attempt_at=now)), activation(job))
    except ConditionFailed:
        job = records.update(job.id, anew, activation(job)).job
    backend.driver.start(job)
