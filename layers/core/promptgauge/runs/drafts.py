"""A run of a file is a draft until its cases have been read. One that is refused or killed leaves nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import StorageError
from promptgauge.model.service.job import Job
from promptgauge.storage.repositories.jobs import activation, active_jobs, deactivation, job_record
from promptgauge.storage.repositories.layout import run_path, suite_path
from promptgauge.storage.repositories.suites import SuiteStore


@contextmanager
def drafting(backend: Backend, job: Job) -> Iterator[None]:
    """Call while holding the job's lock, which is how others know that the draft is alive."""
    backend.table.write(activation(job))
    try:
        for other in list(active_jobs(backend.table, job.account_id)):
            if other.kind == "run" and not _is_stored(backend, other) and not backend.driver.is_driving(other):
                _discard(backend, other)
        yield
    except BaseException:
        with suppress(StorageError):  # the next draft does it instead
            _discard(backend, job)
        raise


def _is_stored(backend: Backend, job: Job) -> bool:
    return job_record(backend.table, job) is not None


def _discard(backend: Backend, job: Job) -> None:
    if _is_stored(backend, job):
        return
    path = run_path(job.account_id, job.suite_id, job.id)
    backend.table.delete_all([item.key for item in backend.table.query(path)])
    backend.blobs.delete_folder(path)
    alone = all(
        other.id == job.id or other.suite_id != job.suite_id for other in active_jobs(backend.table, job.account_id)
    )
    if alone and SuiteStore(backend.table, job.account_id).delete_if_never_run(job.suite_id):
        backend.blobs.delete_folder(suite_path(job.account_id, job.suite_id))
    backend.table.write(deactivation(job))
