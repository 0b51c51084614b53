"""Which variants of a race still need calls. Ask only of a whole prefix of a random order, at each of `looks`."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import inf, sqrt
from statistics import NormalDist, fmean

from promptgauge.analysis.sequential import ODDS
from promptgauge.checks.arithmetic import TOLERANCE
from promptgauge.engine.stopping import clears, moments

# The chance, at one look, of dropping a variant that is better than the leader by more than the margin.
_RISK = 0.003
# While others race on, a variant is dropped only well inside the margin, since today's leader may yet fall back.
_DROP_SHARE = 0.6
# Costs are told apart at this many standard errors, and count as the same once they are known to within this share.
_COST_Z, _SAME_COST = 3.0, 0.02

# By variant, then by case.
Values = Mapping[str, Mapping[str, float]]


def contenders(values: Values, share: float, margin: float) -> list[str]:
    """The leader, then those that race on: none once none could beat it by the margin. Values are from 0 to 1."""
    leader = max(values, key=lambda name: fmean(values[name].values()))
    if share >= 1:
        return [leader]
    z = NormalDist().inv_cdf(1 - _RISK / max(len(values) - 1, 1))
    # At least two cases are taken to differ, so that identical pairs don't claim certainty.
    leads = {name: _difference(values[name], values[leader], share, 2) for name in values if name != leader}
    at_most = {name: mean + z * error for name, (mean, error) in leads.items()}
    if all(lead <= margin for lead in at_most.values()):
        return [leader]
    return [leader, *(name for name, lead in at_most.items() if lead > _DROP_SHARE * margin)]


def cheapest(
    passes: Values, costs: Values, racing: Collection[str], seen: int, total: int, minimum: float
) -> tuple[str | None, list[str]]:
    """The cheapest variant so far that clears the minimum, and those of `racing` whose calls could change that."""
    odds = ODDS * max(1, len(passes) / 3)
    standing: dict[str, bool | None] = {}
    for name, values in passes.items():
        rate = fmean(values.values())
        if len(values) == total or (seen == total and name in racing):
            standing[name] = rate >= minimum - TOLERANCE
        else:  # drawn from a finite suite, n cases say as much as n / (1 - share) would of an endless one
            standing[name] = clears(rate, len(values) / (1 - len(values) / total), inf, minimum, odds)
    cleared = [name for name in passes if standing[name]]
    best = None
    for name in cleared:
        if best is None or _difference(costs[name], costs[best], 1)[0] < 0:
            best = name

    def extra(name: str, other: str) -> tuple[float, float]:
        mean, error = _difference(costs[name], costs[other], seen / total)
        return mean, _COST_Z * error

    def dearer(name: str, other: str) -> bool:
        mean, reach = extra(name, other)
        return mean > reach

    def cost_is_open(name: str, other: str) -> bool:
        mean, reach = extra(name, other)
        return abs(mean) <= reach and reach > _SAME_COST * fmean(costs[name].values())

    hopeful = [
        name for name in passes if standing[name] is not False and not any(dearer(name, other) for other in cleared)
    ]
    return best, [
        name
        for name in hopeful
        if name in racing
        and seen < total
        and (standing[name] is None or any(cost_is_open(name, other) for other in hopeful if other != name))
    ]


def _difference(
    one: Mapping[str, float], other: Mapping[str, float], share: float, least_squares: int = 0
) -> tuple[float, float]:
    """The mean over the cases that both have, and its standard error as an estimate of the whole suite's."""
    cases, total, squares = moments(Counter(value - other[case] for case, value in one.items() if case in other))
    if not cases:
        return 0.0, inf
    variance = max(max(squares, least_squares) / cases - (total / (cases + bool(least_squares))) ** 2, 0)
    return total / cases, sqrt(variance * (1 - share) / cases)
