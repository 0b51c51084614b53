"""Checks and a judge for outputs that already exist, where no suite file gives them."""

from collections.abc import Iterable
from dataclasses import replace

from promptgauge.checks.catalogue import checks_of
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import Evaluation, RunView
from promptgauge.runs.regrade import matched_cases


def grading_of(request: EvalRequest, cases: Iterable[Case]) -> Evaluation:
    """These cases under the request's checks, rubric and judge. With no checks in it, they keep their own."""
    cases = list(cases)
    # The reader fills in each case's variables and expected text, as it would for a dataset.
    whole = {"disableVarExpansion": True}
    rows = [{"id": case.id, "vars": case.variables, "expected": case.expected, "options": whole} for case in cases]
    evaluation = load_evaluation(replace(request, find_config=False, rows=rows, prompts=["-"], models=["echo"]))
    if request.checks:
        for case, read in zip(cases, evaluation.cases, strict=True):
            case.checks = read.checks
    evaluation.cases = cases
    return evaluation


def regrading_of(request: EvalRequest, source: RunView) -> Evaluation:
    """As `grading_of`, keeping the run's own rubric and judge where the request names none."""
    evaluation = grading_of(replace(request, name=source.run.suite_name or None), source.cases())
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
