"""A comparison's figures as text, in its metric's own unit."""

from dataclasses import dataclass

from promptgauge.analysis.metrics import OWN, PREFERENCE
from promptgauge.model.results.comparison import Comparison, Metric, VariantComparison
from promptgauge.model.wording import amount, change, interval

METRIC_NAMES = {
    "pass": "pass rate",
    "score": "mean score",
    "judge": "mean judge score",
    "cost": "cost",
    "latency": "latency",
    "preference": "preference",
}


@dataclass(frozen=True)
class ChangeFigures:
    before: str
    after: str
    change: str
    interval: str


def metric_title(metric: Metric) -> str:
    return METRIC_NAMES.get(metric) or metric.removeprefix(OWN)


def measured_by(comparison: Comparison) -> str:
    return metric_title(comparison.metric) + (" (lower is better)" if comparison.lower_is_better else "")


def change_heading(comparison: Comparison) -> str:
    return "Points" if comparison.unit == "share" else "Change"


def change_figures(one: VariantComparison, comparison: Comparison) -> ChangeFigures:
    unit = comparison.unit
    return ChangeFigures(
        amount(one.baseline_mean, unit),
        amount(one.candidate_mean, unit),
        change(one.delta, unit),
        " to ".join(change(bound, unit) for bound in one.interval),
    )


def change_sentence(one: VariantComparison, comparison: Comparison) -> str:
    name, figures = measured_by(comparison), change_figures(one, comparison)
    name = name.capitalize() if comparison.metric in METRIC_NAMES else name
    if comparison.metric == PREFERENCE:
        low, high = (one.baseline_mean + bound for bound in one.interval)
        return f"Win rate {figures.after}, with a tie as half a win (95% interval {interval((low, high))})."
    size = f"{figures.change} points" if comparison.unit == "share" else figures.change
    return f"{name} {figures.before} → {figures.after}: {size} (95% interval {figures.interval})."
