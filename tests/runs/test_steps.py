"""The steps, taken one at a time as Step Functions takes them, with the faults that it allows."""

import asyncio
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from promptgauge.hosting.local import open_backend
from promptgauge.hosting.steps import steps_of
from promptgauge.jobs.lease import LEASE_S
from promptgauge.model.clock import new_id
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Next
from promptgauge.runs.reader import RunReader
from promptgauge.runs.requests import CostCap, RunRequest
from promptgauge.runs.starter import RunStarter
from promptgauge.storage.repositories.suites import SuiteStore
from tests.support.clocks import StoppedClock
from tests.support.waiting import until

ON_THE_MINUTE = 1_800_000_000.0


class ByHand:
    """A driver that leaves every step to the test."""

    leaves_workers = True

    def __init__(self):
        self.jobs = []
        self.stopped = set()

    def start(self, job):
        self.jobs.append(job.model_copy())

    def is_driving(self, job):
        return job.name not in self.stopped


class Bench:
    def __init__(self, fake, cases, rpm=None, **request):
        fake.script('{"score": 80, "reason": "Good."}', model="acme/judge")
        self.clock, self.driver = StoppedClock(ON_THE_MINUTE), ByHand()
        self.backend = replace(open_backend({**os.environ, **fake.env}, rpm=rpm, clock=self.clock), driver=self.driver)
        account = Account(id="acme", email="", plan="owner", created_at=self.clock.stamp())
        self.suites = SuiteStore(self.backend.table, account.id)
        self.suite = self.suites.create(
            Suite(id=new_id(), name="s", prompt_template="{{input}}", created_at=self.clock.stamp())
        )
        for n in range(cases):
            self.add(f"<{n}>")
        self.starter = RunStarter(self.backend, account)
        self.run_id = self.starter.start(self.suite.id, RunRequest(models=["acme/small"], **request)).id

    def add(self, text):
        case = Case(id=new_id(), name=text, variables={"input": text}, checks=[CheckSpec(type="equals", value=text)])
        self.suites.add_cases(self.suite.id, [case], at_most=1000)

    def take(self, step, *, attempt=-1, time_left_s=math.inf):
        return asyncio.run(steps_of(self.backend, self.driver.jobs[attempt]).take(step, time_left_s))

    def finish(self, step="prepare", *, times=1):
        taken = []
        while step != "done":
            taken.append(step)
            following = [self.take(step) for _ in range(times)][-1]
            self.clock.time += following.wait_s
            step = following.step
        return taken

    @property
    def view(self):
        return RunReader(self.backend, "acme").view(self.suite.id, self.run_id)

    @property
    def outputs(self):
        return [result.output for result in self.view.results()]


def each(count):
    return [f"<{n}>" for n in range(count)]


def test_a_run_works_through_windows_judging_each_before_the_next(fake):
    bench = Bench(fake, 300, judge_model="acme/judge", max_concurrency=4)

    assert bench.finish() == ["prepare", "generate", "judge", "generate", "judge", "summarise"]
    assert bench.outputs == each(300)
    assert {result.judge_score for result in bench.view.results()} == {0.8}


def test_judge_is_skipped_when_nothing_needs_one(fake):
    assert Bench(fake, 3).finish() == ["prepare", "generate", "summarise"]


def test_every_step_taken_twice_pays_and_counts_once(fake):
    bench = Bench(fake, 300, judge_model="acme/judge", max_concurrency=4)

    bench.finish(times=2)

    run = bench.view.run
    assert (run.status, run.summary.passed, run.progress.done, fake.stats.requests) == ("completed", 300, 300, 600)


@pytest.mark.parametrize("cases", [3, 60])
def test_a_case_added_after_the_request_is_not_in_the_run(fake, cases):
    bench = Bench(fake, cases)
    bench.add("late")

    bench.finish()

    assert bench.outputs == each(cases)


def test_with_no_allowance_left_the_machine_waits_for_the_next_minute(fake):
    bench = Bench(fake, 25, rpm=10)
    bench.take("prepare")
    bench.clock.time += 15

    assert (bench.take("generate"), fake.stats.requests) == (Next("generate", 45), 10)
    assert (bench.take("generate"), fake.stats.requests) == (Next("generate", 45), 10)
    bench.finish("generate")
    assert (bench.outputs, fake.stats.requests) == (each(25), 25)


def test_a_step_that_is_short_of_time_leaves_the_rest_to_the_next(fake):
    fake.script({"content": "late", "delay_ms": 60_000}, "<1>", contains="<1>")
    bench = Bench(fake, 3, max_concurrency=1)
    bench.take("prepare")

    assert bench.take("generate", time_left_s=3) == Next("generate")
    bench.finish("generate")
    assert bench.outputs == each(3)


def test_a_run_cancelled_while_it_waits_ends_without_waiting(fake):
    bench = Bench(fake, 25, rpm=10)
    bench.take("prepare")
    bench.take("generate")

    bench.starter.cancel(bench.suite.id, bench.run_id)

    assert bench.finish() == ["prepare"]
    assert bench.take("generate", attempt=0) == Next("done")
    assert (bench.view.run.status, bench.view.run.summary.total, bench.view.run.progress.total) == ("cancelled", 10, 25)


def test_a_resume_waits_for_a_worker_that_outlives_its_execution(fake):
    fake.script({"content": "late", "delay_ms": 60_000}, "<2>", contains="<2>")
    bench = Bench(fake, 4, max_concurrency=1)
    bench.take("prepare")
    with ThreadPoolExecutor() as pool:
        old_worker = pool.submit(bench.take, "generate", attempt=0)
        until(lambda: bench.outputs == each(2))
        assert bench.take("generate").wait_s > 0  # the same step, retried while its first try lives

        bench.take("fail")
        bench.starter.resume(bench.suite.id, bench.run_id, CostCap())

        assert old_worker.result() == Next("done")
    bench.finish()
    assert (bench.view.run.status, bench.outputs, fake.stats.requests) == ("completed", each(4), 5)


def test_a_read_fails_a_run_that_has_nothing_behind_it(fake):
    bench = Bench(fake, 25, rpm=10)
    bench.take("prepare")
    bench.take("generate")
    bench.driver.stopped.add(bench.driver.jobs[0].name)
    bench.clock.time += LEASE_S

    run = bench.view.run

    assert (run.status, run.error, run.summary.passed) == ("failed", "Evaluation run failed", 10)


def test_a_run_that_never_starts_is_failed_only_after_a_grace(fake):
    bench = Bench(fake, 1)
    bench.driver.stopped.add(bench.driver.jobs[0].name)
    assert bench.view.run.status == "queued"

    bench.clock.time += 61

    assert bench.view.run.status == "failed"
