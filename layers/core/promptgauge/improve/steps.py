"""A sweep's steps: the loop of a run, with a window of one iteration."""

from collections.abc import Awaitable, Callable, Iterable

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.judged.criteria import score_criteria
from promptgauge.checks.judged.judge import InvalidVerdict
from promptgauge.engine.budget import Calls, ModelJudge
from promptgauge.engine.pool import CallPool
from promptgauge.improve.checkout import Checkout
from promptgauge.improve.feedback import retry_prompt
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps, Superseded
from promptgauge.jobs.quota import Quota
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import CallFailed, NotFound, SetupError
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RunStatus
from promptgauge.model.results.sweep import SWEEP_FAILED, Iteration, Sweep, SweepSpec
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.runs.conclusion import notes_of
from promptgauge.storage.repositories.sweeps import SweepRecord, SweepStore
from promptgauge.storage.repositories.tombstones import Tombstones

_Work = Callable[[SweepSpec, Calls, Iteration], Awaitable[None]]


class SweepSteps(LeasedSteps[SweepRecord]):
    """`on_stored` is called each time an iteration has gained its output, its scores or an error."""

    def __init__(
        self,
        backend: Backend,
        job: Job,
        local: LocalAccess | None = None,
        checkout: Checkout | None = None,
        on_stored: Callable[[Sweep, Iteration], None] | None = None,
    ) -> None:
        self._store = SweepStore(backend.table, job.account_id)
        super().__init__(backend, job, self._store.records)
        self._local, self._checkout, self._on_stored = local, checkout, on_stored
        self._pump: CallPool | None = None

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        record = self.record
        if step != (due := _due(record)):
            return Next(due)
        try:
            match step:
                case "prepare":
                    self.save(lambda record: setattr(record.sweep, "status", "running"))
                    return Next("generate")
                case "generate":
                    fresh = Iteration(iteration=len(record.sweep.trend) + 1, status="pending")
                    return await self._call(self._generate, fresh, time_left_s)
                case "judge":
                    stored = self._store.iteration(self.job.id, len(record.sweep.trend))
                    return await self._call(self._judge, stored, time_left_s)
                case _:
                    return self._summarise()
        except NotFound:  # deleted since this step began
            raise Superseded from None

    def fail(self) -> None:
        self.stop("failed", SWEEP_FAILED)

    def stop(self, status: RunStatus, error: str | None = None, notes: Iterable[str] = ()) -> None:
        def conclude(record: SweepRecord) -> None:
            sweep = record.sweep
            sweep.status, sweep.error, sweep.finished_at = status, error, self.backend.clock.stamp()
            sweep.halted = list(record.provider_state.halted.values())
            sweep.notes = [note for note in (*notes_of(record.provider_state), *notes) if note != error]

        if (record := self.end(conclude)) and record.prepaid:
            # To the minute that they came from, so a later minute gains nothing.
            Quota(self.backend, self.job.account_id, record.plan).give_back(record.prepaid_minute, record.prepaid)

    def check_deleted(self) -> None:
        if Tombstones(self.backend.table, self.job.account_id).cover(self.job.suite_id):
            raise Superseded

    def on_heartbeat(self) -> None:
        if self._pump and self.record.cancelling:
            self._pump.cancel()

    async def _call(self, work: _Work, iteration: Iteration, time_left_s: float) -> Next:
        record, spec = self.record, self._store.spec(self.job.id)
        calls = Calls(
            self.backend,
            record,
            self.is_cancelled,
            local=self._local,
            deadline_s=spec.timeout_s,
            spent_usd=record.sweep.spent_usd,
        )
        pump = self._pump = CallPool(calls, 1, time_left_s)
        began = False

        async def attempt(iteration: Iteration) -> None:
            nonlocal began
            began = True
            if record.prepaid:  # before the call, so that a worker that dies cannot get it back
                self.save(lambda record: setattr(record, "prepaid", record.prepaid - 1))
            try:
                await work(spec, calls, iteration)
            except (CallFailed, InvalidVerdict, SetupError) as failure:
                iteration.status, iteration.error = "error", failure.detail

        async with calls:
            if not await pump.run(iter([iteration]), attempt):
                if not began or calls.cancelled:
                    return Next(_due(self.record), calls.wait_s() if pump.out_of_allowance else 0)
                # Asking again could go on for ever.
                iteration.status, iteration.error = "error", "The call did not finish in the time that a step has."
            return self._keep(iteration, calls)

    async def _generate(self, spec: SweepSpec, calls: Calls, iteration: Iteration) -> None:
        text = spec.prompt
        scored = [number for number, score in enumerate(self.record.sweep.trend, 1) if score is not None]
        if spec.scoring and scored:
            text = retry_prompt(text, self._store.iteration(self.job.id, scored[-1]), spec.scoring.pass_threshold)
        call = Call(spec.model, [{"role": "user", "content": text}], text, added=dict(calls.model_settings))
        reply = await calls.caller.complete(call)
        iteration.output, iteration.answered_by = reply.text, reply.answered_by
        iteration.latency_ms, iteration.total_tokens = reply.latency_ms, reply.total_tokens
        iteration.finish_reason = reply.finish_reason
        iteration.status = "pending" if spec.scoring else "ungraded"

    async def _judge(self, spec: SweepSpec, calls: Calls, iteration: Iteration) -> None:
        scoring, context = spec.scoring, None
        assert scoring
        if self._checkout:
            changes = iteration.changes = await in_thread(self._checkout.changes)
            context = f"The changes that its author made to the git checkout:\n{changes or 'None.'}"
        judge = ModelJudge(calls, scoring.judge)
        scores = await score_criteria(judge, None, scoring.criteria, spec.prompt, iteration.output or "", context)
        iteration.overall_score, iteration.criteria = scores.overall_score, scores.criteria
        iteration.feedback = scores.feedback
        iteration.passed = reaches(scores.overall_score, scoring.pass_threshold) and iteration.finish_reason != "length"
        iteration.status = "passed" if iteration.passed else "failed"

    def _keep(self, iteration: Iteration, calls: Calls) -> Next:
        """Stores the iteration and the totals together, so that a step taken twice counts nothing twice."""
        kept: list[SweepRecord] = []  # a renewal of the lease may set `self.record` to an older one

        def count(record: SweepRecord) -> None:
            sweep, score = record.sweep, iteration.overall_score
            record.judging, record.provider_state = iteration.status == "pending", calls.provider_state
            sweep.spent_usd = calls.spent_usd
            sweep.trend[iteration.iteration - 1 :] = [score]
            sweep.errors += iteration.status == "error"
            if score is not None and (iteration.passed or sweep.best_score is None or score > sweep.best_score):
                sweep.best_iteration, sweep.best_score, sweep.passed = iteration.iteration, score, iteration.passed
            kept.append(record)

        self.save(count, self._store.writing(self.job.id, iteration))
        if self._on_stored:
            self._on_stored(kept[-1].sweep, iteration)
        return Next(_due(kept[-1]))

    def _summarise(self) -> Next:
        record = self.record
        if halted := next(iter(record.provider_state.halted.values()), None):
            self.stop("failed", halted)
        else:
            self.stop("completed" if _finished(record) else "cancelled")
        return DONE


def _due(record: SweepRecord) -> StepName:
    if record.cancelling or record.provider_state.halted or _finished(record):
        return "summarise"
    if record.sweep.status == "queued":
        return "prepare"
    return "judge" if record.judging else "generate"


def _finished(record: SweepRecord) -> bool:
    sweep = record.sweep
    return bool(sweep.passed) or (len(sweep.trend) == sweep.max_iterations and not record.judging)
