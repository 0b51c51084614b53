"""Clocks that a test moves, so that an allowance never renews by itself."""

import asyncio
import time

from promptgauge.model.clock import Clock


class StoppedClock(Clock):
    """Stands at `at`, or else one second into this minute."""

    def __init__(self, at=None):
        self.time = at or time.time() // 60 * 60 + 1

    def now(self):
        return self.time

    def advance(self, seconds):
        self.time += seconds


class SetClock(StoppedClock):
    """A sleeper moves it too."""

    async def sleep(self, seconds):
        # A purge that waits for a worker sleeps in a loop: the worker must get real time before its lease runs out.
        until = self.time + seconds
        await asyncio.sleep(min(seconds, 0.2))
        self.time = max(self.time, until)
