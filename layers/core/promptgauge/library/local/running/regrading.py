"""Finds the checks and judge with which to grade a run's outputs again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.checks.catalogue import checks_of
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.grading import load_grading
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import config_path
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.running.origin import as_then
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.run import RunView
from promptgauge.model.wording import count
from promptgauge.runs.regrade import matched_cases


def todays_grading(
    data: DataFolder, source: RunView, request: EvalRequest, metric: Metric | None
) -> tuple[Evaluation, EvalRequest | None]:
    """The run's suite as it is now, with the request that reads it; or else, with no file to read, the run's cases."""
    try:
        record = data.reader.find(source.run.id).record
    except NotFound:  # a results file from another machine
        record = None
    origin = record.origin if record and record.origin and record.origin.rereadable else None
    if origin or request.config or request.datasets or (record is None and config_path(request)):
        reread = as_then(origin, request)
        evaluation = load_evaluation(reread, extensions=True)
        by_preference = record and record.gate and record.gate.metric == PREFERENCE
        if by_preference and not request.rubric and metric not in (PREFERENCE, "judge"):
            evaluation.spec.rubric = None  # it was for pairs, and nobody asked to pay for a score of each output
        return evaluation, reread
    evaluation = load_grading(replace(request, name=source.run.suite_name or None), source.cases())
    spec = evaluation.spec
    spec.rubric, spec.judge = spec.rubric or source.spec.rubric, spec.judge or source.spec.judge
    if record:
        evaluation.source = data.suites.get(record.job.suite_id).source or evaluation.source
    return evaluation, None


def regraded_cases(
    evaluation: Evaluation, today: Iterable[Case], source: RunView, on_note: Callable[[str], None]
) -> Iterator[Case]:
    """The run's cases with today's checks. At their end, refuses a regrade that would grade nothing afresh."""
    found = gone = 0
    is_checked = evaluation.spec.rubric is not None
    for case, now in matched_cases(source, today):
        if now:
            found, is_checked = found + 1, is_checked or bool(checks_of(now))
        else:
            gone += 1
        yield now or case
    if not found:
        raise InvalidInput(
            f"{evaluation.name} has none of the cases of run {source.run.id}, so its checks fit no output. "
            "Name the run's suite with -c."
        )
    if not is_checked:
        raise InvalidInput(f"There is nothing to grade run {source.run.id} with. Give -c, --check or --rubric.")
    if gone:
        on_note(f"old checks apply to {count(gone, 'case')} that the suite no longer has.")
