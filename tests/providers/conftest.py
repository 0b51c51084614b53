import asyncio
from pathlib import Path

import pytest

from promptgauge.model.clock import Clock
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call, ProviderState
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.caller import Caller


class SkippingClock(Clock):
    """Jumps over each wait, and keeps their lengths."""

    def __init__(self):
        self.time = 1_800_000_000.0
        self.waits = []

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.waits.append(seconds)
        self.time += seconds
        await asyncio.sleep(0)


class Bench:
    """Makes calls as a local run does. Its attributes may be changed between calls."""

    def __init__(self, env, folder: Path):
        self.env = dict(env)
        self.folder = folder
        self.bound = {}
        self.hosted = False
        self.clock = SkippingClock()
        self.provider_state = ProviderState()
        self.spent = []
        self.permits = 0

    @property
    def local(self):
        return None if self.hosted else LocalAccess(self.env, self.folder, self.bound)

    def caller(self, **options):
        usual = {"deadline_s": 60, "retries": 4, "permit": self._permit, "on_spend": self.spent.append}
        return Caller(self.env, self.local, clock=self.clock, provider_state=self.provider_state, **usual | options)

    def call(self, model="acme/small", text="hello", config=None, **fields):
        model = Model(id=model, config=config or {}) if isinstance(model, str) else model
        return Call(model, fields.pop("messages", [{"role": "user", "content": text}]), text, **fields)

    def run(self, work, **options):
        async def within():
            async with self.caller(**options) as caller:
                return await work(caller)

        return asyncio.run(within())

    def ask(self, *args, accept=None, **given):
        options = {name: given.pop(name) for name in ("cache", "retries", "deadline_s", "permit") if name in given}
        return self.run(lambda caller: caller.complete(self.call(*args, **given), accept), **options)

    def error(self, *args, **given):
        with pytest.raises(CallFailed) as failed:
            self.ask(*args, **given)
        return failed.value.detail

    async def _permit(self):
        self.permits += 1


@pytest.fixture
def bench(fake, tmp_path):
    return Bench(fake.env, tmp_path)
