"""Typed documents over the table."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.backends.table import ABSENT, LAST, ConditionFailed, Item, Key, Put, Require, Table, Write
from promptgauge.storage.repositories.layout import ID, checked

T = TypeVar("T", bound=Shape)

PAGE_ITEMS = 100
PAGE_BYTES = 1 << 20


class Documents(Generic[T]):
    """The documents of one kind in one partition, by id. With no kind, they are all that it holds."""

    def __init__(self, table: Table, partition: str, kind: str, shape: type[T]) -> None:
        self._table, self._partition, self._kind, self._shape = table, partition, kind, shape
        self._prefix = kind and f"{kind}/"

    def key(self, id_: str) -> Key:
        return Key(self._partition, self._prefix + checked(id_))

    def find(self, id_: str) -> T | None:
        item = self._table.get(self.key(id_))
        return self.parse(item) if item else None

    def get(self, id_: str) -> T:
        return self.parse(self.item(id_))

    def item(self, id_: str) -> Item:
        if (item := self._table.get(self.key(id_))) is None:
            raise NotFound(f"There is no {self._kind} with the id {id_}.")
        return item

    def parse(self, item: Item) -> T:
        return self._shape.model_validate_json(item.body, extra="ignore")

    def creation(self, id_: str, document: T, *, expires_at: int | None = None) -> Put:
        """A write that fails if the id is taken."""
        return Put(Item(self.key(id_), to_json(document), expires_at=expires_at), ABSENT)

    def replacement(self, id_: str, document: T) -> Put:
        return Put(Item(self.key(id_), to_json(document)))

    def delete(self, ids: Iterable[str]) -> None:
        self._table.delete_all([self.key(id_) for id_ in ids])

    def write_while_exists(self, id_: str, *writes: Write) -> None:
        """So that nothing arrives behind the purge of what the document owns."""
        while True:
            item = self.item(id_)
            unchanged = Require(item.key, item.version)
            try:
                return self._table.write(unchanged, *writes)
            except ConditionFailed as failed:
                if failed.write is not unchanged:
                    raise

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
        return map(self.parse, self._query(since, up_to, newest_first, limit))

    def page(self, cursor: str | None, *, newest_first: bool = False, limit: int = PAGE_ITEMS) -> Page[T]:
        """At most `limit` documents and about 1 MB. A cursor is the id at which the next page starts."""
        if cursor and not ID.fullmatch(cursor):
            raise InvalidInput("cursor: send the `nextCursor` of the previous page, unchanged.")
        first, last = ("", cursor or LAST) if newest_first else (cursor or "", LAST)
        documents: list[T] = []
        size = 0
        for item in self._query(first, last, newest_first, limit + 1):
            size += len(item.body)
            if documents and (len(documents) == limit or size > PAGE_BYTES):
                return Page(items=documents, next_cursor=item.key.sort.removeprefix(self._prefix))
            documents.append(self.parse(item))
        return Page(items=documents)

    def _query(self, first_id: str, last_id: str, descending: bool, limit: int | None) -> Iterator[Item]:
        first, last = self._prefix + first_id, self._prefix + last_id
        return self._table.query(self._partition, first, last, descending=descending, limit=limit)
