"""A race's variants, by quality against cost and latency."""

from collections.abc import Callable
from typing import NamedTuple

from promptgauge.model.results.run import Run
from promptgauge.model.results.summary import VariantSummary
from promptgauge.model.wording import cost, duration, interval, percent


class Entrant(NamedTuple):
    # Its mark on the charts.
    number: int
    name: str
    outcome: str
    quality: float | None
    bounds: tuple[float, float] | None
    results: int
    # For 1,000 outputs.
    cost_usd: float | None
    latency_ms: float | None

    def cells(self) -> list[str]:
        price = "unknown" if self.cost_usd is None else cost(self.cost_usd)
        figures = [percent(self.quality), interval(self.bounds), f"{self.results:,}", price, duration(self.latency_ms)]
        return [str(self.number), self.name, self.outcome, *figures]


class Axis(NamedTuple):
    title: str
    label: Callable[[float], str]
    # Each variant that has both figures, with its place along this axis and its quality.
    points: list[tuple[Entrant, float, float]]


class Race(NamedTuple):
    quality: str
    # Best first.
    entrants: list[Entrant]

    @property
    def header(self) -> list[str]:
        return ["#", "Variant", "Result", self.quality, "95% interval", "Outputs", "Cost of 1,000", "Latency p50"]

    @property
    def axes(self) -> list[Axis]:
        graded = [(one, one.quality) for one in self.entrants if one.quality is not None]
        costs = [(one, one.cost_usd, quality) for one, quality in graded if one.cost_usd is not None]
        times = [(one, one.latency_ms, quality) for one, quality in graded if one.latency_ms is not None]
        axes = [Axis("cost of 1,000 outputs", cost, costs), Axis("median latency", duration, times)]
        return [axis for axis in axes if axis.points]


def race_of(run: Run) -> Race | None:
    if not (run.pick and run.summary and run.stop_rule):
        return None
    variants, outcomes = run.summary.variants, run.pick.outcomes
    metric = run.stop_rule.metric or ("pass" if any(one.graded for one in variants) else "judge")

    def quality(one: VariantSummary) -> float | None:
        judged = one.judge_score.mean if one.judge_score else None
        return one.pass_rate if metric == "pass" else one.mean_score if metric == "score" else judged

    entrants = [
        Entrant(
            number,
            one.name,
            outcomes.get(one.name, ""),
            quality(one),
            one.pass_rate_interval if metric == "pass" else None,
            one.total,
            1000 * one.cost_usd / one.priced if one.cost_usd is not None else None,
            one.latency_ms.p50 if one.latency_ms else None,
        )
        for number, one in enumerate(sorted(variants, key=lambda one: -(quality(one) or 0)), 1)
    ]
    return Race({"pass": "Passed", "score": "Score"}.get(metric, "Judge"), entrants)
