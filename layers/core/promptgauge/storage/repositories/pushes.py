"""A push's record, and its text while that waits to be read."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from promptgauge.model.errors import InvalidInput
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import Item, Key, Put, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import JobRecord
from promptgauge.storage.repositories.layout import checked, suite_path
from promptgauge.storage.repositories.runs import RunRecord

_PART_LIFE_S = 24 * 3600
MAX_LINE_BYTES = 64 << 20


class Push(Shape):
    id: str
    # The run has this id here, and can be read once the push is `completed`.
    run_id: str
    status: Literal["pending", "completed", "failed"] = "pending"
    error: str | None = None


class PushRecord(JobRecord):
    push: Push
    # Tells a second push of the same run from a push of that run after it was resumed.
    run_finished_at: datetime | None
    # The run to be. Null once the push has ended.
    draft: RunRecord | None
    upload_id: str
    parts: int
    cases: int
    results_done: int = 0


def push_records(table: Table, account_id: str, suite_id: str) -> Documents[PushRecord]:
    return Documents(table, suite_path(account_id, suite_id), "push", PushRecord)


def push_pointer(account_id: str, suite_id: str, run_id: str) -> Key:
    """The item that holds the id of the latest push of a run."""
    return Key(suite_path(account_id, suite_id), f"push-of/{checked(run_id)}")


class PushParts:
    """JSON Lines, cut anywhere into parts that are numbered from 0."""

    def __init__(self, table: Table, account_id: str, suite_id: str, upload_id: str) -> None:
        self._table, self._partition, self._id = table, suite_path(account_id, suite_id), checked(upload_id)

    def part(self, number: int, text: str, now: float) -> Put:
        return Put(Item(self._key(number), text.encode(), expires_at=int(now) + _PART_LIFE_S))

    def lines(self, parts: int) -> Iterator[bytes]:
        begun = bytearray()
        for number in range(parts):
            if (item := self._table.get(self._key(number))) is None:
                raise InvalidInput(f"Part {number} of upload {self._id} never arrived, or has expired.")
            *whole, rest = item.body.split(b"\n")
            if whole:
                whole[0], begun = bytes(begun) + whole[0], bytearray()
            yield from whole
            begun += rest
            if len(begun) > MAX_LINE_BYTES:
                raise InvalidInput(f"A pushed case or result can take up to {MAX_LINE_BYTES:,} bytes.")
        if begun:
            yield bytes(begun)

    def delete(self, parts: int) -> None:
        self._table.delete_all([self._key(number) for number in range(parts)])

    def _key(self, number: int) -> Key:
        return Key(self._partition, f"upload/{self._id}/part-{number}")
