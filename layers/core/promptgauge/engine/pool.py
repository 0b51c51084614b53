"""Keeps a step's calls in flight, refilling as each ends."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import TypeVar

from promptgauge.engine.budget import BudgetStopped, Calls
from promptgauge.model.errors import CallFailed

T = TypeVar("T")

# When a run is cancelled, how long the replies that it has paid for may still take.
_CANCEL_GRACE_S = 2.0
# Of a step's time: kept to store what has arrived, and before that for the calls in flight to end.
_STORING_SHARE = 0.02
_DRAINING_SHARE = 0.2
# Reading cases is cheaper in a row than one between each two calls.
_READ_AHEAD = 32


class CallPool:
    def __init__(self, calls: Calls, in_flight: int, time_left_s: float) -> None:
        self._calls, self._in_flight = calls, in_flight
        self._now = asyncio.get_running_loop().time
        self._last_start = self._now() + time_left_s * (1 - _DRAINING_SHARE)
        self._cutoff = asyncio.timeout(time_left_s * (1 - _STORING_SHARE) if time_left_s < float("inf") else None)
        self._stopped = self._running = self._work_left = False
        self.out_of_allowance = False

    async def run(self, work: Iterator[T], handle: Callable[[T], Awaitable[None]]) -> bool:
        """Whether all of the work was done."""
        try:
            async with self._cutoff, asyncio.TaskGroup() as group:
                self._running = True
                ahead = _read_ahead(work)
                workers = [group.create_task(self._work(ahead, handle)) for _ in range(self._in_flight)]
        except TimeoutError:
            return False
        finally:
            self._running = False
        if any(worker.cancelled() for worker in workers):  # a task group takes that for success
            raise CallFailed("A function that this run called raised CancelledError, and left its result unfinished.")
        return not self._work_left

    def cancel(self) -> None:
        if self._running and not self._stopped and not self._cutoff.expired():
            self._cutoff.reschedule(self._now() + _CANCEL_GRACE_S)
        self._stopped = self._calls.cancelled = True

    async def _work(self, work: Iterator[T], handle: Callable[[T], Awaitable[None]]) -> None:
        for item in work:
            if self._work_left or self._must_stop():
                self._work_left = True
                return
            try:
                await handle(item)
            except BudgetStopped:
                self._work_left = True

    def _must_stop(self) -> bool:
        if self._calls.cancelled or self._calls.capped or self._now() >= self._last_start:
            return True
        self.out_of_allowance = self._calls.wait_s() > 0
        return self.out_of_allowance


def _read_ahead(work: Iterator[T]) -> Iterator[T]:
    while batch := list(islice(work, _READ_AHEAD)):
        yield from batch
