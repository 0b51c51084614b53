"""An installation on a laptop: SQLite and files in the data folder."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from promptgauge.hosting.steps import steps_of
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.drivers.threads import ThreadDriver
from promptgauge.model.clock import Clock
from promptgauge.model.errors import StorageError
from promptgauge.model.service.settings import read_settings
from promptgauge.storage.backends.blobs import FileBlobs
from promptgauge.storage.backends.sqlite import SqliteTable
from promptgauge.storage.repositories.jobs import active_jobs, job_record


def data_folder(env: Mapping[str, str]) -> Path:
    if named := env.get("PROMPTGAUGE_HOME"):
        folder = Path(named).expanduser().absolute()
    else:
        from platformdirs import user_data_path

        folder = user_data_path("promptgauge", appauthor=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as fault:
        raise StorageError(f"Cannot make the data folder {folder}: {fault.strerror}. Set PROMPTGAUGE_HOME.") from None
    with suppress(OSError):  # another user's, or on a read-only disk
        if (mode := folder.stat().st_mode) & stat.S_ISVTX:
            # A folder that everyone shares by design, such as the temporary one, must stay open.
            (folder / "blobs").mkdir(mode=0o700, exist_ok=True)
            (folder / "store.sqlite").touch(mode=0o600, exist_ok=False)
        elif mode & 0o077:
            folder.chmod(mode & ~0o077)
    return folder


def open_backend(env: Mapping[str, str], *, rpm: int | None = None, clock: Clock | None = None) -> Backend:
    folder, clock = data_folder(env), clock or Clock()
    table = SqliteTable(folder / "store.sqlite")
    table.remove_expired(clock.now())
    driver = ThreadDriver(folder / "locks")
    settings = read_settings(env, owner_requests_per_minute=rpm)
    driver.backend = Backend(table, FileBlobs(folder / "blobs"), driver, clock, settings, lambda: env, steps_of)
    return driver.backend


def pick_up(backend: Backend) -> None:
    """Continues the jobs that a server left unfinished when it stopped."""
    for job in list(active_jobs(backend.table)):
        record = job_record(backend.table, job)
        if record and not record.local and not backend.driver.is_driving(record.job):
            steps_of(backend, record.job).hand_over()
