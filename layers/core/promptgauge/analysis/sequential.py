"""Tests and intervals that hold however often the cases are looked at, and wherever the looking stops.

A gambler bets a fixed share of their wealth, case after case, that the mean is above some value. If it is not, the
chance that their wealth ever grows `ODDS` times is at most 1 in `ODDS` (Ville's inequality).
"""

from collections.abc import Mapping
from math import copysign, erfc, exp, inf, log1p, sqrt

from promptgauge.analysis.statistics import ALPHA, Differences, sign_flip

ODDS = 60.0
# The usual test's level for a run that could have stopped and did not. The early looks have used the rest of `ALPHA`,
# and more of it where many cases changed.
_FINAL_ALPHA, _LONG_FINAL_ALPHA, _MANY_CHANGED = 0.03, 0.02, 300

# Each stake, and the share of the wealth that starts on it. Large stakes find large differences soon.
_STAKES = {0.1: 0.05, 0.3: 0.3, 0.55: 0.45, 0.8: 0.2}
_MAX_EXPONENT = 600
_HALVINGS = 36

# How many cases have each value.
Counts = Mapping[float, float]


def evidence_above(values: Counts, mean: float, lowest: float = -1.0) -> float:
    """The gambler's wealth, from 1, on values that cannot be under `lowest`."""
    if mean <= lowest:
        return inf if any(cases and value > lowest for value, cases in values.items()) else 0.0
    returns = [(max((value - mean) / (mean - lowest), -1.0), cases) for value, cases in values.items()]
    return sum(
        share * exp(min(sum(cases * log1p(stake * gain) for gain, cases in returns), _MAX_EXPONENT))
        for stake, share in _STAKES.items()
    )


def evidence_below(values: Counts, mean: float) -> float:
    """On values that cannot be over 1."""
    return evidence_above(_mirrored(values), -mean)


def early_p(differences: Counts) -> float:
    """Under `ALPHA` exactly when the evidence for either sign is past `ODDS`."""
    evidence = max(evidence_above(differences, 0.0), evidence_below(differences, 0.0))
    return ALPHA * ODDS / max(evidence, ALPHA * ODDS)


def final_p(differences: Differences) -> float:
    changed = sum(cases for difference, cases in differences.items() if difference)
    level = _LONG_FINAL_ALPHA if changed > _MANY_CHANGED else _FINAL_ALPHA
    return min(early_p(differences), max(sign_flip(differences), _likelihood_p(differences)) * ALPHA / level)


def early_interval(values: Counts, lowest: float = -1.0) -> tuple[float, float]:
    """The means that the evidence has not ruled out."""
    return _lower_bound(values, lowest, 1.0), 0.0 - _lower_bound(_mirrored(values), -1.0, -lowest)


def passes_and_fails(rate: float, cases: float) -> Counts:
    """Cases that pass on only some repeats would give more evidence than this, never less."""
    return {1.0: rate * cases, 0.0: (1 - rate) * cases}


def _likelihood_p(differences: Counts) -> float:
    """Empirical likelihood, which unlike flipping signs allows for many small gains against a few large losses.

    It is the wealth from the best stake in hindsight, where a loss may be as large as any change that was seen.
    """
    changes = {value: cases for value, cases in differences.items() if value and cases}
    if not changes:
        return 1.0
    unit = copysign(max(map(abs, changes)), sum(value * cases for value, cases in changes.items()))
    returns = [(value / unit, cases) for value, cases in changes.items()]
    stake, too_high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (stake + too_high) / 2
        if sum(cases * gain / (1 + middle * gain) for gain, cases in returns) > 0:
            stake = middle
        else:
            too_high = middle
    return erfc(sqrt(max(sum(cases * log1p(stake * gain) for gain, cases in returns), 0.0)))


def _mirrored(values: Counts) -> Counts:
    return {-value: cases for value, cases in values.items()}


def _lower_bound(values: Counts, lowest: float, highest: float) -> float:
    ruled_out, open_from = lowest, highest
    for _ in range(_HALVINGS):
        middle = (ruled_out + open_from) / 2
        if evidence_above(values, middle, lowest) > ODDS:
            ruled_out = middle
        else:
            open_from = middle
    return ruled_out
