"""Typed documents over the table."""

import re
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.backends.table import ABSENT, LAST, ConditionFailed, Item, Key, Put, Table, Write
from promptgauge.storage.repositories.layout import checked

T = TypeVar("T", bound=Shape)

PAGE_ITEMS = 100
PAGE_BYTES = 1 << 20
_CURSOR = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Documents(Generic[T]):
    """The documents of one kind in one partition, by id."""

    def __init__(self, table: Table, partition: str, kind: str, shape: type[T]) -> None:
        self._table, self._partition, self._kind, self._shape = table, partition, kind, shape

    def key(self, id_: str) -> Key:
        return Key(self._partition, f"{self._kind}/{checked(id_)}")

    def find(self, id_: str) -> T | None:
        item = self._table.get(self.key(id_))
        return self.parse(item) if item else None

    def get(self, id_: str) -> T:
        return self.parse(self.item(id_))

    def item(self, id_: str) -> Item:
        item = self._table.get(self.key(id_))
        if item is None:
            raise NotFound(f"There is no {self._kind} with the id {id_}.")
        return item

    def parse(self, item: Item) -> T:
        return self._shape.model_validate_json(item.body, extra="ignore")

    def creation(self, id_: str, document: T, *, expires_at: int | None = None) -> Put:
        """A write that fails if the id is taken."""
        return Put(Item(self.key(id_), to_json(document), expires_at=expires_at), ABSENT)

    def update(self, id_: str, change: Callable[[T], object], *also: Write) -> T:
        """Applies `change` to the newest version, again if another writer came first. What it raises passes through."""
        while True:
            item = self.item(id_)
            document = self.parse(item)
            change(document)
            put = Put(item._replace(body=to_json(document), version=item.version + 1), item.version)
            try:
                self._table.write(put, *also)
            except ConditionFailed as failed:
                if failed.write is not put:
                    raise
            else:
                return document

    def all(
        self, *, since: str = "", up_to: str = LAST, newest_first: bool = False, limit: int | None = None
    ) -> Iterator[T]:
        first, last = f"{self._kind}/{since}", f"{self._kind}/{up_to}"
        for item in self._table.query(self._partition, first, last, descending=newest_first, limit=limit):
            yield self.parse(item)

    def page(self, cursor: str | None, *, newest_first: bool = False, limit: int = PAGE_ITEMS) -> Page[T]:
        items, next_cursor = read_page(self._table, self._partition, f"{self._kind}/", cursor, newest_first, limit)
        return Page(items=[self.parse(item) for item in items], next_cursor=next_cursor)


def read_page(
    table: Table, partition: str, prefix: str, cursor: str | None, descending: bool, limit: int
) -> tuple[list[Item], str | None]:
    """At most `limit` items and about 1 MB. A cursor is the id at which the next page starts."""
    if cursor and not _CURSOR.fullmatch(cursor):
        raise InvalidInput("cursor: send the `nextCursor` of the previous page, unchanged.")
    first, last = prefix, prefix + LAST
    if cursor:
        first, last = (first, prefix + cursor) if descending else (prefix + cursor, last)
    items: list[Item] = []
    size = 0
    for item in table.query(partition, first, last, descending=descending, limit=limit + 1):
        size += len(item.body)
        if items and (len(items) == limit or size > PAGE_BYTES):
            return items, item.key.sort.removeprefix(prefix)
        items.append(item)
    return items, None
