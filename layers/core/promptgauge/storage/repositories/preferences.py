"""The record of each judging by preference, and its verdict on each pair."""

from collections.abc import Container, Iterator

from promptgauge.model.results.preference import Judging, Preference
from promptgauge.model.service.job import Job
from promptgauge.storage.backends.table import Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import EvaluatingRecord
from promptgauge.storage.repositories.layout import checked, position_id, suite_path


class JudgingRecord(EvaluatingRecord):
    judging: Judging
    # How many times it has been asked for again.
    round: int = 0

    @property
    def work(self) -> Judging:
        return self.judging


def judging_records(table: Table, account_id: str, suite_id: str) -> Documents[JudgingRecord]:
    return Documents(table, suite_path(account_id, suite_id), "judging", JudgingRecord)


class PreferenceStore:
    """In the suite's own partition, so that they go when it does."""

    def __init__(self, table: Table, job: Job) -> None:
        self._table = table
        self._items = Documents(
            table, suite_path(job.account_id, job.suite_id), f"preference/{checked(job.id)}", Preference
        )

    def all(self) -> Iterator[Preference]:
        return self._items.all()

    def put_all(self, preferences: list[Preference]) -> None:
        self._table.put_all([self._items.replacement(_id_of(one), one).item for one in preferences])

    def erase(self, case_ids: Container[str]) -> None:
        self._items.delete([_id_of(one) for one in self.all() if one.case_id in case_ids])


def _id_of(preference: Preference) -> str:
    return "-".join(map(position_id, preference.positions))
