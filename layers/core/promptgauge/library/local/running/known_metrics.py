"""Refuses, before any call, a metric that nothing in a suite could report."""

import re
from collections.abc import Iterator

from promptgauge.analysis.metrics import BOUNDED, OWN, PREFERENCE, UNITS, metric_named, unknown_metric
from promptgauge.checks.catalogue import NOT, checks_of
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.inputs.local_access import EXTENSIONS
from promptgauge.model.results.comparison import Metric

# These name their metrics only as they run.
_OWN_MODEL = re.compile(r"exec:|file://|function:|python:|https?(://|$)")
_OPEN_CHECKS = ("javascript", "python", "function", "json-fields", "preference")
_OF_RETRIEVAL = ("recall", "precision", "mrr", "ndcg")


def check_metric(metric: Metric | None, evaluation: Evaluation) -> None:
    if metric is None or metric in (*BOUNDED, *UNITS, PREFERENCE) or isinstance(evaluation.cases, Iterator):
        return
    if EXTENSIONS in evaluation.local.bound or any(_OWN_MODEL.match(one.model.id) for one in evaluation.spec.variants):
        return
    names: dict[str, None] = {}
    for case in evaluation.cases:
        for name in [None] if case.output_is_reply else _names(checks_of(case)):
            if name is None or name in (metric.removeprefix(OWN), metric.partition("@")[0]):
                return
            names[metric_named(name)] = None
    raise unknown_metric(metric, names, "nothing in this suite reports it")


def _names(specs: list[CheckSpec]) -> Iterator[str | None]:
    """None stands for any name."""
    for spec in specs:
        kind = spec.type.removeprefix(NOT)
        yield from [None] if kind in _OPEN_CHECKS else _OF_RETRIEVAL if kind == "retrieval" else ()
        yield from [spec.metric] if spec.metric else ()
        yield from _names(spec.checks or [])
