"""Checks and a judge for outputs that already exist, where no suite file gives them."""

from dataclasses import replace

from promptgauge.checks.catalogue import checks_of
from promptgauge.formats.suite.grading import load_grading
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.results.run import RunView
from promptgauge.runs.regrade import matched_cases


def regrading_of(request: EvalRequest, source: RunView) -> Evaluation:
    """As `load_grading`, keeping the run's own rubric and judge where the request names none."""
    evaluation = load_grading(replace(request, name=source.run.suite_name or None), source.cases())
    spec = evaluation.spec
    spec.rubric, spec.judge = spec.rubric or source.spec.rubric, spec.judge or source.spec.judge
    return evaluation


def cases_left_behind(evaluation: Evaluation, source: RunView) -> int:
    """How many of the run's cases the suite no longer has. Refuses a regrade that would grade nothing afresh."""
    checked = [now and bool(checks_of(now)) for _, now in matched_cases(source, evaluation.cases)]
    if checked.count(None) == len(checked):
        raise InvalidInput(
            f"{evaluation.name} has none of the cases of run {source.run.id}, so its checks fit no output. "
            "Name the run's suite with -c."
        )
    if not any(checked) and evaluation.spec.rubric is None:
        raise InvalidInput(f"There is nothing to grade run {source.run.id} with. Give -c, --check or --rubric.")
    return checked.count(None)
