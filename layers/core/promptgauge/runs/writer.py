"""Stores results in small batches, behind the calls."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from promptgauge.jobs.tasks import in_thread
from promptgauge.storage.backends.table import Item

_FLUSH_EVERY_S = 0.05
_MAKING_S = 0.03
# Past this, the calls wait for the store: it bounds memory, and what a crash can lose.
_BACKLOG_ITEMS = 500
_BACKLOG_BYTES = 4 << 20


class Writer:
    def __init__(self, put_all: Callable[[list[Item]], None]) -> None:
        self._put_all = put_all
        self._unmade: deque[Callable[[], Item]] = deque()
        self._items: list[Item] = []
        self._bytes = 0
        self._flushing = asyncio.Lock()

    def add(self, make: Callable[[], Item], size: int) -> None:
        """A batch's items are made together. Made one by one between calls, they take more processor time."""
        self._unmade.append(make)
        self._bytes += size

    @property
    def behind(self) -> bool:
        return len(self._unmade) >= _BACKLOG_ITEMS or self._bytes >= _BACKLOG_BYTES

    async def keep_flushing(self) -> None:
        while True:
            await asyncio.sleep(_FLUSH_EVERY_S)
            await self.flush()

    async def flush(self) -> None:
        """Stores all that was added before it."""
        async with self._flushing:
            left, self._bytes = len(self._unmade), 0
            while left or self._items:
                # Slow checks must not hold back the results before them, nor the calls in flight.
                stop_at = time.monotonic() + _MAKING_S
                while left and time.monotonic() < stop_at:
                    self._items.append(self._unmade.popleft()())
                    left -= 1
                await in_thread(lambda: self._put_all(self._items))
                self._items = []  # not before: a cancelled flush never learns whether they were stored
