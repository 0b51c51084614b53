"""One account's suites and cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.shape import Page
from promptgauge.storage.backends.table import (
    ABSENT,
    Add,
    ConditionFailed,
    Delete,
    Item,
    Key,
    Put,
    Require,
    Table,
    Write,
)
from promptgauge.storage.repositories.cases import Cases
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, checked, digest_of, suite_path
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones

_UPLOAD_LIFE_S = 24 * 3600
# Each takes two of the 100 writes that a DynamoDB transaction may hold.
_DELETED_AT_ONCE = 48
# What one transaction can add, with room to spare.
GROUP_CASES = 90
_GROUP_BYTES = 3_000_000


def case_groups(cases: Sequence[Case], most: int = GROUP_CASES, most_bytes: int = _GROUP_BYTES) -> Iterator[list[Case]]:
    group: list[Case] = []
    size = 0
    for case in cases:
        own = len(Case.__pydantic_serializer__.to_json(case))
        if group and (len(group) == most or size + own > most_bytes):
            yield group
            group, size = [], 0
        group.append(case)
        size += own
    if group:
        yield group


def too_many_cases(at_most: int) -> InvalidInput:
    return InvalidInput("Delete a case, or start another suite.", title=f"Each suite can have up to {at_most:,} cases")


class SuiteStore:
    def __init__(self, table: Table, account_id: str) -> None:
        self._table, self._account_id, self._partition = table, account_id, account_path(account_id)
        self._suites = Documents(table, self._partition, "suite", Suite)
        self._tombstones = Tombstones(table, account_id)

    def create(self, suite: Suite) -> Suite:
        """Stores the suite, unless its source already has one: then that one is returned."""
        writes: list[Write] = [self._suites.creation(suite.id, suite)]
        if suite.source:
            writes.append(Put(Item(self._source_key(suite.source), suite.id.encode()), ABSENT))
        try:
            self._tombstones.write_unless_deleted(*writes)
        except ConditionFailed:
            if suite.source and (existing := self.of_source(suite.source)):
                return existing
            raise NotFound("This suite has just been deleted.") from None
        return suite

    def get(self, suite_id: str) -> Suite:
        return self._counted([self._suites.get(suite_id)])[0]

    def require(self, suite_id: str) -> None:
        self._suites.item(suite_id)

    def of_source(self, source: str) -> Suite | None:
        pointer = self._table.get(self._source_key(source))
        return self.get(pointer.body.decode()) if pointer else None

    def known_as(self, source: str, former: str) -> Suite | None:
        """The suite of `source`. If there is none, that of its `former` source takes the new one, with its history."""
        if (suite := self.of_source(source)) or source == former or (suite := self.of_source(former)) is None:
            return suite
        moving = (
            Put(Item(self._source_key(source), suite.id.encode()), ABSENT),
            Delete(self._source_key(former), 1),
            Put(Item(self._source_key(f"former:{former}"), suite.id.encode())),
        )
        with suppress(ConditionFailed):  # another process has just done it
            self._suites.update(suite.id, lambda stored: setattr(stored, "source", source), *moving)
        return self.of_source(source)

    def once_known_as(self, source: str) -> Suite | None:
        return self._if_still_there(f"former:{source}")

    def of_folder(self, folder: str) -> Suite | None:
        return self._if_still_there(f"folder:{folder}")

    def folder_pointer(self, folder: str, suite_id: str) -> Put:
        """Makes this the folder's suite."""
        return Put(Item(self._source_key(f"folder:{folder}"), suite_id.encode()))

    def page(self, cursor: str | None) -> Page[Suite]:
        page = self._suites.page(cursor, newest_first=True)
        self._counted(page.items)
        return page

    def all(self) -> Iterator[Suite]:
        page = self.page(None)
        yield from page.items
        while page.next_cursor:
            page = self.page(page.next_cursor)
            yield from page.items

    def update(self, suite_id: str, change: Callable[[Suite], object]) -> Suite:
        return self._counted([self._suites.update(suite_id, change)])[0]

    def delete(self, suite_id: str) -> None:
        suite = self._suites.get(suite_id)
        keys = [self._suites.key(suite_id), self._counter("cases", suite_id), self._counter("runs", suite_id)]
        keys += [self._source_key(suite.source)] if suite.source else []
        self._table.write(self._tombstones.creation(Tombstone(suite_id)), *map(Delete, keys))

    def delete_if_never_run(self, suite_id: str) -> bool:
        """For the suite of a file, which holds nothing but its runs and so needs no purge."""
        suite = self._suites.find(suite_id)
        if suite is None or not suite.source:
            return False
        keys = (self._suites.key(suite_id), self._source_key(suite.source))
        try:
            self._table.write(Require(self._counter("runs", suite_id), ABSENT), *map(Delete, keys))
        except ConditionFailed:
            return False
        return True

    def cases(self, suite_id: str) -> Cases:
        return Cases(self._table, self._account_id, suite_id)

    def add_cases(self, suite_id: str, cases: Sequence[Case], *, at_most: int) -> None:
        """Adds a few cases, all or none."""
        try:
            self.write_within(suite_id, *self.additions(suite_id, cases, at_most))
        except ConditionFailed:
            raise too_many_cases(at_most) from None

    def additions(self, suite_id: str, cases: Sequence[Case], at_most: int) -> list[Write]:
        documents = self.cases(suite_id)
        return [self.cases_counted(suite_id, len(cases), at_most), *(documents.creation(one.id, one) for one in cases)]

    def cases_counted(self, suite_id: str, added: int, at_most: int | None = None) -> Add:
        return Add(self._counter("cases", suite_id), added, at_most)

    def delete_case(self, suite_id: str, case_id: str) -> None:
        self.cases(suite_id).item(case_id)
        self.delete_cases(suite_id, [case_id])

    def delete_cases(self, suite_id: str, case_ids: Iterable[str]) -> int:
        """Returns how many there were: one that has gone already is passed over. Request a purge afterwards."""
        cases, deleted = self.cases(suite_id), 0
        hidden = cases.hidden_imports()
        left = [cases.key(case_id) for case_id in dict.fromkeys(case_ids) if not case_id.startswith(hidden)]
        while left:
            items = list(filter(None, map(self._table.get, left[:_DELETED_AT_ONCE])))
            writes: list[Write] = [self.cases_counted(suite_id, -len(items))]
            for item in items:
                tombstone = Tombstone(suite_id, item.key.sort.partition("/")[2])
                writes += [Delete(item.key, item.version), self._tombstones.creation(tombstone)]
            with suppress(ConditionFailed):  # one was edited or deleted meanwhile, so they are read again
                self.write_within(suite_id, *writes)
                deleted += len(items)
                del left[:_DELETED_AT_ONCE]
        return deleted

    def run_counted(self, suite_id: str) -> Add:
        return Add(self._counter("runs", suite_id), 1)

    def write_within(self, suite_id: str, *writes: Write) -> None:
        self._suites.write_while_exists(suite_id, *writes)

    def put_upload(self, suite_id: str, upload_id: str, batch: int, cases: Sequence[Case], now: float) -> None:
        """Keeps one batch of cases until a run or an import takes them. Sending a batch again replaces it."""
        body = b"\n".join(case.model_dump_json(exclude_defaults=True).encode() for case in cases)
        key = self._upload_key(suite_id, upload_id, batch)
        self.write_within(suite_id, Put(Item(key, body, expires_at=int(now) + _UPLOAD_LIFE_S)))

    def uploaded(self, suite_id: str, upload_id: str, batches: int) -> Iterator[Case]:
        for number in range(batches):
            yield from self.batch(suite_id, upload_id, number)

    def batch(self, suite_id: str, upload_id: str, number: int) -> list[Case]:
        item = self._table.get(self._upload_key(suite_id, upload_id, number))
        if item is None:
            raise InvalidInput(f"Batch {number} of upload {upload_id} never arrived, or has expired.")
        return [Case.model_validate_json(line, extra="ignore") for line in item.body.splitlines()]

    def delete_upload(self, suite_id: str, upload_id: str, batches: int) -> None:
        self._table.delete_all([self._upload_key(suite_id, upload_id, batch) for batch in range(batches)])

    def _if_still_there(self, name: str) -> Suite | None:
        pointer = self._table.get(self._source_key(name))
        return self._suites.find(pointer.body.decode()) if pointer else None

    def _upload_key(self, suite_id: str, upload_id: str, batch: int) -> Key:
        return Key(suite_path(self._account_id, suite_id), f"upload/{checked(upload_id)}/{batch}")

    def _counted(self, suites: list[Suite]) -> list[Suite]:
        if suites:
            ids = [suite.id for suite in suites]
            cases, runs = (self._totals(kind, min(ids), max(ids)) for kind in ("cases", "runs"))
            for suite in suites:
                suite.run_count = runs.get(suite.id, 0)
                if not suite.source:
                    suite.case_count = cases.get(suite.id, 0)
        return suites

    def _totals(self, kind: str, first_id: str, last_id: str) -> dict[str, int]:
        items = self._table.query(
            self._partition, self._counter(kind, first_id).sort, self._counter(kind, last_id).sort
        )
        return {item.key.sort.partition("/")[2]: item.total for item in items}

    def _counter(self, kind: str, suite_id: str) -> Key:
        return Key(self._partition, f"{kind}-in/{suite_id}")

    def _source_key(self, source: str) -> Key:
        return Key(self._partition, f"source/{digest_of(source)}")
