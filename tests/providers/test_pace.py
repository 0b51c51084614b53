"""Most of these run in virtual time, against a provider with a sliding window."""

import asyncio
import math
import random
import selectors
from collections import deque

import pytest

from promptgauge.model.clock import Clock
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import ProviderState
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Advice, CallRules, Provider
from promptgauge.providers.secrets import Redactor


class VirtualTime(selectors.SelectSelector, Clock):
    time = 1000.0

    def now(self):
        return self.time

    def select(self, timeout=None):
        self.time += timeout or 0
        return []


class Limited:
    def __init__(self, limit=math.inf, window_s=5, latency_s=0.002, stray_rate=0.0):
        self.limit, self.window_s, self.latency_s, self.stray_rate = limit, window_s, latency_s, stray_rate
        self.clock = VirtualTime()
        self.admitted = deque()
        self.refusals = 0
        self.errors = []
        self.random = random.Random(1)

    async def attempt(self):
        now = self.clock.now()
        while self.admitted and self.admitted[0] <= now - self.window_s:
            self.admitted.popleft()
        full = len(self.admitted) >= self.limit
        if full or self.random.random() < self.stray_rate:
            self.refusals += 1
            wait_s = math.ceil(self.admitted[0] + self.window_s - now) if full and self.admitted else 1
            await asyncio.sleep(0.002)
            raise Failure("limited", "Slow down", wait_s)
        self.admitted.append(now)
        await asyncio.sleep(self.latency_s * self.random.uniform(0.5, 1.5))

    def seconds_for(self, calls, in_flight):
        advice = Advice("KEY", "host", "URL")
        provider = Provider("acme", advice, CallRules(self.clock, 60, 0, ProviderState()), {}, Redactor({}, None))
        waiting = iter(range(calls))

        async def work():
            for _ in waiting:
                try:
                    await provider.call(self.attempt, 4)
                except CallFailed as error:
                    self.errors.append(error.detail)

        loop = asyncio.SelectorEventLoop(self.clock)
        loop.time = self.clock.now
        started = self.clock.now()
        loop.run_until_complete(asyncio.wait([loop.create_task(work()) for _ in range(in_flight)]))
        loop.close()
        return self.clock.now() - started


@pytest.mark.parametrize(
    ("limit", "window_s", "latency_s", "calls", "in_flight"),
    [
        (100, 5, 0.002, 300, 32),
        (100, 5, 0.2, 3000, 32),
        (100, 5, 1, 3000, 32),
        (20, 60, 2, 200, 8),
        (500, 60, 2, 5000, 256),
        (10, 1, 0.05, 500, 64),
        (10, 2, 0.05, 200, 1),
        (10, 2, 0.05, 200, 2),
    ],
)
def test_a_limit_is_used_in_full_with_few_refusals(limit, window_s, latency_s, calls, in_flight):
    provider = Limited(limit, window_s, latency_s)
    windows = calls / limit

    seconds = provider.seconds_for(calls, in_flight)

    assert provider.errors == []
    assert (windows - 1) * window_s / seconds >= 0.9
    assert provider.refusals <= in_flight + 2 * windows


def test_stray_refusals_do_not_hold_up_other_calls():
    provider = Limited(latency_s=0.2, stray_rate=0.02)
    unhindered_s = 10_000 * (0.2 + 0.02 * 1) / 64

    assert provider.seconds_for(10_000, 64) < 1.25 * unhindered_s
    assert provider.errors == []


def test_a_stray_refusal_does_not_teach_a_false_limit():
    provider = Limited(100, 5, latency_s=0.2, stray_rate=0.02)

    assert 29 * 5 / provider.seconds_for(3000, 32) >= 0.9
    assert provider.errors == []


def test_a_provider_that_only_refuses_is_given_up_on():
    provider = Limited(limit=0)

    assert provider.seconds_for(10_000, 32) < 200
    assert len(provider.errors) == 10_000
    assert "has refused every call" in provider.errors[-1]


@pytest.mark.slow
def test_300_calls_get_through_a_real_limit_once_each(bench, fake):
    fake.options.rate_limit, fake.options.rate_window = 100, 5
    bench.clock = Clock()
    waiting = iter(range(300))

    async def work(caller):
        for number in waiting:
            await caller.complete(bench.call(text=f"case {number}"))

    bench.run(lambda caller: asyncio.gather(*(work(caller) for _ in range(32))))

    assert (fake.stats.ok, fake.stats.repeated_ok) == (300, 0)
    # How many depends on the machine's speed, so the tests in virtual time hold that number.
    assert fake.stats.rate_limited > 0
