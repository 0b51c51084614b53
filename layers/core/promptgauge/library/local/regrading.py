"""Finds the checks and judge with which to grade a run's outputs again."""

from dataclasses import replace

from promptgauge.checks.catalogue import checks_of
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.grading import load_grading
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import config_path
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.origin import as_then
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.results.run import RunView
from promptgauge.runs.regrade import matched_cases


def todays_grading(data: DataFolder, source: RunView, request: EvalRequest) -> tuple[Evaluation, EvalRequest | None]:
    """The run's suite as it is now, with the request that reads it; or else, with no file to read, the run's cases."""
    try:
        record = data.reader.find(source.run.id).record
    except NotFound:  # a results file from another machine
        record = None
    origin = record.origin if record and record.origin and record.origin.rereadable else None
    if origin or request.config or request.datasets or (record is None and config_path(request)):
        request = as_then(origin, request)
        return load_evaluation(request, extensions=True), request
    evaluation = load_grading(replace(request, name=source.run.suite_name or None), source.cases())
    spec = evaluation.spec
    spec.rubric, spec.judge = spec.rubric or source.spec.rubric, spec.judge or source.spec.judge
    if record:
        evaluation.source = data.suites.get(record.job.suite_id).source or evaluation.source
    return evaluation, None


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
