"""A sweep's steps: the loop of a run, with a window of one iteration."""

from collections.abc import Callable

from promptgauge.improve.checkout import Checkout
from promptgauge.improve.feedback import retry_prompt
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.evaluating import EvaluatingSteps
from promptgauge.jobs.lease import DONE, Superseded
from promptgauge.jobs.quota import Quota
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import NotFound, SetupError
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Prompt, Variant
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, Slot
from promptgauge.model.results.sweep import SWEEP_FAILED, Iteration, Sweep, SweepSpec
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.storage.repositories.sweeps import SweepRecord, SweepStore


class SweepSteps(EvaluatingSteps[SweepRecord]):
    """`on_stored` is called each time an iteration has gained its output, its scores or an error."""

    failure = SWEEP_FAILED

    def __init__(
        self,
        backend: Backend,
        job: Job,
        local: LocalAccess | None = None,
        checkout: Checkout | None = None,
        on_stored: Callable[[Sweep, Iteration], None] | None = None,
    ) -> None:
        self._store = SweepStore(backend.table, job.account_id)
        super().__init__(backend, job, self._store.records, local)
        self._checkout, self._on_stored = checkout, on_stored

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        record = self.record
        if step != (due := _due(record)):
            return Next(due)
        try:
            match step:
                case "prepare":
                    self.save(lambda record: setattr(record.sweep, "status", "running"))
                    return Next("generate")
                case "generate" | "judge":
                    return await self._iterate(self._store.spec(self.job.id), step == "judge", time_left_s)
                case _:
                    halted = next(iter(record.provider_state.halted.values()), None)
                    self.stop("failed" if halted else "completed" if _finished(record) else "cancelled", halted)
                    return DONE
        except NotFound:  # deleted since this step began
            raise Superseded from None

    def conclude(self, ending: Callable[[SweepRecord], None]) -> None:
        """Unused calls go back first, so that whoever sees this sweep end can start the next at once."""
        unused = 0

        def take_unused(record: SweepRecord) -> None:
            nonlocal unused
            unused, record.prepaid = record.prepaid, 0

        if self.save_if_current(take_unused) and unused:
            # To the minute that they came from, so a later minute gains nothing.
            Quota(self.backend, self.job.account_id, self.record.plan).give_back(self.record.prepaid_minute, unused)
        self.end(ending)

    async def _iterate(self, spec: SweepSpec, judging: bool, time_left_s: float) -> Next:
        """An iteration is a case: its input is the prompt, and its one check is the criteria."""
        made = len(self.record.sweep.trend)
        iteration = (
            self._store.iteration(self.job.id, made) if judging else Iteration(iteration=made + 1, status="pending")
        )
        variant = Variant(name="sweep", prompt=Prompt(template="{{input}}"), model=spec.model)
        run = RunSpec(variants=[variant], judge=spec.scoring and spec.scoring.judge, timeout_s=spec.timeout_s)
        try:
            slot = await self._to_judge(spec, variant, iteration) if judging else self._to_generate(spec, variant)
        except SetupError as failure:
            iteration.status, iteration.error = "error", failure.detail
            return self._keep(iteration)
        results: list[Result] = []

        async def note(case: Case, result: Result) -> None:
            results.append(result)

        if self.record.prepaid:  # before the call, so that a worker that dies cannot get it back
            self.save(lambda record: setattr(record, "prepaid", record.prepaid - 1))
        wait_s = await self.evaluate(run, [slot], note, judging=judging, time_left_s=time_left_s)
        if wait_s is None:
            _take_in(iteration, results[-1], evaluated=spec.scoring is not None)
        elif self.budget and (self.budget.cancelled or self.budget.out_of_allowance):
            return Next(_due(self.record), wait_s)
        else:  # asking again could go on for ever
            iteration.status, iteration.error = "error", "The call did not finish in the time that a step has."
        return self._keep(iteration)

    def _to_generate(self, spec: SweepSpec, variant: Variant) -> Slot:
        text = spec.prompt
        scored = [number for number, score in enumerate(self.record.sweep.trend, 1) if score is not None]
        if spec.scoring and scored:
            text = retry_prompt(text, self._store.iteration(self.job.id, scored[-1]), spec.scoring.pass_threshold)
        return Slot(0, Case(id="task", name=spec.title, variables={"input": text}), variant)

    async def _to_judge(self, spec: SweepSpec, variant: Variant, iteration: Iteration) -> Slot:
        assert spec.scoring
        check = CheckSpec(type="criteria", value=spec.scoring.criteria, threshold=spec.scoring.pass_threshold)
        if self._checkout:
            changes = iteration.changes = await in_thread(self._checkout.changes)
            check.config = {"context": f"The changes that its author made to the git checkout:\n{changes or 'None.'}"}
        case = Case(id="task", name=spec.title, variables={"input": spec.prompt}, checks=[check])
        result = Result(
            case_id=case.id, case_name=case.name, variant=variant.name, model=spec.model.id, output=iteration.output
        )
        return Slot(0, case, variant, result=result)

    def _keep(self, iteration: Iteration) -> Next:
        """Stores the iteration and the totals together, so that a step taken twice counts nothing twice."""
        kept: list[SweepRecord] = []  # a renewal of the lease may set `self.record` to an older one

        def count(record: SweepRecord) -> None:
            sweep, score = record.sweep, iteration.overall_score
            record.judging = iteration.status == "pending"
            if self.budget:
                record.provider_state, sweep.spent_usd = self.provider_state, self.budget.spent_usd
            sweep.trend[iteration.iteration - 1 :] = [score]
            sweep.errors += iteration.status == "error"
            if score is not None and (iteration.passed or sweep.best_score is None or score > sweep.best_score):
                sweep.best_iteration, sweep.best_score, sweep.passed = iteration.iteration, score, iteration.passed
            kept.append(record)

        self.save(count, self._store.writing(self.job.id, iteration))
        if self._on_stored:
            self._on_stored(kept[-1].sweep, iteration)
        return Next(_due(kept[-1]))


def _take_in(iteration: Iteration, result: Result, *, evaluated: bool) -> None:
    if not result.checks:
        iteration.output, iteration.answered_by, iteration.error = result.output, result.answered_by, result.error
        iteration.latency_ms, iteration.total_tokens = result.latency_ms, result.total_tokens
        iteration.finish_reason = result.finish_reason
        iteration.status = "error" if result.output is None else "pending" if evaluated else "ungraded"
    elif (check := result.checks[0]).error:
        iteration.status, iteration.error = "error", check.error
    else:
        iteration.overall_score, iteration.criteria, iteration.feedback = (
            check.score,
            check.parts or [],
            check.feedback or "",
        )
        iteration.passed = bool(check.passed) and iteration.finish_reason != "length"
        iteration.status = "passed" if iteration.passed else "failed"


def _due(record: SweepRecord) -> StepName:
    if record.cancelling or record.provider_state.halted or _finished(record):
        return "summarise"
    if record.sweep.status == "queued":
        return "prepare"
    return "judge" if record.judging else "generate"


def _finished(record: SweepRecord) -> bool:
    sweep = record.sweep
    return bool(sweep.passed) or (len(sweep.trend) == sweep.max_iterations and not record.judging)
