"""The minute's allowance counts the calls that were made: what was taken and not used returns once, to its minute."""

import asyncio
import math
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.engine.budget import Budget
from promptgauge.hosting.local import open_backend
from promptgauge.hosting.steps import steps_of
from promptgauge.improve.requests import SweepRequest
from promptgauge.improve.starter import SweepStarter
from promptgauge.jobs.quota import Quota, QuotaAllowance
from promptgauge.model.inputs.case import Case
from promptgauge.runs.reader import RunReader
from promptgauge.runs.requests import RunRequest
from promptgauge.runs.starter import RunStarter
from promptgauge.storage.backends.table import Add
from promptgauge.suites.requests import SuiteRequest
from promptgauge.suites.suites import Suites
from tests.support.clocks import StoppedClock
from tests.support.sweeps import JUDGE, WRITER, passes_second_time


@pytest.fixture
def backend(fake):
    """Every plan has ten requests a minute, and a job's steps are left to the test."""
    backend = open_backend({**os.environ, **fake.env}, rpm=10, clock=StoppedClock())
    return replace(backend, driver=SimpleNamespace(start=lambda job: None, leaves_workers=True))


def joined(backend, plan):
    account = Accounts(backend).add("ada@example.com", plan)
    return account, Quota(backend, account.id, backend.plan_of(account))


def start_run(backend, account, cases):
    suites = Suites(backend, account)
    suite = suites.create(SuiteRequest(name="Suite"))
    suites.add_cases(suite.id, [Case(id="", name=f"case {n}", variables={"input": "x"}) for n in range(cases)])
    run = RunStarter(backend, account).start(suite.id, RunRequest(models=["acme/small"]))
    return RunReader(backend, account.id).find(run.id).record


def finish(backend, job, step="prepare"):
    while step != "done":
        step = asyncio.run(steps_of(backend, job).take(step, math.inf)).step


def test_a_run_that_cannot_be_launched_gives_its_calls_back_once(backend):
    account, quota = joined(backend, "pro")
    quota.take(5)

    def refuse(job):
        raise ConnectionError

    backend.driver.start = refuse
    with pytest.raises(ConnectionError):
        start_run(backend, account, cases=2)

    assert quota.remaining() == 5


def test_a_launch_that_fails_after_the_minute_has_turned_gives_the_new_minute_nothing(backend):
    account, quota = joined(backend, "pro")

    def refuse_late(job):
        backend.clock.advance(60)
        quota.take(4)
        raise ConnectionError

    backend.driver.start = refuse_late
    with pytest.raises(ConnectionError):
        start_run(backend, account, cases=2)

    assert quota.remaining() == 6


def test_a_run_that_waits_for_its_allowance_keeps_only_what_it_used(backend, fake):
    account, quota = joined(backend, "owner")

    finish(backend, start_run(backend, account, cases=3).job)

    assert (fake.stats.requests, quota.remaining()) == (3, 7)


def test_a_call_counts_in_the_minute_that_it_is_made(backend):
    _, quota = joined(backend, "owner")

    async def call_in_two_minutes():
        allowance = QuotaAllowance(quota, 8)
        budget = Budget(backend.clock, allowance=allowance)
        await budget.permit()
        backend.clock.advance(60)
        await budget.permit()
        allowance.give_back()

    asyncio.run(call_in_two_minutes())

    assert quota.remaining() == 9


class LostAfterRefund:
    """A table that stores a refund and then loses the connection."""

    def __init__(self, table):
        self._table = table

    def __getattr__(self, name):
        return getattr(self._table, name)

    def write(self, *writes):
        self._table.write(*writes)
        if any(isinstance(write, Add) and write.amount < 0 for write in writes):
            raise ConnectionError


def test_a_sweeps_last_step_taken_again_gives_nothing_back_twice(backend, fake):
    account, quota = joined(backend, "pro")
    passes_second_time(fake)
    request = SweepRequest(prompt="Write.", model=WRITER, judge_model=JUDGE, criteria=["tone"], iterations=5)
    job = SweepStarter(backend, account).start(request).record.job
    with pytest.raises(ConnectionError):
        finish(replace(backend, table=LostAfterRefund(backend.table)), job)

    finish(backend, job, "summarise")

    assert (fake.stats.requests, quota.remaining()) == (4, 6)
