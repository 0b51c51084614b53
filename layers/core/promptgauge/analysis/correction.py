"""Corrects a judge's pass rate with a random sample of people's marks, by prediction-powered inference.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic, 2023). Its normal interval covers far too seldom at high
pass rates, so the interval is Wilson's, for the number of marks that would be as precise without the judge.
"""

from collections.abc import Sequence
from typing import NamedTuple

from promptgauge.analysis.statistics import wilson

# Added to each pairing of mark and verdict, so that a sample which happens to hold no error does not prove the judge.
_IMAGINED = 1.0
# Of one mark. Counts are whole numbers, and without this the interval covers under 93% at some sample sizes.
_CONTINUITY = 0.25


class Sample(NamedTuple):
    # For each marked output: the share of its marks that are passes, and whether the judge passed it.
    marked: Sequence[tuple[float, bool]]
    # Of all the outputs, marked or not.
    judge_passes: int
    outputs: int
    # Repeats of one case are not independent.
    cases: int


def corrected_rate(sample: Sample) -> tuple[float, tuple[float, float]]:
    """The rate, and its 95% interval."""
    marks = len(sample.marked)
    rate = sum(mark for mark, _ in sample.marked) / marks
    unmarked = sample.outputs - marks
    unexplained = 1.0
    if unmarked and 0 < sample.judge_passes < sample.outputs:
        passes = sum(verdict for _, verdict in sample.marked)
        weight = _weight(sample, rate)
        rate = min(max(rate + weight * ((sample.judge_passes - passes) / unmarked - passes / marks), 0.0), 1.0)
        unexplained = _unexplained(sample.marked)
    worth = 1 / (1 / sample.cases + unexplained * (1 / marks - 1 / sample.outputs))
    slack = _CONTINUITY / worth
    return rate, (wilson(max(rate - slack, 0.0), worth)[0], wilson(min(rate + slack, 1.0), worth)[1])


def _weight(sample: Sample, marked_rate: float) -> float:
    """How far to trust the judge, from 0 to 1: the weight that makes the estimate vary least."""
    marks, outputs, passes = len(sample.marked), sample.outputs, sample.judge_passes
    covariance = sum(mark - marked_rate for mark, verdict in sample.marked if verdict) / marks
    variance = passes * (outputs - passes) / outputs / (outputs - 1)
    return min(max(covariance / variance * (1 - marks / outputs), 0.0), 1.0)


def _unexplained(marked: Sequence[tuple[float, bool]]) -> float:
    """The share of the marks' variance that is left once the judge's verdicts are known."""
    total = len(marked) + 4 * _IMAGINED
    marks = (sum(mark for mark, _ in marked) + 2 * _IMAGINED) / total
    verdicts = (sum(verdict for _, verdict in marked) + 2 * _IMAGINED) / total
    both = (sum(mark for mark, verdict in marked if verdict) + _IMAGINED) / total
    return 1 - max(both - marks * verdicts, 0.0) ** 2 / (marks * (1 - marks) * verdicts * (1 - verdicts))
