"""The cases that moved between a baseline and a candidate, with their outputs side by side."""

from dataclasses import dataclass
from itertools import islice

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.comparison import Comparison, VariantComparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.reports.html.board import input_of
from promptgauge.reports.html.differences import Span, differences
from promptgauge.reports.html.markup import excerpt
from promptgauge.reports.parting import Parting, parting_of

_MAX_CHARS = 6000


@dataclass(frozen=True)
class Change:
    regressed: bool
    pair: VariantComparison
    case: Case
    input: str
    before: Result
    after: Result
    before_spans: list[Span]
    after_spans: list[Span]
    parting: Parting | None


def changes_of(baseline: RunView, candidate: RunView, comparison: Comparison, start: int, stop: int) -> list[Change]:
    changes = []
    for regressed, pair, (old, new) in islice(comparison.moves(), start, stop):
        for (_, before), (case, after) in zip(baseline.at([old]), candidate.at([new]), strict=False):
            spans = differences(*(excerpt(result.output or "", _MAX_CHARS) for result in (before, after)))
            changes.append(
                Change(regressed, pair, case, input_of(case), before, after, *spans, parting_of(before, after))
            )
    return changes
