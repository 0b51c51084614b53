"""The pass and fail marks that people set on one run's results."""

from collections.abc import Iterable, Iterator

from promptgauge.model.errors import NotFound
from promptgauge.model.results import review
from promptgauge.model.service.job import Job
from promptgauge.storage.backends.table import ABSENT, LAST, ConditionFailed, Require, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import checked, digest_of, position_id, suite_path
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones


class Mark(review.Mark):
    """As it is stored. The account's first person has no `author`, as in 0.1.0, which had no others."""

    # Of what was asked and answered. Null from 0.1.0.
    output_digest: str | None = None
    # Stands in the way of a mark that would follow from an earlier run.
    cleared: bool = False

    @property
    def id(self) -> str:
        return position_id(self.position) + (self.author and f"-{digest_of(self.author)[:32]}")

    def shown(self, first_person: str, **changes: object) -> review.Mark:
        fields = {name: getattr(self, name) for name in review.Mark.model_fields}
        return review.Mark.model_validate(fields | {"author": self.author or first_person} | changes)


class MarkStore:
    def __init__(self, table: Table, run: Job) -> None:
        self._table, self._run, self._path = table, run, suite_path(run.account_id, run.suite_id)
        self._marks = Documents(table, self._path, f"mark/{checked(run.id)}", Mark)

    def put(self, mark: Mark) -> None:
        run = self._run
        case_kept = Require(Tombstones(self._table, run.account_id).key(Tombstone(run.suite_id, mark.case_id)), ABSENT)
        put = self._marks.replacement(mark.id, mark)
        try:
            SuiteStore(self._table, run.account_id).write_within(run.suite_id, case_kept, put)
        except ConditionFailed:
            raise NotFound("This result's case has been deleted.") from None

    def delete(self, marks: Iterable[Mark]) -> None:
        self._marks.delete(mark.id for mark in marks)

    def all(self) -> list[Mark]:
        return list(self._marks.all())

    def at(self, position: int) -> list[Mark]:
        return list(self._marks.all(since=position_id(position), up_to=position_id(position) + LAST))

    def of_earlier_runs(self) -> Iterator[tuple[str, Mark]]:
        """Of the same suite, oldest run first, each with its run's id."""
        for item in self._table.query(self._path, "mark/", f"mark/{self._run.id}"):
            yield item.key.sort.split("/")[1], self._marks.parse(item)
