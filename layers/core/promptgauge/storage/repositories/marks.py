"""The pass and fail marks that a person sets on one run's results."""

from promptgauge.model.errors import NotFound
from promptgauge.model.results.result import Result
from promptgauge.model.service.job import Job
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.backends.table import ABSENT, ConditionFailed, Require, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import checked, position_id, suite_path
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones


class Mark(Shape):
    position: int
    case_id: str
    passed: bool


class MarkStore:
    def __init__(self, table: Table, run: Job) -> None:
        self._table, self._run = table, run
        self._marks = Documents(table, suite_path(run.account_id, run.suite_id), f"mark/{checked(run.id)}", Mark)

    def put(self, result: Result, passed: bool) -> None:
        run, mark = self._run, Mark(position=result.position, case_id=result.case_id, passed=passed)
        case_kept = Require(Tombstones(self._table, run.account_id).key(Tombstone(run.suite_id, mark.case_id)), ABSENT)
        put = self._marks.replacement(position_id(mark.position), mark)
        try:
            SuiteStore(self._table, run.account_id).write_within(run.suite_id, case_kept, put)
        except ConditionFailed:
            raise NotFound("This result's case has been deleted.") from None

    def delete(self, positions: list[int]) -> None:
        self._marks.delete(map(position_id, positions))

    def all(self) -> list[Mark]:
        return list(self._marks.all())

    def page(self, cursor: str | None) -> Page[Mark]:
        return self._marks.page(cursor, limit=1000)
