"""Starts and cancels judgings. The same runs, judge and rubric are the same judging, so no pair is paid for twice."""

from pydantic_core import to_json

from promptgauge.engine.preferences import settle_judge
from promptgauge.jobs.admission import admit, require_paid
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned, request_cancel
from promptgauge.model.errors import Conflict, InvalidInput, TooManyRequests
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.preference import DEFAULT_PAIRWISE_RUBRIC, Judging
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job
from promptgauge.runs.pairwise.reader import JudgingReader
from promptgauge.runs.pairwise.steps import pairs_left
from promptgauge.runs.requests import JudgingRequest
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.jobs import activation
from promptgauge.storage.repositories.layout import digest_of
from promptgauge.storage.repositories.preferences import JudgingRecord
from promptgauge.storage.repositories.suites import SuiteStore


class JudgingStarter:
    def __init__(self, backend: Backend, account: Account, suite_id: str) -> None:
        self._backend, self._account_id, self._suite_id = backend, account.id, suite_id
        self._plan = backend.plan_of(account)
        self._reader = JudgingReader(backend, account.id, suite_id)

    def start(self, run_id: str, request: JudgingRequest) -> Judging:
        """Asked again, it judges only the pairs that still have no verdict."""
        backend, records = self._backend, self._reader.records
        require_paid(self._plan)
        record = self._draft(run_id, request)
        if earlier := records.find(record.job.id):
            if not (earlier := fail_if_abandoned(backend, records, earlier)).ended:
                return earlier.judging
            record.round, record.judging.spent_usd = earlier.round + 1, earlier.judging.spent_usd
        calls = self._calls(record)
        try:
            if earlier and record.judging.done == record.judging.pairs:
                records.update(
                    record.job.id, lambda stored: setattr(stored.judging, "started_at", backend.clock.stamp())
                )
            else:
                admit(backend, record, calls, lambda _: self._reopen(record) if earlier else self._create(record))
        except (ConditionFailed, Conflict, TooManyRequests):
            # The same request, sent twice at once, may have got there first.
            if (now := records.find(record.job.id)) is None or now.round < record.round:
                raise
        return self._reader.get(run_id, record.job.id)

    def cancel(self, run_id: str, judging_id: str) -> Judging:
        job = self._reader.record(run_id, judging_id).job
        return request_cancel(self._backend, self._reader.records, job).judging

    def _draft(self, run_id: str, request: JudgingRequest) -> JudgingRecord:
        clock, baseline = self._backend.clock, None if request.baseline == run_id else request.baseline or None
        if not all(side.run.ended for side in self._reader.sides(baseline, run_id) if side):
            raise Conflict("One of these runs is still going. Wait for it, or cancel it.")
        named = Model(id=request.judge_model) if request.judge_model else None
        spec = RunSpec(variants=[], judge=named, max_cost_usd=request.max_cost_usd)
        judge, rubric = (
            settle_judge(spec, self._backend.provider_env(), None),
            request.rubric.strip() or DEFAULT_PAIRWISE_RUBRIC,
        )
        id_ = digest_of(to_json([baseline, run_id, judge.id, rubric]).decode())[:24]
        judging = Judging(
            id=id_,
            suite_id=self._suite_id,
            run_id=run_id,
            baseline=baseline,
            judge_model=judge.id,
            rubric=rubric,
            max_cost_usd=request.max_cost_usd,
            started_at=clock.stamp(),
        )
        job = Job(kind="judging", account_id=self._account_id, suite_id=self._suite_id, id=id_)
        return JudgingRecord(job=job, plan=self._plan, attempt_at=clock.now(), judging=judging)

    def _calls(self, record: JudgingRecord) -> int:
        plan, slots, judging = self._plan, pairs_left(self._backend, record), record.judging
        calls = 2 * len(slots.pairs) if plan.waits else slots.calls(stop_above=plan.max_calls)
        plan.check_calls(
            0,
            calls,
            f"Each pair of outputs that differ takes two judge calls, and there are {len(slots.pairs):,} pairs.",
        )
        if calls and judging.max_cost_usd is not None and judging.spent_usd >= judging.max_cost_usd:
            raise InvalidInput(f"This judging has spent ${judging.spent_usd:.4f}. Give a cost cap above that.")
        return calls

    def _create(self, record: JudgingRecord) -> Job:
        creation = self._reader.records.creation(record.job.id, record)
        SuiteStore(self._backend.table, self._account_id).write_within(self._suite_id, creation, activation(record.job))
        return record.job

    def _reopen(self, draft: JudgingRecord) -> Job:
        def requeue(record: JudgingRecord) -> None:
            if record.round != draft.round - 1:
                raise Conflict("This judging has just been started by someone else.")
            record.raise_attempt(self._backend.clock.now())
            record.round, record.judging, record.plan = draft.round, draft.judging, draft.plan
            record.cancelling, record.provider_state = False, ProviderState(dropped=record.provider_state.dropped)

        return self._reader.records.update(draft.job.id, requeue, activation(draft.job)).job
