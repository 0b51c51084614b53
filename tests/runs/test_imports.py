"""A large import, with its steps taken by hand."""

import pytest

from promptgauge.jobs.purge_request import request_purge
from promptgauge.model.inputs.case import Case
from promptgauge.model.service.account import Account
from promptgauge.storage.repositories.jobs import active_jobs
from promptgauge.suites.imports import Imports
from tests.runs.test_purge import all_stored, settle
from tests.runs.test_steps import Bench

CASES = [Case(id="", name=f"row {n}", variables={"input": f"imported {n}"}) for n in range(2600)]


class Importing(Bench):
    """A suite of one case, then an import that has stored its first batch, then another case."""

    def __init__(self, fake):
        super().__init__(fake, 1)
        self.finish()
        self.file_id = self.imports.stage("a.csv", b"")
        self.imports.start(self.file_id, "a.csv", CASES)
        assert self.take("prepare", time_left_s=0).step == "prepare"
        self.add("<last>")

    @property
    def imports(self):
        account = Account(id="acme", email="", plan="owner", created_at=self.clock.stamp())
        return Imports(self.backend, account, self.suite.id)

    @property
    def state(self):
        return self.imports.find(self.file_id).state

    def names(self):
        names = [case.name for case in self.suites.cases(self.suite.id).all()]
        assert len(names) == self.suites.get(self.suite.id).case_count
        return names


@pytest.fixture
def bench(fake):
    return Importing(fake)


EVERYTHING = ["<0>", *(case.name for case in CASES), "<last>"]


def test_its_cases_appear_together_and_once(bench, home):
    cases = bench.suites.cases(bench.suite.id)
    assert (bench.names(), "imported 2499" in all_stored(home)) == (["<0>", "<last>"], True)
    assert [case.name for case in cases.page(cases.page(None, limit=1).next_cursor).items] == ["<last>"]
    assert [case.name for case in cases.all(newest_first=True, limit=2)] == ["<last>", "<0>"]

    bench.imports.start(bench.file_id, "a.csv", CASES)
    bench.finish(times=2)
    bench.imports.start(bench.file_id, "a.csv", CASES)

    assert (bench.state, bench.names(), list(active_jobs(bench.backend.table))) == ("added", EVERYTHING, [])
    assert [kind for kind in ("'upload/", "'file/", "'hide/") if kind in all_stored(home)] == []


def test_one_that_nothing_drives_leaves_nothing_and_can_be_tried_again(bench, home):
    bench.driver.stopped.add(bench.driver.jobs[-1].name)

    assert bench.state == "discarding"
    bench.finish(times=2)
    assert (bench.state, bench.names(), "imported" in all_stored(home)) == ("failed", ["<0>", "<last>"], False)

    bench.imports.start(bench.file_id, "a.csv", CASES)
    bench.finish()
    assert bench.names() == EVERYTHING


def test_a_second_try_leaves_out_what_the_first_could_not_discard(bench):
    bench.take("fail")
    bench.take("fail")
    assert (bench.state, bench.names()) == ("failed", ["<0>", "<last>"])

    bench.imports.start(bench.file_id, "a.csv", CASES[:1])
    bench.finish()

    assert bench.names() == ["<0>", "row 0", "<last>"]


def test_a_suite_that_fills_up_meanwhile_gets_none_of_it(bench, home):
    bench.backend.table.write(bench.suites.cases_counted(bench.suite.id, 99_000))

    bench.finish()

    assert (bench.imports.find(bench.file_id).error, "imported" in all_stored(home)) == (
        "The suite filled up meanwhile.",
        False,
    )


def test_an_undo_that_stops_can_be_finished(bench, home):
    bench.finish()
    bench.imports.undo(bench.file_id)
    bench.take("prepare", time_left_s=0)
    bench.take("fail")
    assert (bench.state, 2 < len(bench.names()) < len(EVERYTHING)) == ("added", True)

    bench.imports.undo(bench.file_id)
    bench.imports.undo(bench.file_id)
    settle(bench)
    settle(bench)

    assert (bench.state, bench.names(), "/gone" in all_stored(home)) == ("undone", ["<0>", "<last>"], False)


def test_deleting_the_suite_ends_it_and_leaves_nothing(bench, home):
    bench.suites.delete(bench.suite.id)
    request_purge(bench.backend, "acme")

    settle(bench)

    assert bench.suite.id not in all_stored(home)
