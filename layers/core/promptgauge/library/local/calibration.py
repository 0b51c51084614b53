"""Measures a judge: against labels in a file, marks set in the web app, or another judge."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from promptgauge.analysis.calibration import calibrate, check_threshold, verdict_of
from promptgauge.analysis.judged import judged
from promptgauge.checks.catalogue import is_deterministic
from promptgauge.formats.datasets.labels import LabelColumns, labelled_outputs
from promptgauge.formats.suite.grading import load_grading
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.running.runner import Runner
from promptgauge.model.errors import InvalidInput
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.variant import Model, Prompt, variants_of
from promptgauge.model.results.calibration import Calibration, Judged
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, RunView
from promptgauge.providers.catalogue import check_model
from promptgauge.runs.marks import Marks
from promptgauge.runs.view import StoredRun


@dataclass(frozen=True)
class Calibrator:
    """`request` holds the judge under test, and its rubric or model-graded checks. Each judging is a stored run."""

    runner: Runner
    request: EvalRequest
    against: str | None
    threshold: float

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if self.request.rubric and self.request.checks:
            raise InvalidInput("Measure one thing at a time: give --rubric or --check, not both.")

    def on_file(self, path: Path, columns: LabelColumns, first_n: int | None) -> Calibration:
        rows = list(labelled_outputs(path, columns, need_labels=not self.against))[:first_n]
        return self._measure(path.name, [case for case, _ in rows], [label for _, label in rows])

    def on_run(self, view: RunView, first_n: int | None) -> Calibration:
        marks, spec = {} if self.against else _marks(self.runner.data, view), view.spec
        found = view.at(sorted(marks) if marks else (score.position for score in view.scores()))
        rows = list(islice(((case, result) for case, result in found if result.output is not None), first_n))
        if not rows:
            raise InvalidInput(f"Run {view.run.id} has no outputs.")
        cases, stored = [_with_output(case, result, spec) for case, result in rows], None
        if not (self.request.judge or self.request.rubric or self.request.checks):
            stored = [judged(spec, *row, id_=case.name, label=None) for case, row in zip(cases, rows, strict=True)]
        labels = [marks.get(result.position) for _, result in rows]
        return self._measure(view.run.suite_name or "a run", cases, labels, spec, stored)

    def _measure(
        self,
        name: str,
        cases: list[Case],
        labels: list[bool | None],
        own: RunSpec | None = None,
        stored: list[Judged] | None = None,
    ) -> Calibration:
        request, other = replace(self.request, name=f"Calibration on {name}"), None
        if self.against:
            if self.against == (request.judge or (own and own.judge and own.judge.id)):
                raise InvalidInput(f"--against names the judge being measured, {self.against}. Name another.")
            other = _judging(cases, replace(request, judge=self.against), own)
            if judge := other.spec.judge:  # before the first judge is paid
                check_model(judge, other.local.env, other.local, need_key=not self.runner.replay)
        rows = stored or self._judge(_judging(cases, request, own))
        for row, label in zip(rows, labels, strict=True):
            row.label = label
        for row, theirs in zip(rows, self._judge(other) if other else (), strict=False):
            row.label = verdict_of(theirs, self.threshold)
            row.error = row.error or (theirs.error and f"{self.against}: {theirs.error}")
        return calibrate(rows, self.threshold)

    def _judge(self, evaluation: Evaluation) -> list[Judged]:
        """A row for each case, even if the run stops early."""
        view = self.runner.run(evaluation)
        rows = {
            case.id: judged(view.spec, case, result, id_=case.name, label=None)
            for case, result in view.at(score.position for score in view.scores() if score.status != "pending")
        }
        stopped = " ".join(view.run.halted or view.run.notes) or "The run stopped before the judge was asked."
        return [rows.get(case.id) or Judged(id=case.name, label=None, error=stopped) for case in evaluation.cases]


def _judging(cases: list[Case], request: EvalRequest, own: RunSpec | None) -> Evaluation:
    """Only what is being measured, so that nothing else is paid for. `own` gives what the request leaves out."""
    evaluation = load_grading(request, (case.model_copy() for case in cases))
    spec = evaluation.spec
    spec.variants = variants_of([Prompt(template="-")], [Model(id="echo")])
    if own:
        spec.judge = spec.judge or own.judge
        spec.rubric = spec.rubric or (None if request.checks else own.rubric)
    for case in evaluation.cases:
        graded = [] if spec.rubric else [check for check in case.checks if not is_deterministic(check)]
        case.checks = [_by_the_runs_judge(check) for check in graded] if request.judge else graded
    if spec.rubric is None and not any(case.checks for case in evaluation.cases):
        raise InvalidInput("There is no judge to measure. Give --rubric TEXT, or --check 'llm-rubric:TEXT'.")
    return evaluation


def _marks(data: DataFolder, view: RunView) -> dict[int, bool]:
    if isinstance(view, StoredRun) and (
        marks := Marks(data.backend, data.account, view.run.suite_id, view.run.id).by_position()
    ):
        return marks
    raise InvalidInput(
        f"Run {view.run.id} has no marks. Mark some results pass or fail in `promptgauge view`, "
        "or name another judge with --against."
    )


def _with_output(case: Case, result: Result, spec: RunSpec) -> Case:
    """The output is as its checks saw it, already transformed."""
    name = case.name + (f" · {result.variant}" if len(spec.variants) > 1 else "")
    return Case(
        id=f"result-{result.position}",
        name=name + (f" · repeat {result.repeat + 1}" if spec.repeat > 1 else ""),
        variables=case.variables,
        expected=case.expected,
        checks=case.checks,
        provider_output=result.output,
    )


def _by_the_runs_judge(check: CheckSpec) -> CheckSpec:
    """`similar` keeps its model, which embeds and does not judge."""
    judge = check.judge if check.type.removeprefix("not-") == "similar" else None
    return check.model_copy(
        update={"judge": judge, "checks": check.checks and [*map(_by_the_runs_judge, check.checks)]}
    )
