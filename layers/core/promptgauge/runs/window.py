"""The stretch of a run that one Generate and one Judge work through."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from promptgauge.checks.scoring import is_unfinished
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Progress, RunSpec
from promptgauge.model.results.score import score_of
from promptgauge.runs.view import StoredRun


class Slot(NamedTuple):
    """The place of one result."""

    position: int
    case: Case
    variant: Variant
    repeat: int


def slots_of(index: int, case: Case, spec: RunSpec) -> Iterator[Slot]:
    for number, variant in enumerate(spec.variants, index * len(spec.variants)):
        if case.variants is None or variant.name in case.variants:
            for repeat in range(spec.repeat):
                yield Slot(number * spec.repeat + repeat, case, variant, repeat)


class Window:
    """Built from what is stored, so that a step taken twice neither repeats nor recounts anything."""

    def __init__(self, view: StoredRun, number: int) -> None:
        self._view, self.number = view, number
        self._rubric = view.spec.rubric
        finished = view.store.scores(number)
        self.sealed = finished is not None
        self.scores: dict[int, Score] = {score.position: score for score in finished or ()}
        self.unfinished: set[int] = set()
        if not self.sealed:
            for case, result in view.between(view.positions(number)):
                self.note(case, result)

    def note(self, case: Case, result: Result) -> None:
        self.scores[result.position] = score_of(result, case)
        if is_unfinished(result, self._rubric):
            self.unfinished.add(result.position)
        else:
            self.unfinished.discard(result.position)

    def empty_slots(self) -> Iterator[Slot]:
        # A regrade has only the outputs that it was given.
        if self.sealed or self._view.run.regrade_of:
            return
        spec = self._view.spec
        for index in self._view.indexes(self.number):
            if case := self._view.case(index):
                for slot in slots_of(index, case, spec):
                    if slot.position not in self.scores:
                        yield slot

    def unfinished_results(self) -> Iterator[tuple[Case, Result]]:
        if self.unfinished:
            stored = self._view.between(range(min(self.unfinished), max(self.unfinished) + 1))
            yield from ((case, result) for case, result in stored if result.position in self.unfinished)

    def seal(self) -> None:
        if not self.sealed:
            self._view.store.put_scores(self.number, [self.scores[position] for position in sorted(self.scores)])

    def progress(self, settled: Progress) -> Progress:
        statuses = Counter([score.status for score in self.scores.values()])
        return Progress(
            total=settled.total,
            generated=settled.generated + len(self.scores),
            done=settled.done + len(self.scores) - len(self.unfinished),
            passed=settled.passed + statuses["passed"],
            failed=settled.failed + statuses["failed"],
            errors=settled.errors + statuses["error"],
        )
