"""An uploaded file, kept between its preview and its import, and the record of that import. They share an id."""

from typing import Literal

from promptgauge.model.clock import new_id
from promptgauge.model.errors import NotFound
from promptgauge.storage.backends.table import Item, Key, Put, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord
from promptgauge.storage.repositories.layout import checked, suite_path
from promptgauge.storage.repositories.suites import SuiteStore

_LIFE_S = 24 * 3600

# An import that fails is `discarding` what it wrote, and then `failed`. An undo that fails leaves it `added`.
State = Literal["adding", "added", "discarding", "failed", "undoing", "undone"]


class ImportRecord(JobRecord):
    file_name: str
    state: State = "adding"
    error: str | None = None
    total: int
    # Of the cases, how many have been written or, in an undo, deleted.
    done: int = 0
    # Where the cases wait for the job, and the number of batches.
    upload: tuple[str, int] = ("", 0)
    batches_done: int = 0


def import_records(table: Table, account_id: str, suite_id: str) -> Documents[ImportRecord]:
    return Documents(table, suite_path(account_id, suite_id), "import", ImportRecord)


class StagedFiles:
    """A file goes once it is imported, or with its suite, or after a day."""

    def __init__(self, table: Table, account_id: str, suite_id: str) -> None:
        self._table, self._account_id, self._suite_id = table, account_id, suite_id

    def put(self, name: str, content: bytes, now: float) -> str:
        file_id, label = new_id(), name.replace("\0", "").encode(errors="replace")
        item = Item(self.key(file_id), label + b"\0" + content, expires_at=int(now) + _LIFE_S)
        SuiteStore(self._table, self._account_id).write_within(self._suite_id, Put(item))
        return file_id

    def get(self, file_id: str, now: float) -> tuple[str, bytes]:
        item = self._table.get(self.key(file_id))
        if item is None or (item.expires_at or 0) <= now:
            raise NotFound("This file has expired. Upload it again.")
        name, _, content = item.body.partition(b"\0")
        return name.decode(), content

    def key(self, file_id: str) -> Key:
        return Key(suite_path(self._account_id, self._suite_id), f"file/{checked(file_id)}")
