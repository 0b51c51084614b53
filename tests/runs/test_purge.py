"""Deletions in each phase of a run, with the purge's steps taken by hand."""

import asyncio
import math
import sqlite3
from contextlib import closing

import pytest

from promptgauge.hosting.steps import steps_of
from promptgauge.jobs.purge_request import request_purge
from promptgauge.runs.reader import RunReader
from promptgauge.runs.requests import CostCap, RegradeRequest
from tests.runs.test_steps import Bench, each


def settle(bench, *, times=1):
    """Takes turns among all the jobs that have been started, from their beginnings, until each is done."""
    steps = dict.fromkeys(range(len(bench.driver.jobs)), "prepare")
    while steps:
        for number in reversed([*steps]):
            for _ in range(times):
                following = asyncio.run(
                    steps_of(bench.backend, bench.driver.jobs[number]).take(steps[number], math.inf)
                )
            steps[number] = following.step
        steps = {number: step for number, step in steps.items() if step != "done"}


def delete_cases(bench, *names):
    for case in list(bench.suites.cases(bench.suite.id).all()):
        if case.name in names:
            bench.suites.delete_case(bench.suite.id, case.id)
            request_purge(bench.backend, "acme")


def all_stored(home):
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        rows = store.execute("SELECT partition, sort, body FROM items").fetchall()
    return repr(rows) + "".join(f"{path}{path.read_text()}" for path in (home / "blobs").rglob("*") if path.is_file())


PHASES = [[], ["prepare"], ["prepare", "generate"], ["prepare", "generate", "judge", "summarise"]]


@pytest.mark.parametrize("cases", [5, 55])
@pytest.mark.parametrize("taken", PHASES, ids=len)
def test_deleted_cases_leave_no_text_and_right_totals(fake, home, cases, taken):
    bench = Bench(fake, cases, judge_model="acme/judge")
    for step in taken:
        bench.take(step)

    delete_cases(bench, "<1>", "<3>")
    settle(bench, times=2)

    run, kept = bench.view.run, cases - 2
    assert bench.outputs == [text for text in each(cases) if text not in ("<1>", "<3>")]
    assert (run.status, run.summary.passed, run.progress.total, run.progress.done) == ("completed", kept, kept, kept)
    assert [text for text in ("<1>", "<2>", "<3>", "/gone") if text in all_stored(home)] == ["<2>"]


@pytest.mark.parametrize("cases", [5, 55])
@pytest.mark.parametrize("taken", PHASES, ids=len)
def test_a_deleted_case_leaves_a_regrade_too(fake, home, cases, taken):
    bench = Bench(fake, cases)
    bench.finish()
    regrade = bench.starter.regrade(bench.suite.id, bench.run_id, RegradeRequest(judge_model="acme/judge"))
    for step in taken:
        bench.take(step)

    delete_cases(bench, "<1>")
    settle(bench)

    run = RunReader(bench.backend, "acme").find(regrade.id).run
    assert (run.status, run.summary.passed, run.progress.total) == ("completed", cases - 1, cases - 1)
    assert "<1>" not in all_stored(home)


@pytest.mark.parametrize("taken", PHASES, ids=len)
def test_a_deleted_suite_leaves_nothing(fake, home, taken):
    bench = Bench(fake, 55, judge_model="acme/judge")
    for step in taken:
        bench.take(step)
    calls = fake.stats.requests

    bench.suites.delete(bench.suite.id)
    request_purge(bench.backend, "acme")
    settle(bench, times=2)

    assert (bench.suite.id in all_stored(home), fake.stats.requests) == (False, calls)


@pytest.mark.parametrize("cases", [5, 55])
@pytest.mark.parametrize("taken", PHASES[:3], ids=len)
def test_a_run_cancelled_in_any_phase_resumes_without_a_deleted_case(fake, home, cases, taken):
    bench = Bench(fake, cases, judge_model="acme/judge")
    for step in taken:
        bench.take(step)
    bench.starter.cancel(bench.suite.id, bench.run_id)
    delete_cases(bench, "<1>")
    settle(bench)
    assert bench.view.run.status == "cancelled"

    bench.starter.resume(bench.suite.id, bench.run_id, CostCap())
    settle(bench)

    run, kept = bench.view.run, cases - 1
    assert (run.status, run.summary.passed, run.progress.total) == ("completed", kept, kept)
    assert fake.stats.requests == 2 * kept + ("generate" in taken)
    assert "<1>" not in all_stored(home)


def test_a_run_says_how_many_of_its_cases_were_deleted_before_and_after_the_purge(fake):
    bench = Bench(fake, 5)
    bench.finish()
    bench.add("<later>")

    counts = []
    for names in (["<later>"], ["<1>", "<3>"], ["<4>"]):
        delete_cases(bench, *names)
        counts.append(bench.view.run.deleted_cases)
        settle(bench, times=2)
        counts.append(bench.view.run.deleted_cases)

    assert counts == [0, 0, 2, 2, 3, 3]


def test_many_deleted_cases_are_purged_from_a_run_in_one_pass(fake, home, monkeypatch):
    bench = Bench(fake, 300)
    bench.finish()
    ids = [case.id for case in bench.suites.cases(bench.suite.id).all()]
    assert bench.suites.delete_cases(bench.suite.id, [*ids[1:], ids[1], "unknown"]) == 299
    written, put = [], bench.backend.blobs.put
    monkeypatch.setattr(bench.backend.blobs, "put", lambda name, parts: (written.append(name), put(name, parts)))

    request_purge(bench.backend, "acme")
    while bench.take("prepare", time_left_s=0).step != "done":  # each step has time for one part
        pass

    run = bench.view.run
    assert (run.deleted_cases, run.summary.total, bench.suites.get(bench.suite.id).case_count) == (299, 1, 1)
    assert len(written) == len(set(written))
    assert [text for text in ("<0>", "<299>", "/gone") if text in all_stored(home)] == ["<0>"]
