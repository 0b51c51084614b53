"""A suite's cases. An import's are hidden until all of them are stored, so that a suite has all of it or none."""

from collections.abc import Iterator
from itertools import chain, islice

from promptgauge.model.inputs.case import Case
from promptgauge.storage.backends.table import LAST, Item, Key, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import checked, suite_path


class Cases(Documents[Case]):
    """The ids of an import's cases start with its own."""

    def __init__(self, table: Table, account_id: str, suite_id: str) -> None:
        super().__init__(table, suite_path(account_id, suite_id), "case", Case)

    def hiding_key(self, import_id: str) -> Key:
        """While this item exists, the import's cases are not listed."""
        return Key(self._partition, f"hide/{checked(import_id)}")

    def hidden_imports(self) -> tuple[str, ...]:
        items = self._table.query(self._partition, "hide/", f"hide/{LAST}")
        return tuple(item.key.sort.removeprefix("hide/") for item in items)

    def imported_ids(self, import_id: str) -> Iterator[str]:
        """Hidden or not."""
        items = super()._query(checked(import_id), import_id + LAST, False, None)
        return (item.key.sort.removeprefix(self._prefix) for item in items)

    def _query(self, first_id: str, last_id: str, descending: bool, limit: int | None) -> Iterator[Item]:
        spans, query = [], super()._query
        for import_id in self.hidden_imports():
            spans.append((first_id, min(last_id, import_id)))
            first_id = max(first_id, import_id + LAST)
        spans.append((first_id, last_id))
        parts = (query(*span, descending, limit) for span in sorted(spans, reverse=descending))
        return islice(chain.from_iterable(parts), limit)
