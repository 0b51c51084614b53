"""One look at a race: drops the variants that are out, and words the result once there is one."""

from collections import Counter
from statistics import fmean

from promptgauge.analysis.pairs import measure
from promptgauge.engine.race import cheapest, contenders
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.score import by_case
from promptgauge.model.results.stopping import DEFAULT_MARGIN, Pick, StopRule
from promptgauge.model.wording import cost, count, percent
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import Stopping

_ERRORS, _UNPRICED, _UNGRADED = "too many errors", "price unknown", "nothing graded"


class _Results:
    """Each variant's value and cost on each case, and why any variant cannot win."""

    def __init__(self, view: StoredRun, metric: Metric, *, need_prices: bool) -> None:
        names = [variant.name for variant in view.spec.variants]
        self.values: dict[str, dict[str, float]] = {name: {} for name in names}
        self.costs: dict[str, dict[str, float]] = {name: {} for name in names}
        self.barred: dict[str, str] = {}
        lost: dict[str, list[str]] = {name: [] for name in names}
        tried, failed = Counter[str](), Counter[str]()
        for case_id, repeats in by_case(view.scores()):
            for name, rows in repeats.items():
                measured = measure(rows, metric)
                tried[case_id] += 1
                if measured.value is None:
                    lost[name] += [case_id] * measured.lost
                    failed[case_id] += measured.lost
                    continue
                self.values[name][case_id] = measured.value
                prices = [row.cost_usd for row in rows if row.answered]
                if need_prices and None in prices:
                    self.barred[name] = _UNPRICED
                self.costs[name][case_id] = fmean(price or 0.0 for price in prices)
        self.barred |= {name: _ERRORS for name in names if len(lost[name]) > len(self.values[name])}
        # The cases that a variant does answer may be the easy ones, so it must win with no credit for the others.
        # An error that all of several variants share says nothing of any one.
        self.credited = {
            name: values | {case: 0.0 for case in lost[name] if not 1 < tried[case] == failed[case]}
            for name, values in self.values.items()
        }


def race(view: StoredRun, rule: StopRule, stopping: Stopping, metric: Metric, seen: int) -> Pick | None:
    """Adds to `stopping.dropped`. None while the race goes on."""
    total, minimum = view.frozen.manifest.cases, rule.min_pass_rate
    margin = DEFAULT_MARGIN if rule.margin is None else rule.margin
    found = _Results(view, metric, need_prices=minimum is not None)
    ungraded = [name for name, values in found.values.items() if not values and name not in found.barred]
    if ungraded and seen < total:
        return None
    barred = found.barred | dict.fromkeys(ungraded, _UNGRADED)
    eligible = {name: values for name, values in found.credited.items() if name not in barred}
    racing = {name: values for name, values in eligible.items() if name not in stopping.dropped}
    if minimum is None:
        going_on = contenders(racing, seen / total, margin) if racing else []
        winner, going_on = next(iter(going_on), None), going_on if len(going_on) > 1 else []
    else:
        winner, going_on = cheapest(eligible, found.costs, racing, seen, total, minimum)
    if going_on:
        stopping.dropped = {name: seen for name in found.values if name not in going_on} | stopping.dropped
        return None

    outcomes = dict.fromkeys(found.values, "out")
    if minimum is not None:
        outcomes |= {name: "too low" for name, values in eligible.items() if fmean(values.values()) < minimum}
    outcomes |= {name: "out, with errors" for name, values in eligible.items() if values != found.values[name]}
    outcomes |= barred | ({winner: "picked"} if winner else {})
    if minimum is None:
        reason = _best(winner, found, metric, margin, len(eligible))
    else:
        reason = _cheapest(winner, found, minimum, any_priced=bool(eligible))
    left_out = ", ".join(f"{name} ({why})" for name, why in barred.items())
    reason += f"; left out: {left_out}." if left_out else "."
    return Pick(winner=winner, reason=reason, calls=0, full_calls=stopping.full_calls, outcomes=outcomes)


def _best(winner: str | None, found: _Results, metric: Metric, margin: float, among: int) -> str:
    if winner is None:
        return "No variant could be picked"
    values = found.values[winner]
    did = f"{'passed' if metric == 'pass' else 'scored'} {percent(fmean(values.values()))}"
    rank = f"the best of {among:,}, to within {margin * 100:g} points" if among > 1 else "the only one left"
    return f"{winner} is {rank}: it {did} on {count(len(values), 'case')}"


def _cheapest(winner: str | None, found: _Results, minimum: float, *, any_priced: bool) -> str:
    bar = f"a pass rate of {minimum * 100:g}%"
    priced = " with a known price" if _UNPRICED in found.barred.values() else ""
    if winner is None:
        if priced and not any_priced:
            return "No variant has a known price, so none is the cheapest (give `inputCost` and `outputCost`)"
        return f"No variant{priced} reaches {bar}"
    values, each = found.values[winner], fmean(found.costs[winner].values())
    return (
        f"{winner} is the cheapest{priced} that reaches {bar}: it passed {percent(fmean(values.values()))} "
        f"on {count(len(values), 'case')}, at {cost(1000 * each)} for 1,000 outputs"
    )
