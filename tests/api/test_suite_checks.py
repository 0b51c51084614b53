"""Checks that a suite gives to all of its cases."""

import pytest

from promptgauge.checks.catalogue import CHECK_TYPES, kind_of
from tests.support.deployments import expect, refusal


def statuses(owner, run):
    return [result["status"] for result in owner.items(f"{run}/results")]


@pytest.mark.parametrize("cases", [2, 60])
def test_they_grade_every_case_and_a_regrade_takes_todays(owner, cases):
    suite = owner.suite_with(cases)
    expect(owner.http.patch(suite, json={"checks": [{"type": "max-chars", "value": 1}]}), 200)
    run = owner.run(suite, models=["echo"])
    expect(owner.http.patch(suite, json={"checks": [{"type": "min-chars", "value": 1}]}), 200)
    again = owner.started(owner.http.post(f"{run}/regrade", json={}))
    owner.wait(again)

    assert (statuses(owner, run), statuses(owner, again)) == (["failed"] * cases, ["passed"] * cases)


def test_a_case_without_the_expected_text_that_they_need_stops_the_run_before_any_call(owner, fake):
    suite = owner.suite_with(1)
    expect(owner.http.patch(suite, json={"checks": [{"type": "exact"}]}), 200)

    assert "do not fit the case" in str(refusal(owner.start_run(suite)))
    assert fake.requests == []


def test_local_code_is_refused(owner):
    reply = owner.http.post("/api/evaluations", json={"name": "A", "checks": [{"type": "python", "value": "True"}]})

    assert "your own machine" in expect(reply, 400)["detail"]


def test_every_check_that_a_server_runs_explains_itself_with_an_example_that_works(owner):
    kinds = [kind for kind in map(kind_of, CHECK_TYPES) if not kind.local]
    checks = [{"type": kind.type, "value": kind.example} for kind in kinds if kind.type not in ("assert-set", "any-of")]

    assert all(kind.hint for kind in kinds)
    expect(owner.http.patch(owner.suite_with(), json={"checks": checks}), 200)
