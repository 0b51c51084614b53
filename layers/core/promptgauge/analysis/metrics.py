"""What a comparison can measure: the built-in metrics, and any that checks, scripts and replies name."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Metric, Unit
from promptgauge.model.results.result import Score
from promptgauge.model.results.score import PASS_VALUES
from promptgauge.model.wording import closest, one_line

# Those known to run from 0 to 1 before any result is in, the most telling first.
BOUNDED: tuple[Metric, ...] = ("pass", "score", "judge")
# Less of these is always better.
UNITS: dict[Metric, Unit] = {"cost": "usd", "latency": "ms"}
# Not read from a result, but asked of a judge.
PREFERENCE = "preference"
# Before a name of the user's that is also a built-in one.
OWN = "metric:"
_LISTED = 20
_BUILT_IN: dict[Metric, Callable[[Score], float | None]] = {
    "pass": lambda row: PASS_VALUES.get(row.status),
    "score": lambda row: row.score if row.status in PASS_VALUES else None,
    "judge": attrgetter("judge_score"),
    # A conversation that broke off has those of its first turns, and would pass for cheap and quick.
    "cost": lambda row: row.cost_usd if row.answered else None,
    "latency": lambda row: row.latency_ms if row.answered else None,
}


def value_of(row: Score, metric: Metric) -> float | None:
    if built_in := _BUILT_IN.get(metric):
        return built_in(row)
    return row.metrics.get(metric.removeprefix(OWN)) if row.metrics else None


def is_lower_better(metric: Metric, asked: bool | None) -> bool:
    if asked and metric in (*BOUNDED, PREFERENCE):
        raise InvalidInput(f"--lower-is-better is for a named metric. By {metric}, higher is always better.")
    return bool(asked) or metric in UNITS


def metric_named(name: str) -> Metric:
    """How to ask for a metric of the user's."""
    return OWN + name if name in (*_BUILT_IN, PREFERENCE) else name


def require_metric(metric: Metric, scores: Iterable[Score], whose: str) -> None:
    """Raises unless some result has a value for it."""
    names: dict[str, None] = {}
    for row in () if metric in BOUNDED else scores:
        if value_of(row, metric) is not None:
            return
        if row.metrics and len(names) < 10 * _LISTED:
            names |= dict.fromkeys(map(metric_named, row.metrics))
    if metric in UNITS:
        advice = " Give `inputCost` and `outputCost` in the model's config." if metric == "cost" else ""
        raise InvalidInput(f"No result of {whose} has a known {metric}.{advice}")
    if metric not in BOUNDED:
        raise unknown_metric(metric, names, f"no result of {whose} has it")


def unknown_metric(metric: Metric, others: Iterable[Metric], why: str) -> InvalidInput:
    known = [*_BUILT_IN, PREFERENCE, *others]
    nearest = closest(metric, known)
    advice = f"Did you mean {nearest!r}?" if nearest else f"Choose one of {', '.join(known[:_LISTED])}."
    return InvalidInput(f"Unknown metric {one_line(metric, 100)!r}: {why}. {advice}")
