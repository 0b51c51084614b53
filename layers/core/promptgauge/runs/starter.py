"""Starts, cancels and resumes an account's runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from promptgauge.analysis.stopped import check_baseline
from promptgauge.engine.call_count import CallCount
from promptgauge.jobs.admission import admit, begun_once, check_spec
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import request_cancel
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, InvalidInput, NotFound
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.suite import DEFAULT_RUBRIC, Suite
from promptgauge.model.inputs.variant import Model, variants_of
from promptgauge.model.results.run import Progress, Run, RunSpec
from promptgauge.model.results.stopping import FewerCases
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job
from promptgauge.runs.freeze import freeze, own_cases
from promptgauge.runs.reader import RunReader
from promptgauge.runs.regrade import with_todays_checks
from promptgauge.runs.resume import calls_left, run_the_rest
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import Write
from promptgauge.storage.repositories.frozen import Manifest
from promptgauge.storage.repositories.idempotency import IdempotencyKey
from promptgauge.storage.repositories.jobs import activation, job_record
from promptgauge.storage.repositories.runs import RunRecord, run_creation, run_records
from promptgauge.storage.repositories.suites import SuiteStore

if TYPE_CHECKING:
    from promptgauge.model.service.member import SignedIn
    from promptgauge.runs.requests import CostCap, RegradeRequest, RunRequest, UploadedRunRequest

if TYPE_CHECKING:
    from promptgauge.runs.branches import Branches

# A run of more cases than this is counted and frozen by Prepare, and not while its request waits.
_CASES_A_REQUEST = 50


class RunStarter:
    """`key` is a request's `Idempotency-Key`."""

    def __init__(self, backend: Backend, account: Account, caller: SignedIn | None = None) -> None:
        self._backend, self._account, self._caller = backend, account, caller
        self.plan = backend.plan_of(account)
        self._suites = SuiteStore(backend.table, account.id)

    @cached_property
    def _reader(self) -> RunReader:
        return RunReader(self._backend, self._account.id)

    @cached_property
    def _branches(self) -> Branches:
        from promptgauge.runs.branches import Branches

        return Branches(self._backend, self._account.id)

    def start(self, suite_id: str, request: RunRequest, key: str | None = None) -> Run:
        suite = self._suites.get(suite_id)

        def begin(idempotency: IdempotencyKey) -> str:
            if suite.source:
                raise Conflict("This suite is kept in a file. Run it from there, with `promptgauge eval`.")
            models = [Model(id=model_id) for model_id in dict.fromkeys(request.models)]
            prompts = suite.prompts_in_use
            spec = _judged(RunSpec(variants=variants_of(prompts, models), repeat=request.repeat), suite, request)
            record = self.draft(suite, spec, label=request.label)
            self._take_fewer(record, spec, request)
            return self._admit(record, spec, self._own_cases(record), suite.case_count, idempotency)

        return self._once(suite_id, key, f"start {request}", begin)

    def start_uploaded(self, suite_id: str, upload_id: str, request: UploadedRunRequest, key: str | None = None) -> Run:
        suite = self._suites.get(suite_id)

        def begin(idempotency: IdempotencyKey) -> str:
            record = self.draft(suite, request.spec, label=request.label)
            record.run.git, record.run.held_to_baseline = request.git, False if request.has_baseline else None
            record.on_reserved_branch = self._branches.check(request.git, record.key_id)
            record.upload, record.run.partial = (upload_id, request.batches), request.partial
            self._take_fewer(record, request.spec, request)
            return self._admit(record, request.spec, self._suites.uploaded(suite_id, *record.upload), None, idempotency)

        return self._once(suite_id, key, f"upload {upload_id} {request}", begin)

    def regrade(self, suite_id: str, run_id: str, request: RegradeRequest, key: str | None = None) -> Run:
        suite, source = self._suites.get(suite_id), self._reader.view(suite_id, run_id)

        def begin(idempotency: IdempotencyKey) -> str:
            _require_ended_and_hosted(source.record, "regrade")
            spec = _judged(source.spec.model_copy(), suite, request)
            record = self.draft(suite, spec, source.run, request.label)
            count = max(suite.case_count, source.frozen.manifest.cases)
            today = self._own_cases(record)
            cases = with_todays_checks(source, today) if self._counts_now(count) else source.cases()
            return self._admit(record, spec, cases, count, idempotency)

        return self._once(suite_id, key, f"regrade {run_id} {request}", begin)

    def cancel(self, suite_id: str, run_id: str) -> Run:
        view = self._reader.view(suite_id, run_id)
        self._branches.protect_run(self._caller, view.run)
        job = view.record.job
        return request_cancel(self._backend, run_records(self._backend.table, job.account_id, suite_id), job).run

    def note_held(self, suite_id: str, run_id: str) -> Run:
        """The gate of an uploaded run is applied by its sender, who alone may say that it held."""
        record = self._reader.view(suite_id, run_id).record
        if record.local or not record.key_id or not self._caller or self._caller.key_id != record.key_id:
            raise Conflict("Only the key that uploaded and started a run can say that it held against its baseline.")
        records = run_records(self._backend.table, self._account.id, suite_id)
        return records.update(run_id, lambda stored: setattr(stored.run, "held_to_baseline", True)).run

    def resume(self, suite_id: str, run_id: str, request: CostCap, key: str | None = None) -> Run:
        view = self._reader.view(suite_id, run_id)

        def begin(idempotency: IdempotencyKey) -> str:
            _require_ended_and_hosted(view.record, "resume")
            self._branches.protect_run(self._caller, view.run)
            check_spec(view.spec, self.plan)
            calls = 0 if self.plan.waits else calls_left(view)
            self.plan.check_calls(0, calls, f"This run still needs {calls:,}.")
            claim = idempotency.claim(run_id, self._backend.clock.now())
            view.record.plan = self.plan
            admit(
                self._backend, view.record, calls, lambda _: self.reopen(view, request.max_cost_usd, None, *claim).job
            )
            return run_id

        return self._once(suite_id, key, f"resume {run_id} {request}", begin)

    def draft(self, suite: Suite, spec: RunSpec, regrade_of: Run | None = None, label: str | None = None) -> RunRecord:
        job = Job(kind="run", account_id=self._account.id, suite_id=suite.id, id=new_id())
        run = Run(id=job.id, suite_id=suite.id, suite_name=suite.name, created_at=self._backend.clock.stamp())
        run.models = list(dict.fromkeys(variant.model.id for variant in spec.variants))
        run.judge_model = spec.judge.id if spec.judge else None
        run.label, run.author = label or None, self._caller.member.email if self._caller else None
        if regrade_of:
            # On no branch, since anyone could otherwise move a branch's baseline by grading it again.
            run.git = regrade_of.git and regrade_of.git.model_copy(update={"branch": None})
            # Grading outputs again does not make them whole, nor fit to be a baseline.
            run.regrade_of, run.models, run.partial = regrade_of.id, regrade_of.models, regrade_of.partial
            run.held_to_baseline = False if regrade_of.held_to_baseline is False else None
            run.seed, run.stopped_early = regrade_of.seed, regrade_of.stopped_early
            run.stop_rule = regrade_of.stop_rule and regrade_of.stop_rule.model_copy(update={"pick": False})
        key_id = self._caller.key_id if self._caller else None
        return RunRecord(job=job, plan=self.plan, attempt_at=self._backend.clock.now(), run=run, key_id=key_id)

    def begin(
        self,
        record: RunRecord,
        spec: RunSpec,
        cases: Iterable[Case],
        writes: Callable[[CallCount], Iterable[Write]],
        local: LocalAccess | None = None,
        *,
        need_keys: bool = True,
        freeze_now: bool = True,
    ) -> None:
        """Where every run starts. `writes` are stored with it, and may refuse it now that its cases have been read."""
        backend, job, view = self._backend, record.job, StoredRun(self._backend, record)
        env = local.env if local else backend.provider_env()

        def store(minute: int) -> Job:
            self._suites.write_within(
                job.suite_id,
                *writes(counted),
                *run_creation(backend.table, record),
                self._suites.run_counted(job.suite_id),
                activation(job),
            )
            return job

        try:
            if freeze_now:
                counted = freeze(view, spec, cases, env, local, need_keys=need_keys)
            else:  # Prepare does it. One case shows whether the models can be called.
                counted = CallCount(spec.model_copy(), regrade=record.run.regrade_of is not None)
                for case in islice(cases, 1):
                    counted.count(case)
                counted.settle_models(env, local)
                view.frozen.put_manifest(Manifest(spec=spec))
            admit(backend, record, counted.calls, store)
        except BaseException:
            if job_record(backend.table, job) is None:
                view.frozen.delete()
            raise

    def reopen(self, view: StoredRun, max_cost_usd: float | None, local: LocalAccess | None, *also: Write) -> RunRecord:
        """Queues the run again under its next attempt, to finish it and retry its errors."""
        manifest, given = view.frozen.manifest, view.record
        cap = manifest.spec.max_cost_usd = max_cost_usd or manifest.spec.max_cost_usd
        if max_cost_usd:  # it can be kept only if every price is known
            counted = CallCount(manifest.spec.model_copy(), regrade=view.run.regrade_of is not None)
            for case in view.cases():
                counted.count(case)
            counted.settle_models(local.env if local else self._backend.provider_env(), local, need_keys=False)
        if cap is not None and view.run.spent_usd >= cap:
            raise InvalidInput(f"This run has spent ${view.run.spent_usd:.4f}. Resume it with a cost cap above that.")

        def requeue(record: RunRecord) -> None:
            if record.job.attempt != given.job.attempt:
                raise Conflict("This run has just been resumed by someone else.")
            run_the_rest(record)
            record.raise_attempt(self._backend.clock.now())
            record.driven = record.local  # its process already holds the attempt's lock
            record.plan, record.cancelling, record.retrying = self.plan, False, True
            record.gate, record.reports = given.gate, given.reports
            record.provider_state = ProviderState(dropped=record.provider_state.dropped)
            record.window, record.settled = 0, Progress(total=record.settled.total)
            run = record.run
            run.status, run.error, run.finished_at, run.summary, run.halted = "queued", None, None, None, []
            run.label, run.git = given.run.label, given.run.git
            run.notes, run.held_to_baseline = given.run.notes if local else [], given.run.held_to_baseline

        view.frozen.put_manifest(manifest)
        records = run_records(self._backend.table, given.job.account_id, given.job.suite_id)
        return records.update(given.job.id, requeue, activation(given.job), *also)

    def _once(self, suite_id: str, key: str | None, request: str, begin: Callable[[IdempotencyKey], str]) -> Run:
        run_id = begun_once(self._backend, self._account, key, f"{suite_id} {request}", begin)
        return self._reader.view(suite_id, run_id).run

    def _take_fewer(self, record: RunRecord, spec: RunSpec, asked: FewerCases) -> None:
        if any(getattr(asked, name) != field.default for name, field in FewerCases.model_fields.items()):
            from promptgauge.runs.stopping.start import ask_for_fewer

            ask_for_fewer(record, spec, asked)
        if asked.baseline:
            try:
                check_baseline(self._reader.find(asked.baseline).run)
            except NotFound:
                raise InvalidInput(
                    f"To stop early, the baseline must be a run here: {asked.baseline} is not."
                ) from None

    def _own_cases(self, record: RunRecord) -> Iterable[Case]:
        cases = self._suites.cases(record.job.suite_id)
        record.last_case_id = next((case.id for case in cases.all(newest_first=True, limit=1)), "")
        return own_cases(self._suites, record)

    def _counts_now(self, cases: int | None) -> bool:
        return not self.plan.waits or (cases is not None and cases <= _CASES_A_REQUEST)

    def _admit(
        self, record: RunRecord, spec: RunSpec, cases: Iterable[Case], count: int | None, idempotency: IdempotencyKey
    ) -> str:
        check_spec(spec, self.plan)
        claim = idempotency.claim(record.job.id, self._backend.clock.now())
        self.begin(
            record, spec, islice(cases, self.plan.max_cases + 1), lambda _: claim, freeze_now=self._counts_now(count)
        )
        return record.job.id


def _judged(spec: RunSpec, suite: Suite, request: RegradeRequest) -> RunSpec:
    if request.judge_model:
        spec.judge = Model(id=request.judge_model)
    own_rubric = spec.rubric if suite.source else suite.judge_rubric
    spec.rubric = (own_rubric or DEFAULT_RUBRIC) if request.judge_model or spec.rubric else None
    spec.max_concurrency, spec.max_cost_usd = request.max_concurrency, request.max_cost_usd
    return spec


def _require_ended_and_hosted(record: RunRecord, verb: str) -> None:
    if record.local:
        raise Conflict(f"This run came from a file, whose keys and scripts only the command line has: {verb} it there.")
    if not record.ended:
        raise Conflict(f"This run is still going. Wait for it, or cancel it, and then {verb} it.")
