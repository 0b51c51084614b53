"""Gathers the numbers that a result's checks name."""

from collections import defaultdict
from collections.abc import Iterator
from math import fsum

from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.results.result import CheckResult


def metrics_of(specs: list[CheckSpec], checks: list[CheckResult]) -> dict[str, float] | None:
    """Checks that share a name are averaged by weight. A name that any of them could not score is left out."""
    named: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    unscored = set()
    for spec, check in _paired(specs, checks):
        values = check.metrics or {}
        if spec.metric and check.score is None:
            unscored.add(spec.metric)
        elif spec.metric and check.score is not None:
            values = {spec.metric: check.score} | values
        for name, value in values.items():
            named[name].append((value, spec.weight))
    return {name: _mean(values) for name, values in named.items() if name not in unscored} or None


def _mean(values: list[tuple[float, float]]) -> float:
    if len(values) == 1:
        return values[0][0]
    # A weight of 0 is the usual way to track a metric without letting it decide.
    total = sum(weight for _, weight in values)
    mean = fsum(value * (weight / total if total else 1 / len(values)) for value, weight in values)
    return float(f"{mean:.12g}")


def _paired(specs: list[CheckSpec], checks: list[CheckResult]) -> Iterator[tuple[CheckSpec, CheckResult]]:
    for spec, check in zip(specs, checks, strict=True):
        yield spec, check
        if spec.checks and check.checks:
            yield from _paired(spec.checks, check.checks)
