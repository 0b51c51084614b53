"""A person's own verdicts on results, against which a run's judge is measured."""

from promptgauge.analysis.calibration import JUDGE_THRESHOLD, calibrate
from promptgauge.analysis.judged import judged
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.calibration import Calibration
from promptgauge.model.service.account import Account
from promptgauge.model.shape import Page
from promptgauge.runs.reader import RunReader
from promptgauge.storage.repositories.marks import Mark, MarkStore


class Marks:
    """Of one run. A mark never changes its result's status."""

    def __init__(self, backend: Backend, account: Account, suite_id: str, run_id: str) -> None:
        self._view = RunReader(backend, account.id).view(suite_id, run_id)
        self._store = MarkStore(backend.table, self._view.record.job)

    def set(self, position: int, passed: bool | None) -> None:
        """None takes the mark off."""
        _, result = self._view.one(position)
        if passed is None:
            self._store.delete([position])
        elif result.output is None:
            raise InvalidInput("This result has no output to mark.")
        else:
            self._store.put(result, passed)

    def by_position(self) -> dict[int, bool]:
        return {mark.position: mark.passed for mark in self._store.all() if mark.case_id not in self._view.gone}

    def page(self, cursor: str | None) -> Page[Mark]:
        page = self._store.page(cursor)
        page.items = [mark for mark in page.items if mark.case_id not in self._view.gone]
        return page

    def has_judge(self) -> bool:
        """A check may name a judge of its own, which is looked for only in the cases that are marked."""
        if self._view.spec.judge is not None:
            return True
        if not (marks := self.by_position()):
            return False
        from promptgauge.checks.catalogue import judge_calls  # slow to import

        return any(judge_calls(case) for case, _ in self._view.at(sorted(marks)))

    def calibration(self, threshold: float = JUDGE_THRESHOLD) -> Calibration:
        """Of the rubric's judge or, in a run without one, of the model-graded checks. A row's id is its position."""
        marks = self.by_position()
        if not marks:
            raise InvalidInput("Nothing to calibrate: mark some of this run's results as pass or fail first.")
        rows = (
            judged(self._view.spec, case, result, id_=str(result.position), label=marks[result.position])
            for case, result in self._view.at(sorted(marks))
        )
        return calibrate(rows, threshold)
