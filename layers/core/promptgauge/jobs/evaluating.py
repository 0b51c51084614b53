"""What runs and sweeps share: the engine under a lease, held to the account's allowance, and how such work ends."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import ClassVar, TypeVar

from promptgauge.engine.budget import Budget, CallLimit
from promptgauge.engine.evaluate import evaluate
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import LeasedSteps, Superseded
from promptgauge.jobs.quota import Quota, QuotaAllowance
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, RunStatus, Slot
from promptgauge.model.service.job import Job
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.providers.caller import Caller
from promptgauge.storage.repositories.attachments import AttachmentStore
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import EvaluatingRecord

R = TypeVar("R", bound=EvaluatingRecord)


class EvaluatingSteps(LeasedSteps[R]):
    failure: ClassVar[str]
    calls: CallLimit | None = None

    def __init__(
        self,
        backend: Backend,
        job: Job,
        records: Documents[R],
        local: LocalAccess | None = None,
        cache: ReplyCache | None = None,
    ) -> None:
        super().__init__(backend, job, records)
        self.local, self._cache = local, cache
        # Those of the latest evaluation.
        self.budget: Budget | None = None
        self.provider_state = ProviderState()

    async def evaluate(
        self,
        spec: RunSpec,
        slots: Iterable[Slot],
        on_result: Callable[[Case, Result], Awaitable[None]],
        *,
        judging: bool,
        time_left_s: float,
        metered: bool = True,
    ) -> int | None:
        """None once every slot is filled, or else how long to wait before going on."""
        backend, record, plan, local = self.backend, self.record, self.record.plan, self.local
        in_flight, allowance = plan.calls_in_flight(spec), None
        if metered and plan.waits and plan.requests_per_minute is not None:  # other plans paid when admitted
            allowance = QuotaAllowance(Quota(backend, self.job.account_id, plan), in_flight)
        self.provider_state = record.provider_state.model_copy(deep=True)
        budget = self.budget = Budget(
            backend.clock,
            in_flight=in_flight,
            spent_usd=record.work.spent_usd,
            max_cost_usd=spec.max_cost_usd,
            time_left_s=time_left_s,
            allowance=allowance,
            calls=self.calls,
            is_cancelled=partial(in_thread, self._is_cancelled),
        )
        try:
            async with Caller(
                local.env if local else backend.provider_env(),
                local,
                clock=budget.clock,
                deadline_s=spec.timeout_s or plan.deadline_s,
                flex_deadline_s=plan.flex_deadline_s(spec) if local else None,
                retries=plan.retries,
                provider_state=self.provider_state,
                cache=self._cache,
                permit=budget.permit,
                on_spend=budget.spend,
                read_attachment=self._attachment,
            ) as caller:
                if await evaluate(
                    slots,
                    spec,
                    caller,
                    budget,
                    on_result,
                    local=local,
                    model_settings=plan.model_settings,
                    judging=judging,
                ):
                    return None
            return allowance.wait_s() if allowance and budget.out_of_allowance else 0
        finally:
            if allowance:
                allowance.give_back()

    def on_heartbeat(self) -> None:
        if self.budget and self.record.cancelling:
            self.budget.cancel()

    def fail(self) -> None:
        self.stop("failed", self.failure)

    def stop(self, status: RunStatus, error: str | None = None, notes: Iterable[str] = ()) -> None:
        """Ends the work with what it has."""

        def ending(record: R) -> None:
            work, state = record.work, record.provider_state
            work.status, work.error, work.finished_at = status, error, self.backend.clock.stamp()
            work.halted = list(state.halted.values())
            dropped = (
                f"{model} rejected {' and '.join(settings)}, which promptgauge had added, so its calls went without."
                for model, settings in state.dropped.items()
            )
            work.notes += [note for note in (*dropped, *work.halted, *notes) if note != error]

        self.conclude(ending)

    @abstractmethod
    def conclude(self, ending: Callable[[R], None]) -> None:
        """Calls `end` with this change, and whatever else belongs to the end of this kind of work."""

    def _attachment(self, reference: str) -> bytes | None:
        job = self.job
        return AttachmentStore(self.backend.blobs, job.account_id, job.suite_id).content(reference)

    def _is_cancelled(self) -> bool:
        """As stored now, and not as of the last heartbeat."""
        record = self.records.find(self.job.id)
        if record is None:
            raise Superseded
        self._require_current(record)
        self.check_deleted()
        return record.cancelling
