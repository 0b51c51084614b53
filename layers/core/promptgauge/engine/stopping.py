"""When a verdict and a gate are settled. Ask only of a whole prefix of a random order, at each of `looks`."""

from collections.abc import Sequence
from math import erfc, sqrt
from typing import Literal, NamedTuple

from promptgauge.analysis.sequential import (
    ODDS,
    Counts,
    early_p,
    evidence_above,
    evidence_below,
    passes_and_fails,
)
from promptgauge.analysis.statistics import ALPHA, Z, holm
from promptgauge.checks.arithmetic import TOLERANCE
from promptgauge.model.results.comparison import Verdict

_FIRST_LOOK, _STEP = 8, 4
# Looks are about a twelfth of the cases so far apart: few calls go past the point, and a long run has few looks.
_GROWTH = 12
# The chances, of the whole run reaching a verdict or ruling out a drop, that are too small to go on for.
_VERDICT_HOPE, _DROP_HOPE = 0.03, 0.005


class Evidence(NamedTuple):
    """What the first `seen` of `total` cases show."""

    seen: int
    total: int
    # For each comparison, how many cases differ by each amount, from -1 to 1.
    differences: Sequence[Counts] = ()
    # For each variant that has checks, its pass rate and the number of cases behind that.
    pass_rates: Sequence[tuple[float, float]] = ()
    against_baseline: bool = False


def looks(total: int) -> list[int]:
    """After how many cases to ask. The last is `total`."""
    found, cases = [], _FIRST_LOOK
    while cases < total:
        found.append(cases)
        cases += _STEP * max(1, cases // (_GROWTH * _STEP))
    return [*found, total]


def settled(
    evidence: Evidence, min_pass_rate: float | None = None, max_drop: float | None = None
) -> Literal["verdict", "inconclusive", "gate"] | None:
    """Why the run may stop here, or None if it must go on."""
    verdicts = verdicts_so_far(evidence.differences, evidence.seen / evidence.total)
    if None in verdicts:
        return None
    holds = [_rate_holds(rate, cases, evidence.total, min_pass_rate) for rate, cases in evidence.pass_rates]
    if min_pass_rate is None and evidence.against_baseline:
        holds = []
    if max_drop is not None:
        holds += [_drop_holds(each, evidence.seen / evidence.total, max_drop) for each in evidence.differences]
    elif evidence.against_baseline:
        holds += [verdict != "worse" for verdict in verdicts]
    if None in holds and False not in holds:
        return None
    if not verdicts:
        return "gate" if holds else None
    return "inconclusive" if set(verdicts) == {"inconclusive"} else "verdict"


def verdicts_so_far(differences: Sequence[Counts], share: float) -> list[Verdict | None]:
    """Each comparison's verdict on this share of the cases, or None while more cases could change it."""
    verdicts: list[Verdict | None] = []
    for each, p in zip(differences, holm([early_p(each) for each in differences]), strict=True):
        cases, total, squares = moments(each)
        if p < ALPHA:
            verdicts.append("better" if total > 0 else "worse")
        elif cases and _chance_of_verdict(total / sqrt(squares) if squares else 0.0, share) < _VERDICT_HOPE:
            verdicts.append("inconclusive")
        else:
            verdicts.append(None)
    return verdicts


def clears(rate: float, cases: float, total: float, minimum: float, odds: float = ODDS) -> bool | None:
    """Whether the pass rate of all `total` cases reaches the minimum, or None if these cases cannot tell."""
    counts = passes_and_fails(rate, cases)
    if minimum <= 0 or evidence_above(counts, minimum, 0.0) > odds:
        return True
    out_of_reach = 1 - (1 - rate) * cases / total < minimum - TOLERANCE
    return False if out_of_reach or evidence_below(counts, minimum) > odds else None


def moments(values: Counts) -> tuple[float, float, float]:
    """The number of cases, their sum and the sum of their squares."""
    cases, total, squares = (sum(number * value**power for value, number in values.items()) for power in (0, 1, 2))
    return cases, total, squares


def _rate_holds(rate: float, cases: float, total: int, minimum: float | None) -> bool | None:
    if not cases:
        return None
    return clears(rate, cases, total, 1.0 if minimum is None else minimum)


def _drop_holds(differences: Counts, share: float, max_drop: float) -> bool | None:
    if evidence_above(differences, -max_drop) > ODDS:
        return True
    cases, total, squares = moments(differences)
    if share >= 1:
        return None
    mean, whole = total / cases, cases / share
    # As in `difference_interval`, two cases are added so that identical pairs don't claim certainty.
    needed = -max_drop + Z * sqrt(max((squares / share + 2) / (whole + 2) - mean * mean, 0) / (whole + 2))
    spread = sqrt(((squares + 2) / (cases + 2) - (total / (cases + 2)) ** 2) * (1 - share) / cases)
    return False if _above((needed - mean) / spread) < _DROP_HOPE else None


def _chance_of_verdict(z: float, share: float) -> float:
    """That the whole run would reach one, allowing for how little the cases so far say of the true difference."""
    if share >= 1:
        return 1.0  # it is for the final test to say
    return sum(_above((Z * sqrt(share) - signed) / sqrt(1 - share)) for signed in (z, -z))


def _above(z: float) -> float:
    return erfc(z / sqrt(2)) / 2
