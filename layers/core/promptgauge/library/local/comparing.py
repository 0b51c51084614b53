"""Compares runs that have already been made."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.metrics import PREFERENCE, is_lower_better
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import RunView

if TYPE_CHECKING:
    from promptgauge.library.local.running.runner import Runner


def compare_runs(
    rules: GateRules, baseline: RunView | None, candidate: RunView, request: EvalRequest, runner: Callable[[], "Runner"]
) -> Comparison:
    """With no `baseline`, within the run. Only a preference needs a `runner`, and the judge that `request` names."""
    metric = rules.metric or "pass"
    lower = is_lower_better(metric, rules.lower_is_better)
    if metric == PREFERENCE:
        from promptgauge.formats.suite.grading import load_grading

        return runner().pairwise_judge(load_grading(request, [])).compare(baseline, candidate)
    if request.judge or request.rubric:
        raise InvalidInput("A judge and a rubric are for --metric preference. To score a run again, use regrade.")
    if baseline is None:
        return compare_variants(candidate, metric, lower_is_better=lower)
    return compare(baseline, candidate, metric, lower_is_better=lower)
