"""Hides the cases of an import until all of them are stored, so that a suite has all of it or none."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from promptgauge.storage.backends.table import LAST, Item, Key, Table, Write
from promptgauge.storage.repositories.layout import checked


def hiding_key(partition: str, import_id: str) -> Key:
    """While this item exists, the cases whose ids start with the import's are not listed."""
    return Key(partition, f"hide/{checked(import_id)}")


def hidden_prefixes(table: Table, partition: str) -> tuple[str, ...]:
    return tuple(f"case/{item.key.sort.partition('/')[2]}" for item in table.query(partition, "hide/", f"hide/{LAST}"))


class WithoutHiddenCases:
    """A `Table` whose queries step over them."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def query(
        self, partition: str, first: str = "", last: str = LAST, *, descending: bool = False, limit: int | None = None
    ) -> Iterator[Item]:
        spans = []
        for prefix in hidden_prefixes(self._table, partition):
            spans.append((first, min(last, prefix)))
            first = max(first, prefix + LAST)
        spans.append((first, last))
        parts = (
            self._table.query(partition, *span, descending=descending, limit=limit)
            for span in sorted(spans, reverse=descending)
        )
        return islice(chain.from_iterable(parts), limit)

    def get(self, key: Key) -> Item | None:
        return self._table.get(key)

    def put_all(self, items: Sequence[Item]) -> None:
        self._table.put_all(items)

    def delete_all(self, keys: Sequence[Key]) -> None:
        self._table.delete_all(keys)

    def write(self, *writes: Write) -> None:
        self._table.write(*writes)
