"""One step's paid calls, held to the account's allowance and the run's cost cap."""

from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import Self, TypeVar

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.quota import Quota
from promptgauge.model.clock import Clock
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message, Model
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.providers.caller import Caller
from promptgauge.storage.repositories.jobs import JobRecord

T = TypeVar("T")


class BudgetStopped(Exception):
    """No more may be spent, or the job has been cancelled. The work that wanted the call is left for a resume."""


class _WatchedClock(Clock):
    """A call that has waited, for a retry or a rate limit, finds out whether its job is still wanted."""

    def __init__(self, clock: Clock, after_waiting: Callable[[], Awaitable[None]]) -> None:
        self._clock, self._after_waiting = clock, after_waiting

    def now(self) -> float:
        return self._clock.now()

    async def sleep(self, seconds: float) -> None:
        await self._clock.sleep(seconds)
        await self._after_waiting()


class Calls:
    def __init__(
        self,
        backend: Backend,
        record: JobRecord,
        is_cancelled: Callable[[], Awaitable[bool]],
        *,
        local: LocalAccess | None = None,
        cache: ReplyCache | None = None,
        in_flight: int = 1,
        deadline_s: float | None = None,
        spent_usd: float = 0.0,
        max_cost_usd: float | None = None,
    ) -> None:
        plan = record.plan
        self.model_settings = plan.model_settings
        self.provider_state = record.provider_state.model_copy(deep=True)
        self.spent_usd = spent_usd
        self._max_cost_usd = max_cost_usd
        self.cancelled, self._is_cancelled = False, is_cancelled
        self._clock = _WatchedClock(backend.clock, self._check_cancelled)
        # A plan that does not wait paid for every call when the job was admitted.
        metered = plan.waits and plan.requests_per_minute is not None
        self._quota = Quota(backend, record.job.account_id, plan) if metered else None
        self._block, self._permits, self._minute = in_flight, 0, -1
        self.caller = Caller(
            local.env if local else backend.provider_env(),
            local,
            clock=self._clock,
            deadline_s=deadline_s or plan.deadline_s,
            retries=plan.retries,
            provider_state=self.provider_state,
            cache=cache,
            permit=self._permit,
            on_spend=self._spend,
        )

    async def __aenter__(self) -> Self:
        await self.caller.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.caller.__aexit__(kind, error, traceback)
        if self._quota:
            self._quota.give_back(self._minute, self._permits)
            self._permits = 0

    @property
    def capped(self) -> bool:
        return self._max_cost_usd is not None and self.spent_usd >= self._max_cost_usd

    def wait_s(self) -> int:
        """0 if a call may start now, or else the time to the allowance's next minute."""
        if self._quota is None:
            return 0
        minute = self._quota.minute()
        if minute != self._minute or not self._permits:
            self._minute, self._permits = minute, self._quota.lease(minute, self._block)
        return 0 if self._permits else self._quota.seconds_left()

    async def _permit(self) -> None:
        # Work is started only with a permit at hand, so this waits only for a retry or a further judge.
        while wait_s := self.wait_s():
            await self._clock.sleep(wait_s)
        if self.capped or self.cancelled:
            raise BudgetStopped
        if self._quota:
            self._permits -= 1

    async def _check_cancelled(self) -> None:
        if self.cancelled or await self._is_cancelled():
            self.cancelled = True
            raise BudgetStopped

    def _spend(self, cost_usd: float) -> None:
        self.spent_usd += cost_usd


class ModelJudge:
    """The `Judge` that one output's checks are handed. It adds up what they cost."""

    def __init__(self, calls: Calls, model: Model | None, repeat: int = 0) -> None:
        self._calls, self._model, self._repeat = calls, model, repeat
        self.cost_usd: float | None = None

    async def ask(self, model: Model | None, messages: list[Message], parse: Callable[[str], T]) -> T:
        model = model or self._model
        if model is None:
            raise CallFailed("This run has no judge model.")
        verdicts: list[T] = []
        text = "\n\n".join(str(message["content"]) for message in messages)
        call = Call(model, messages, text, added=self._calls.model_settings | {"temperature": 0}, repeat=self._repeat)
        reply = await self._calls.caller.complete(call, lambda text: verdicts.append(parse(text)))
        self._count(reply.cost_usd)
        return verdicts[-1] if verdicts else parse(reply.text)

    async def embed(self, model: Model | None, texts: list[str]) -> list[list[float]]:
        embedding = await self._calls.caller.embed(model, texts)
        self._count(embedding.cost_usd)
        return embedding.vectors

    def _count(self, cost_usd: float | None) -> None:
        if cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0.0) + cost_usd
