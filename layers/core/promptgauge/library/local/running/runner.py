"""Runs, resumes and regrades a suite in this process. The command line and `promptgauge.evaluate` both call it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import PydanticSerializationError

from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.engine.budget import CallLimit
from promptgauge.engine.call_count import CallCount
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.hosting.local import data_folder
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.outcomes.outcome import Conclusion, Outcome
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
from promptgauge.library.local.running.code_under_test import code_digests
from promptgauge.library.local.running.deployment import ask_deployment, pushed
from promptgauge.library.local.running.driving import drive_to_end
from promptgauge.library.local.running.fewer_cases import fewer_cases, refuse_other_rule
from promptgauge.library.local.running.origin import as_then, origin_of
from promptgauge.library.local.running.provenance import describe
from promptgauge.library.local.running.resuming import reread_for_resume, resumable_run
from promptgauge.model.errors import InvalidInput
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.git import label_of
from promptgauge.model.results.run import Progress, RunSpec, RunView
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.reports.files.write import FORMATS
from promptgauge.runs.drafts import drafting
from promptgauge.runs.starter import RunStarter
from promptgauge.runs.steps import RunSteps
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import Write
from promptgauge.storage.repositories.runs import Origin, RunRecord

if TYPE_CHECKING:
    from promptgauge.library.local.outcomes.pairwise import PairwiseJudge

_INPUTS_KEPT = 100


@dataclass
class Runner:
    """How to run, and what to do at the end. Each method returns an outcome whose reports are still to be written."""

    data: DataFolder
    gate: GateRules = field(default_factory=GateRules)
    # The run that the gate names, where it is already at hand.
    baseline: RunView | None = None
    reports: Sequence[Path] = ()
    cache: bool = True
    record: Path | None = None
    replay: Path | None = None
    on_progress: Callable[[Progress], None] | None = None
    on_note: Callable[[str], None] = lambda note: None
    # For a run that ends longer work: the limit and the recording that it shares with that work.
    calls: CallLimit | None = None
    extend_recording: bool = False
    label: str | None = None
    # A deployment's address: to store the run there afterwards, or because it runs there.
    push: str | None = None
    remote: str | None = None

    def __post_init__(self) -> None:
        self.label = label_of(self.label)

    def evaluate(self, request: EvalRequest) -> Outcome:
        evaluation = load_evaluation(request, extensions=True)
        conclusion = self.conclusion_of(evaluation)
        return conclusion.measure(_extended(evaluation, request, lambda final: self.run(final, conclusion, request)))

    def regrade(self, reference: str | Path, request: EvalRequest) -> Outcome:
        from promptgauge.library.local.running.regrading import regraded_cases, todays_grading

        source = self.data.find(reference)
        if source.run.pushed:
            raise InvalidInput(
                "This run was pushed from another machine, and its checks are not run here. Regrade it there."
            )
        evaluation, reread = todays_grading(self.data, source, request, self.gate.metric)
        if evaluation.extensions:
            self.on_note("a regrade calls no extensions, so it leaves out any checks and metrics that they add.")
        evaluation.local.inputs.add(Path(reference))
        evaluation.spec = evaluation.spec.model_copy(
            update={"variants": source.spec.variants, "repeat": source.spec.repeat}
        )
        evaluation.cases = regraded_cases(evaluation, evaluation.cases, source, self.on_note)
        conclusion = self.conclusion_of(evaluation, cases_of=source)
        return conclusion.measure(self.run(evaluation, conclusion, reread, source))

    def resume(self, reference: str, request: EvalRequest) -> Outcome:
        """The run has its own cases and spec. Its suite is read afresh only for its keys and functions."""
        view = resumable_run(self.data, reference, request)
        record, spec, origin = view.record, view.spec, view.record.origin or Origin(folder="")
        kept = replace(
            self,
            data=DataFolder(self.data.env, rpm=origin.rpm) if origin.rpm and not self.data.rpm else self.data,
            gate=self.gate.over(record.gate),
            reports=self.reports or [*map(Path, record.reports)],
            cache=self.cache and origin.cache,
            record=self.record or (Path(origin.record) if origin.record else None),
            replay=self.replay or (Path(origin.replay) if origin.replay else None),
        )
        request = as_then(record.origin, request)
        evaluation = reread_for_resume(view, request, need_keys=not kept.replay)
        conclusion, local = kept.conclusion_of(evaluation, view.run.id, view), evaluation.local
        refuse_other_rule(view, request, conclusion.rules, conclusion.baseline)
        kept._refuse_overwriting(conclusion, local, record)
        conclusion.keep_with(record)
        view.run.notes, view.run.label = kept._notes(local), self.label or view.run.label
        spec.max_concurrency = request.max_concurrency or spec.max_concurrency
        following = record.job.model_copy(update={"attempt": record.job.attempt + 1})

        def finish(_: Evaluation) -> StoredRun:
            with self.data.holding(following), kept.open_cache(evaluation, extend=True) as cache:
                reopened = RunStarter(kept.data.backend, self.data.account).reopen(view, request.max_cost, local)
                return kept._drive(reopened, local, cache, conclusion)

        return conclusion.measure(_extended(evaluation, request, finish, resuming=True))

    def conclusion_of(self, evaluation: Evaluation, run_id: str = "", cases_of: RunView | None = None) -> Conclusion:
        """A resume or a regrade has the cases of a run, and not those of its suite."""
        reports = self.reports or evaluation.output_paths
        pairwise = None
        if self.gate.metric is not None and not run_id:
            from promptgauge.library.local.running.known_metrics import check_metric

            check_metric(self.gate.metric, evaluation)
        if self.gate.metric == PREFERENCE:
            if len(evaluation.spec.variants) < 2 and self.gate.baseline is None:
                raise InvalidInput("--metric preference needs a --baseline, or two or more prompts or models.")
            pairwise = self.pairwise_judge(evaluation, extend_recording=True)
        baseline = self.baseline or ask_deployment(
            self.push, self.remote, self.gate, evaluation, cases_of, self.data.env, self.on_note
        )
        conclusion = Conclusion(
            self.data, evaluation.source, self.gate, reports, baseline=baseline, run_id=run_id, pairwise=pairwise
        )
        conclusion.local = evaluation.local
        return conclusion

    def shared(self, outcome: Outcome) -> Outcome:
        """Pushes it if that was asked for, and adds its address."""
        return pushed(self.push, self.data, outcome, self.on_note) if self.push else outcome

    def pairwise_judge(self, evaluation: Evaluation, *, extend_recording: bool = False) -> "PairwiseJudge":
        from promptgauge.library.local.outcomes.pairwise import PairwiseJudge

        open_cache = partial(self.open_cache, evaluation, extend=extend_recording)
        return PairwiseJudge(self.data, evaluation, open_cache, self.on_progress, need_keys=not self.replay)

    def run(
        self,
        evaluation: Evaluation,
        conclusion: Conclusion | None = None,
        request: EvalRequest | None = None,
        source: RunView | None = None,
    ) -> StoredRun:
        """With `source`, a regrade of its outputs. With no `conclusion`, it does not become the folder's `latest`."""
        data, local, spec = self.data, evaluation.local, evaluation.spec

        def once_read(counted: CallCount) -> list[Write]:
            record.code = {} if source else code_digests(spec.variants, local)
            self._refuse_overwriting(conclusion, local, record)
            record.run.notes = self._notes(local)
            describe(record, evaluation, source.run if source else None)
            record.inputs = sorted(str(path.absolute()) for path in local.inputs if path.suffix.lower() in FORMATS)[
                :_INPUTS_KEPT
            ]
            data.suite_of(evaluation, counted.cases)
            if conclusion is None:
                return []
            conclusion.keep_with(record)
            return [data.suites.folder_pointer(folder, suite.id) for folder in {str(Path.cwd()), str(local.folder)}]

        with self.open_cache(evaluation, extend=self.extend_recording) as cache:
            try:
                suite = data.suite_at(evaluation.source) or data.suite_of(evaluation, 0)
                starter = RunStarter(data.backend, data.account)
                record = starter.draft(suite, spec, source.run if source else None, self.label)
                record.local, record.driven, record.run.suite_name = True, True, evaluation.name
                record.run.partial = record.run.partial or evaluation.subset
                if request and conclusion:
                    self._take_fewer(record, spec, request, conclusion)
                if request:
                    origin = record.origin = origin_of(request)
                    origin.cache, origin.rpm = self.cache, data.rpm
                    origin.record, origin.replay = (
                        str(path.absolute()) if path else None for path in (self.record, self.replay)
                    )
                with data.holding(record.job):
                    with drafting(data.backend, record.job):
                        starter.begin(record, spec, evaluation.cases, once_read, local, need_keys=not self.replay)
                    return self._drive(record, local, cache, conclusion, source)
            except PydanticSerializationError as fault:
                raise InvalidInput(f"The suite, or the name of its file or folder, cannot be stored. {fault}") from None

    def _take_fewer(self, record: RunRecord, spec: RunSpec, request: EvalRequest, conclusion: Conclusion) -> None:
        recorded = bool(self.record or self.replay)
        if asked := fewer_cases(request, conclusion.rules, conclusion.baseline, recorded=recorded):
            from promptgauge.runs.stopping.start import ask_for_fewer

            ask_for_fewer(record, spec, asked)

    def _refuse_overwriting(self, conclusion: Conclusion | None, local: LocalAccess, record: RunRecord) -> None:
        inputs = [*local.inputs, *map(Path, record.code)]
        refuse_overwriting(filter(None, [self.record]), inputs)
        refuse_overwriting(
            conclusion.reports if conclusion else (), [*inputs, *filter(None, [self.record, self.replay])]
        )

    def _notes(self, local: LocalAccess) -> list[str]:
        notes = list(dict.fromkeys(local.notes))
        for note in notes:
            self.on_note(note)
        return notes + ([f"Replayed from {self.replay.name}: no model was called."] if self.replay else [])

    def open_cache(self, evaluation: Evaluation, *, extend: bool) -> ReplyCache:
        path, use = data_folder(self.data.env) / "cache.sqlite", self.cache and evaluation.use_cache
        use = use and self.gate.metric != "latency"  # a cached reply keeps its old time, and so could never be slower
        return ReplyCache(
            path, use=use, record=self.record, replay=self.replay, extend=extend, clock=self.data.backend.clock
        )

    def _drive(
        self,
        record: RunRecord,
        local: LocalAccess,
        cache: ReplyCache,
        conclusion: Conclusion | None,
        source: RunView | None = None,
    ) -> StoredRun:
        steps = RunSteps(self.data.backend, record.job, local, cache, source)
        steps.record, steps.calls = record, self.calls
        if conclusion:
            steps.baseline, steps.pairwise = conclusion.baseline, conclusion.pairwise
        return drive_to_end(steps, self.on_progress)


def _extended(
    evaluation: Evaluation, request: EvalRequest, run: Callable[[Evaluation], StoredRun], *, resuming: bool = False
) -> StoredRun:
    if not evaluation.extensions:
        return run(evaluation)
    from promptgauge.library.local.running.extensions import run_extended

    return run_extended(evaluation, request, run, resuming=resuming)
