"""What the pages do for a run that may stop early."""

from contextlib import suppress

from promptgauge.analysis.compare import compare
from promptgauge.analysis.gate import apply_gate
from promptgauge.analysis.standing import newest_baseline
from promptgauge.http import services
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.reports.report import Report
from promptgauge.runs.requests import RunRequest
from promptgauge.runs.view import StoredRun

_RUNS_SEARCHED = 100


def with_baseline(suite_id: str, request: RunRequest) -> RunRequest:
    """A single variant with no pass rate to reach has only an earlier run to be measured against."""
    if request.min_pass_rate is not None and not (request.stop_early or request.pick):
        raise InvalidInput("A pass rate to reach needs Stop early or Pick a winner.")
    if not request.stop_early or request.pick or request.min_pass_rate is not None:
        return request
    if len(set(request.models)) != 1 or len(services.suites().get(suite_id).prompts or ()) > 1:
        return request
    baseline = newest_baseline(services.runs().page(suite_id, limit=_RUNS_SEARCHED).items)
    if baseline is None:
        raise InvalidInput(
            "There is nothing to stop on yet. Add a second model, give a pass rate to reach, or make one whole run."
        )
    return request.model_copy(update={"baseline": baseline.id})


def report_of(view: StoredRun) -> Report:
    """With the verdict and the gate that the run was asked to settle."""
    rule = view.run.stop_rule
    if rule and not rule.pick and (rule.baseline or rule.min_pass_rate is not None):
        with suppress(NotFound, InvalidInput):  # the baseline has gone, or does not pair
            found = compare(services.runs().find(rule.baseline), view, rule.metric or "pass") if rule.baseline else None
            gate = apply_gate(view.run, min_pass_rate=rule.min_pass_rate, comparison=found, max_drop=rule.max_drop)
            return Report(view, found, gate if rule.min_pass_rate is not None or rule.max_drop is not None else None)
    return Report(view)
