"""Marks what has been deleted, so that every reader and step leaves it out until the purge has removed it."""

from collections.abc import Iterator
from typing import NamedTuple

from promptgauge.model.errors import NotFound
from promptgauge.storage.backends.table import ABSENT, LAST, ConditionFailed, Item, Key, Put, Require, Table, Write
from promptgauge.storage.repositories.layout import account_path


class Tombstone(NamedTuple):
    """Of a case; of a suite, with no case id; or of the account, with neither."""

    suite_id: str = ""
    case_id: str = ""


class Tombstones:
    def __init__(self, table: Table, account_id: str) -> None:
        self._table = table
        self._partition = f"{account_path(account_id)}/gone"

    def key(self, tombstone: Tombstone) -> Key:
        return Key(self._partition, "/".join(tombstone))

    def creation(self, tombstone: Tombstone) -> Put:
        return Put(Item(self.key(tombstone)))

    def all(self) -> Iterator[Tombstone]:
        return (Tombstone(*item.key.sort.split("/")) for item in self._table.query(self._partition))

    def cover(self, suite_id: str) -> bool:
        """Whether the account, or this suite of it, has been deleted."""
        return any(self._table.get(self.key(tombstone)) for tombstone in {Tombstone(), Tombstone(suite_id)})

    def write_unless_deleted(self, *writes: Write) -> None:
        """So that nothing arrives behind the account's purge."""
        account_kept = Require(self.key(Tombstone()), ABSENT)
        try:
            self._table.write(account_kept, *writes)
        except ConditionFailed as failed:
            if failed.write is account_kept:
                raise NotFound("This account has been deleted.") from None
            raise

    def cases(self, suite_id: str) -> set[str]:
        items = self._table.query(self._partition, f"{suite_id}/", f"{suite_id}/{LAST}")
        return {item.key.sort.partition("/")[2] for item in items}
