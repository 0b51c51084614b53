"""Starts, cancels and deletes an account's sweeps."""

from promptgauge.improve.reader import StoredSweep, SweepReader
from promptgauge.improve.requests import SweepRequest
from promptgauge.improve.specs import is_evaluated, scoring_of, title_of
from promptgauge.improve.steps import SweepSteps
from promptgauge.jobs.admission import admit, begun_once
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import request_cancel
from promptgauge.model.clock import new_id
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.sweep import Sweep, SweepSpec
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job
from promptgauge.providers.catalogue import check_model
from promptgauge.storage.repositories.idempotency import IdempotencyKey
from promptgauge.storage.repositories.sweeps import SweepRecord, SweepStore


class SweepStarter:
    def __init__(self, backend: Backend, account: Account) -> None:
        self._backend, self._account, self._plan = backend, account, backend.plan_of(account)
        self.store, self._reader = SweepStore(backend.table, account.id), SweepReader(backend, account.id)

    def start(self, request: SweepRequest, key: str | None = None) -> StoredSweep:
        """`key` is the request's `Idempotency-Key`."""
        backend = self._backend

        def begin(idempotency: IdempotencyKey) -> str:
            spec = self._spec_of(request)
            record = self.draft(spec)

            def store(minute: int) -> Job:
                record.prepaid, record.prepaid_minute = 0 if self._plan.waits else spec.calls, minute
                self.store.create(record, spec, *idempotency.claim(record.job.id, backend.clock.now()))
                return record.job

            admit(backend, record, spec.calls, store)
            return record.job.id

        return self._reader.view(begun_once(backend, self._account, key, f"sweep {request}", begin))

    def cancel(self, sweep_id: str) -> Sweep:
        return request_cancel(self._backend, self.store.records, self._reader.view(sweep_id).record.job).sweep

    def delete(self, sweep_id: str) -> None:
        # Once it has ended no worker can store an iteration, so none has to be waited for.
        while not (record := self.store.records.get(sweep_id)).ended:
            SweepSteps(self._backend, record.job).stop("cancelled")
        self.store.delete(record.job, len(record.sweep.trend))

    def draft(self, spec: SweepSpec) -> SweepRecord:
        advice = f"This sweep could need {spec.calls:,} calls, the judge's included. Use fewer iterations."
        self._plan.check_calls(spec.iterations, spec.calls, advice)
        job, clock = Job(kind="sweep", account_id=self._account.id, id=new_id()), self._backend.clock
        sweep = Sweep(
            id=job.id,
            title=spec.title,
            created_at=clock.stamp(),
            model=spec.model.id,
            max_iterations=spec.iterations,
        )
        if scoring := spec.scoring:
            sweep.judge_model, sweep.pass_threshold = scoring.judge.id, scoring.pass_threshold
            # Two functions can have one name.
            sweep.self_evaluated = (scoring.judge.id, scoring.judge.binding) == (spec.model.id, spec.model.binding)
        return SweepRecord(job=job, plan=self._plan, attempt_at=clock.now(), sweep=sweep)

    def _spec_of(self, request: SweepRequest) -> SweepSpec:
        most, env = self._plan.max_input_chars, self._backend.provider_env()
        if not request.prompt.strip() or len(request.prompt) > most:
            raise InvalidInput(f"prompt: use from 1 to {most:,} characters.")
        model, judge = Model(id=request.model), Model(id=request.judge_model or request.model)
        for need_key in (False, True):  # the caller's mistakes before the operator's
            check_model(model, env, None, need_key=need_key)
            check_model(judge, env, None, need_key=need_key)
        evaluated = is_evaluated(request.eval, request.criteria, request.pass_threshold, request.judge_model)
        return SweepSpec(
            title=title_of(request.title, request.prompt),
            prompt=request.prompt,
            model=model,
            iterations=request.iterations,
            scoring=scoring_of(judge, request.criteria, request.pass_threshold) if evaluated else None,
        )
