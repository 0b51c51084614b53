"""The narrow table that every repository is written over: DynamoDB on AWS, SQLite on a laptop."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

ABSENT = 0  # the version of an item that does not exist
LAST = "\uffff"  # sorts after every character that keys use


class Key(NamedTuple):
    partition: str
    sort: str


class Item(NamedTuple):
    key: Key
    # Of any size: a table that cannot hold it keeps it in a blob.
    body: bytes = b""
    version: int = 1
    # A counter's value.
    total: int = 0
    # Epoch seconds. Removal can come days later, so readers that care check it themselves.
    expires_at: int | None = None


class Put(NamedTuple):
    item: Item
    if_version: int | None = None


class Delete(NamedTuple):
    key: Key
    if_version: int | None = None


class Require(NamedTuple):
    key: Key
    if_version: int


class Add(NamedTuple):
    """Adds to a counter, which starts at 0, unless that would take it over `at_most`."""

    key: Key
    amount: int
    at_most: int | None = None
    expires_at: int | None = None


Write = Put | Delete | Require | Add


class ConditionFailed(Exception):
    def __init__(self, write: Write) -> None:
        super().__init__(type(write).__name__)
        self.write = write


class Table(Protocol):
    """Reads are strongly consistent. Safe to use from several threads. Faults of the store are `StorageError`."""

    def get(self, key: Key) -> Item | None: ...

    def query(
        self, partition: str, first: str = "", last: str = LAST, *, descending: bool = False, limit: int | None = None
    ) -> Iterator[Item]:
        """Items whose sort key is from `first` to `last` inclusive, read lazily in pages of about 1 MB."""

    def put_all(self, items: Sequence[Item]) -> None:
        """Any number of items with distinct keys, unconditionally and not atomically."""

    def delete_all(self, keys: Sequence[Key]) -> None: ...

    def write(self, *writes: Write) -> None:
        """A few writes to distinct keys, all or none. Raises `ConditionFailed` for the first that does not hold."""
