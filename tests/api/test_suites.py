from concurrent.futures import ThreadPoolExecutor

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.results.summary import Slice
from promptgauge.model.shape import Page
from promptgauge_api.replies import suite_detail
from tests.support.deployments import expect, refusal
from tests.support.made_runs import made_run
from tests.support.waiting import until

INVALID = (400, "Invalid request")


def test_a_new_suite_has_the_usual_template_and_can_be_changed(pro):
    suite = expect(pro.http.post("/api/evaluations", json={"name": " Tickets "}), 201)
    changed = expect(pro.http.patch(f"/api/evaluations/{suite['id']}", json={"description": "Routing"}), 200)

    assert (suite["name"], suite["caseCount"], suite["runCount"]) == ("Tickets", 0, 0)
    assert suite["promptTemplate"] == "Answer this request:\n{{input}}"
    assert pro.items("/api/evaluations") == [changed] == [suite | {"description": "Routing"}]


def test_an_edited_case_keeps_its_id_and_the_fields_that_were_not_sent(pro):
    suite = pro.suite_with()
    fields = {"name": "a", "input": "hi", "expected": "x", "variables": {"tone": "dry"}, "mustInclude": ["h"]}
    case = expect(pro.http.post(f"{suite}/cases", json=fields), 201)

    pro.http.patch(f"{suite}/cases/{case['id']}", json={"expected": None, "variables": {"tone": "warm"}})

    assert fields.items() <= case.items()
    assert pro.get(suite)["cases"] == [case | {"expected": None, "variables": {"tone": "warm"}}]


def test_thirty_parallel_adds_leave_exactly_twenty_cases(pro):
    suite = pro.suite_with()

    with ThreadPoolExecutor(30) as pool:
        replies = list(
            pool.map(lambda n: pro.http.post(f"{suite}/cases", json={"name": "a", "input": f"{n}"}), range(30))
        )

    assert [refusal(r) for r in replies if r.is_error] == [(400, "Each suite can have up to 20 cases")] * 10
    assert pro.get(suite)["caseCount"] == len(pro.items(f"{suite}/cases")) == 20


def test_cases_that_break_a_rule_are_refused_by_name_and_not_kept(pro):
    suite = pro.suite_with()
    for fields, named in [
        ({"input": "x" * 10_001}, "input"),
        ({"input": " "}, "input"),
        ({"variables": {"other": "x" * 10_001}}, "variables"),
        ({"name": "n" * 121}, "name"),
        ({"mustInclude": ["a"] * 31}, "mustInclude"),
        ({"minChars": 5, "maxChars": 4}, "minChars"),
        ({"maxChars": 100_001}, "maxChars"),
        ({"mustinclude": []}, "mustinclude"),
        ({"checks": [{"type": "icontain", "value": "a"}]}, "icontains"),
        ({"checks": [{"type": "python", "value": "True"}]}, "python"),
        ({"checks": [{"type": "javascript", "value": "true"}]}, "JavaScript"),
        ({"checks": [{"type": "javascript", "value": "file:///check.js"}]}, "own machine"),
    ]:
        cases = [{"name": "good", "input": "a"}, {"name": "bad", "input": "a"} | fields]
        refused = pro.http.post(f"{suite}/cases/batch", json={"cases": cases})

        assert refusal(refused) == INVALID
        assert named in refused.json()["detail"]
    assert pro.get(suite)["caseCount"] == 0


def test_bodies_that_could_not_be_stored_are_refused(pro):
    suite = pro.suite_with()
    values = [b"NaN", b"1e999", b'"\\ud800"', b'"\xff"', b"[" * 50 + b"]" * 50, b"[" * 100_000]
    for body in [b"", b"[]", b"{", *(b'{"name": "a", "input": "b", "metadata": {"k": %s}}' % v for v in values)]:
        assert refusal(pro.http.post(f"{suite}/cases", content=body)) == INVALID


def test_only_an_owner_has_several_prompts_and_nobody_a_broken_template(pro, owner):
    several = {"name": "a", "prompts": [{"template": "a"}, {"template": "b"}]}

    assert refusal(pro.http.post("/api/evaluations", json=several)) == INVALID
    assert owner.http.post("/api/evaluations", json=several).status_code == 201
    assert refusal(owner.http.post("/api/evaluations", json={"name": "a", "promptTemplate": "{% if %}"})) == INVALID


def test_a_suite_larger_than_a_page_is_listed_and_run_whole(owner):
    suite = owner.suite_with(130, expected="e" * 10_000)

    run = owner.run(suite, models=["echo"])

    names = [f"case {n}" for n in range(130)]
    assert owner.get(suite)["casesCursor"]
    assert [case["name"] for case in owner.items(f"{suite}/cases")] == names
    assert [case["name"] for case in owner.items(f"{run}/cases")] == names
    assert [result["caseName"] for result in owner.items(f"{run}/results")] == names


def test_deleting_a_case_deletes_its_results_and_marks(deployment, pro):
    suite = pro.suite_with(2)
    run, first = pro.run(suite), pro.get(suite)["cases"][0]["id"]
    expect(pro.http.put(f"{run}/results/0/mark", json={"passed": True}), 204)

    expect(pro.http.delete(f"{suite}/cases/{first}"), 204)

    assert [result["caseName"] for result in pro.items(f"{run}/results")] == ["case 1"]
    assert (pro.get(run)["summary"]["total"], pro.items(f"{run}/marks")) == (1, [])
    deployment.settle()
    assert [name for name in deployment.stored() if "/mark/" in name or first in name] == []


@pytest.mark.parametrize("deleted", ["suite", "account"])
def test_deletion_during_a_run_leaves_no_row_or_blob(deployment, owner, deleted):
    deployment.fake.options.latency_ms = 100
    suite = owner.suite_with(200)
    owner.export()
    run = owner.started(owner.start_run(suite))
    until(lambda: owner.get(f"{run}/results")["items"])

    if deleted == "suite":
        expect(owner.http.delete(suite), 204)
    else:
        Accounts(deployment.backend).delete(owner.account.id)

    assert owner.http.get(run).status_code == (404 if deleted == "suite" else 401)
    gone = suite.rpartition("/")[2] if deleted == "suite" else owner.account.id
    deployment.settle()
    until(lambda: not [name for name in deployment.stored() if gone in name], 10)
    assert deployment.fake.stats.requests < 200


@pytest.mark.parametrize(("variants", "kept"), [(1, 1), (400, 0)])
def test_ten_large_summaries_lose_their_slices_and_then_their_variants(variants, kept):
    run = made_run(["P"]).run
    (variant,) = run.summary.variants
    variant.slices = [Slice(key="k" * 100, value="v" * 100, graded=1, pass_rate=1)] * (600 // variants)
    run.summary.variants = [variant] * variants
    runs = [run.model_copy(deep=True) for _ in range(10)]
    suite = Suite(id="s", name="Suite", created_at=run.created_at)

    detail = suite_detail(suite, Page(items=[], next_cursor=None), runs)

    assert [(each.summary.passed, len(each.summary.variants)) for each in detail.runs] == [(1, kept)] * 10
    assert len(detail.model_dump_json()) < 20_000
