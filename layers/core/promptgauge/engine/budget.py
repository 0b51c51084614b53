"""When a call may start: under the cost cap and the allowance, before time is up, and unless cancelled."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from promptgauge.engine.open_files import calls_that_fit
from promptgauge.model.clock import Clock

_NO_LIMIT = float("inf")
# After a cancel, how long the replies that have been paid for may still take.
_CANCEL_GRACE_S = 2.0
# Of the time given: kept to store what has arrived, and before that for the calls in flight to end.
_STORING_SHARE = 0.02
_DRAINING_SHARE = 0.2


class BudgetStopped(Exception):
    """No more calls may start. The work that wanted one is left for later."""


class Allowance(Protocol):
    def wait_s(self) -> int:
        """0 if a call may start now, or else how long until one may."""

    def use(self) -> None: ...


@dataclass
class CallLimit:
    """Counts every attempt, retries included. Budgets that follow one another can share it."""

    most: float = _NO_LIMIT
    made: int = 0


@dataclass
class _WatchedClock(Clock):
    clock: Clock
    after_waiting: Callable[[], Awaitable[None]]

    def now(self) -> float:
        return self.clock.now()

    async def sleep(self, seconds: float) -> None:
        await self.clock.sleep(seconds)
        await self.after_waiting()


class Budget:
    """Any number of evaluations can share one. Give its `clock`, `permit` and `spend` to their `Caller`.

    `is_cancelled` is asked whenever a call has waited, for a retry or a rate limit.
    """

    def __init__(
        self,
        clock: Clock,
        *,
        in_flight: int = 1,
        spent_usd: float = 0.0,
        max_cost_usd: float | None = None,
        time_left_s: float = _NO_LIMIT,
        allowance: Allowance | None = None,
        is_cancelled: Callable[[], Awaitable[bool]] | None = None,
        calls: CallLimit | None = None,
    ) -> None:
        self.clock = _WatchedClock(clock, self._check_cancelled)
        self.in_flight = calls_that_fit(in_flight)
        self.spent_usd, self._max_cost_usd = spent_usd, max_cost_usd or _NO_LIMIT
        self._allowance, self._is_cancelled = allowance, is_cancelled
        self.calls = calls or CallLimit()
        self.cancelled = self.out_of_allowance = False
        now = asyncio.get_running_loop().time()
        self._last_start = now + time_left_s * (1 - _DRAINING_SHARE)
        self._cutoff_at = now + time_left_s * (1 - _STORING_SHARE) if time_left_s < _NO_LIMIT else None
        self._cutoffs: list[asyncio.Timeout] = []

    @property
    def exhausted(self) -> bool:
        """Whether waiting would not help."""
        return self.cancelled or self.spent_usd >= self._max_cost_usd or self.calls.made >= self.calls.most

    def may_start(self) -> bool:
        if self.exhausted or asyncio.get_running_loop().time() >= self._last_start:
            return False
        self.out_of_allowance = self._allowance is not None and self._allowance.wait_s() > 0
        return not self.out_of_allowance

    @asynccontextmanager
    async def cutoff(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the calls in flight can no longer be waited for."""
        async with asyncio.timeout_at(self._cutoff_at) as cutoff:
            self._cutoffs.append(cutoff)
            try:
                yield
            finally:
                self._cutoffs.remove(cutoff)

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            for cutoff in self._cutoffs:
                if not cutoff.expired():
                    cutoff.reschedule(asyncio.get_running_loop().time() + _CANCEL_GRACE_S)

    async def permit(self) -> None:
        # Work is started only with allowance at hand, so this waits only for a retry or a further judge.
        while self._allowance and (wait_s := self._allowance.wait_s()):
            await self.clock.sleep(wait_s)
        if self.exhausted:
            raise BudgetStopped
        self.calls.made += 1
        if self._allowance:
            self._allowance.use()

    def spend(self, cost_usd: float) -> None:
        self.spent_usd += cost_usd

    async def _check_cancelled(self) -> None:
        if self.cancelled or (self._is_cancelled and await self._is_cancelled()):
            self.cancel()
            raise BudgetStopped
