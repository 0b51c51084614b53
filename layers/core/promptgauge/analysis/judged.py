"""What a run's judge made of one output, as calibration needs it."""

from typing import Any

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.calibration import Judged
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec

_SHOWN_CHARS = 1000


def judged(spec: RunSpec, case: Case, result: Result, *, id_: str, label: bool | None) -> Judged:
    """By the rubric's judge or, in a run without one, by the model-graded checks."""
    verdict = _by_rubric(result) if spec.rubric is not None else _by_checks(case, result)
    return Judged(id=id_, label=label, output=(result.output or "")[:_SHOWN_CHARS], **verdict)


def _by_rubric(result: Result) -> dict[str, Any]:
    reason = (result.judge_reason or "")[:_SHOWN_CHARS]
    return {"score": result.judge_score, "reason": reason, "error": result.judge_error}


def _by_checks(case: Case, result: Result) -> dict[str, Any]:
    from promptgauge.checks.catalogue import checks_of, is_deterministic  # slow to import

    graded = [check for spec, check in zip(checks_of(case), result.checks, strict=False) if not is_deterministic(spec)]
    if not graded:
        return {"error": "No judge graded this output."}
    if unsettled := [check for check in graded if check.passed is None]:
        return {"error": unsettled[0].error or "The judge has not graded this output yet."}
    weakest = min(graded, key=lambda check: (bool(check.passed), check.score or 0.0))
    return {"passed": weakest.passed, "score": weakest.score, "reason": weakest.reason[:_SHOWN_CHARS]}
