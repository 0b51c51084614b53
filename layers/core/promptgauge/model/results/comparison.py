"""Whether a candidate is better or worse than its baseline."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from promptgauge.model.shape import Shape, is_null

# `pass`, `score`, `judge`, `cost`, `latency`, or the name of one of the results' `metrics`.
Metric = str
# A `share` runs from 0 to 1.
Unit = Literal["share", "number", "usd", "ms"]
Verdict = Literal["better", "worse", "inconclusive"]
# Why a comparison cannot show that a change is safe.
Gap = Literal["errors", "variants", "unfinished", "new-cases", "ungraded-cases", "chosen-cases", "judge-order"]


class VariantComparison(Shape):
    baseline: str
    candidate: str
    # The cases that both have graded, with identical ones counted once. Every figure below is over these alone.
    cases: int
    delta: float
    interval: tuple[float, float]
    # Corrected for the number of comparisons.
    p_value: float
    verdict: Verdict
    # Case ids, largest change first.
    improved: list[str]
    regressed: list[str]
    sentence: str
    baseline_mean: float
    candidate_mean: float
    improved_count: int
    regressed_count: int
    # For each id above, the positions of a baseline result and a candidate result that show the change.
    improved_positions: list[tuple[int, int]]
    regressed_positions: list[tuple[int, int]]
    unpaired: int = 0
    # When inconclusive, about how many cases would settle a difference of this size.
    cases_needed: int | None = None
    # By preference only. A tie counts as half a win, and the orders' agreement is over the pairs that differ.
    win_rate: float | None = None
    ties: int | None = None
    order_agreement: float | None = None
    # The judge's, by case id, for the cases listed above.
    reasons: dict[str, str] | None = Field(default=None, exclude_if=is_null)
    notes: list[str] = Field(default_factory=list)


class Comparison(Shape):
    verdict: Verdict
    comparisons: list[VariantComparison]
    sentence: str
    metric: Metric = "pass"
    # Either way, each `delta` is the candidate's mean less the baseline's.
    lower_is_better: bool = False
    unit: Unit = "share"
    # By preference only, over all of the comparisons.
    win_rate: float | None = None
    ties: int | None = None
    order_agreement: float | None = None
    notes: list[str] = Field(default_factory=list)
    # False when there are gaps.
    complete: bool = True
    gaps: list[Gap] = Field(default_factory=list)
    # Candidate variants that have a partner but not one graded case in common with it.
    unmeasured: list[str] = Field(default_factory=list)

    def moves(self) -> Iterator[tuple[bool, VariantComparison, tuple[int, int]]]:
        """Whether each case regressed, with its positions. Every variant's regressions come before any improvement."""
        for regressed in (True, False):
            for pair in self.comparisons:
                for positions in pair.regressed_positions if regressed else pair.improved_positions:
                    yield regressed, pair, positions

    def keep_largest(self, most: int) -> None:
        """Lists only the cases that moved most. The counts still cover all."""
        for pair in self.comparisons:
            for moved in (pair.improved, pair.regressed, pair.improved_positions, pair.regressed_positions):
                del moved[most:]
            if pair.reasons:
                pair.reasons = {
                    id_: pair.reasons[id_] for id_ in (*pair.improved, *pair.regressed) if id_ in pair.reasons
                }

    def add_gap(self, gap: Gap) -> None:
        self.complete = False
        if gap not in self.gaps:
            self.gaps.append(gap)
