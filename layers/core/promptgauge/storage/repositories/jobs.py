"""What is kept of any job, and the list of the jobs that have not ended."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field

from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.results.run import Run
from promptgauge.model.service.job import Job
from promptgauge.model.service.plan import Plan
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import LAST, Delete, Item, Key, Put, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, suite_path

if TYPE_CHECKING:
    from promptgauge.model.results.preference import Judging
    from promptgauge.model.results.sweep import Sweep

_ACTIVE = "active"


class JobRecord(Shape):
    job: Job
    # The account's plan when the job was admitted.
    plan: Plan = Field(default_factory=Plan)
    attempt_at: float
    # Whether a step of this attempt has begun.
    driven: bool = False
    lease_holder: str | None = None
    lease_until: float = 0.0
    lease_attempt: int = 0
    ended: bool = False
    cancelling: bool = False
    # Started by the CLI or the library, with keys and code that only they have.
    local: bool = False
    provider_state: ProviderState = Field(default_factory=ProviderState)

    def raise_attempt(self, now: float) -> None:
        self.job.attempt += 1
        self.attempt_at = now
        self.driven = self.ended = False


class EvaluatingRecord(JobRecord):
    @property
    def work(self) -> "Run | Sweep | Judging":
        """What users see of it."""
        raise NotImplementedError


def job_record(table: Table, job: Job) -> JobRecord | None:
    partition = suite_path(job.account_id, job.suite_id) if job.suite_id else account_path(job.account_id)
    return Documents(table, partition, job.kind, JobRecord).find(job.id)


def active_jobs(table: Table, account_id: str | None = None) -> Iterator[Job]:
    """Each as it was first started: its record has the current attempt."""
    prefix = f"{account_id}/" if account_id else ""
    items = table.query(_ACTIVE, prefix, prefix + LAST)
    return (Job.model_validate_json(item.body, extra="ignore") for item in items)


def activation(job: Job) -> Put:
    return Put(Item(_key(job), job.model_dump_json().encode()))


def deactivation(job: Job) -> Delete:
    return Delete(_key(job))


def _key(job: Job) -> Key:
    return Key(_ACTIVE, f"{job.account_id}/{job.kind}/{job.id}")
