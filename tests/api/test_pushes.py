import json

import pytest

from promptgauge.model.clock import new_id
from tests.support.deployments import expect, refusal
from tests.support.waiting import until

SPEC = {"variants": [{"name": "app", "prompt": {"template": "{{input}}"}, "model": {"id": "exec:./app"}}]}


def result(number, **fields):
    known = {"caseId": f"c{number}", "caseName": "a", "variant": "app", "model": "exec:./app"}
    return known | {"status": "passed", "score": 1, "output": "é"} | fields


def run_of(cases, **fields):
    times = dict.fromkeys(("createdAt", "finishedAt"), "2026-01-01T00:00:00Z")
    return {"id": new_id(), "suiteId": "x", "status": "completed", "progress": {"generated": cases}} | times | fields


def open_suite(user):
    suite = expect(user.http.post("/api/remote-evaluations", json={"source": "git:host/app:a.yaml", "name": "A"}), 200)
    return f"/api/evaluations/{suite['id']}"


def push(user, run, cases, results, lost=None):
    """In three parts, cut in the middle of lines."""
    suite, lines = open_suite(user), [SPEC, *({"id": f"c{n}", "name": "a"} for n in range(cases)), *results]
    text, upload = "\n".join(map(json.dumps, lines)), f"{suite}/uploads/{new_id()}"
    for number in {0, 1, 2} - {lost}:
        part = text[len(text) * number // 3 : len(text) * (number + 1) // 3]
        expect(user.http.put(f"{upload}/parts/{number}", json={"text": part}), 204)
    started = expect(user.http.post(f"{upload}/pushes", json={"run": run, "cases": cases, "parts": 3}), 202)
    return until(lambda: (now := user.get(f"{suite}/pushes/{started['id']}"))["status"] != "pending" and now)


def test_a_push_is_its_keys_whatever_it_says_and_is_stored_once(deployment, owner):
    editor, results = deployment.member(owner, "editor"), [result(0), result(1, status="failed", output="x" * 500_000)]
    run = run_of(2, author="someone@else", git={"commit": "a" * 40, "branch": "feature/x"})

    assert push(editor, run, 2, results) == push(editor, run, 2, results)

    suite = open_suite(owner)
    (stored,) = owner.get(f"{suite}/runs", branch="feature/x")["items"]
    assert (stored["id"], stored["author"], stored["summary"]["failed"]) == (run["id"], editor.member.email, 1)
    assert [each["output"] for each in owner.items(f"{suite}/runs/{run['id']}/results")] == ["é", "x" * 500_000]
    assert (owner.get(suite)["runCount"], owner.get(f"{suite}/baseline", branch="feature/x")) == (1, stored)
    assert owner.get(f"{suite}/runs", branch="feature")["items"] == []


@pytest.mark.parametrize(
    ("results", "lost", "why"),
    [
        ([result(0), result(1)], 2, "Part 2"),
        ([result(0)], None, "only 1"),
        ([result(0), result(7)], None, "Result 2 is of a case"),
        ([result(1), result(0)], None, "out of order"),
        ([result(0), result(1, score="high")], None, "Result 2: score"),
    ],
)
def test_a_broken_push_leaves_no_part_of_a_run_and_can_be_sent_again(deployment, owner, results, lost, why):
    run = run_of(2)

    assert why in push(owner, run, 2, results, lost)["error"]
    deployment.settle()

    assert (
        owner.items(f"{open_suite(owner)}/runs"),
        [key for key in deployment.stored() if f"runs/{run['id']}" in key],
    ) == ([], [])
    assert push(owner, run, 2, [result(0), result(1)])["status"] == "completed"


def test_the_plans_limit_on_cases_applies(pro):
    request = {"run": run_of(21), "cases": 21, "parts": 1}

    reply = pro.http.post(f"{open_suite(pro)}/uploads/u/pushes", json=request)

    assert refusal(reply) == (400, "Each suite can have up to 20 cases")
    assert push(pro, run_of(21), 20, [{"id": "c20", "name": "a"}, *map(result, range(21))])["status"] == "failed"


def test_members_and_pushed_runs_are_exported_and_go_with_the_account(deployment):
    admin = deployment.user("team")
    editor = deployment.member(admin, "editor")
    push(editor, run_of(1, label="Pushed", git={"commit": "a" * 40, "branch": "main"}), 1, [result(0)])
    key_ids = [key["id"] for key in editor.items("/api/account/keys")]
    expect(admin.http.post("/api/account/reserved-branches", json={"branch": "main", "keyIds": key_ids}), 200)
    expect(editor.http.put(f"{open_suite(editor)}/uploads/abandoned/parts/0", json={"text": "{"}), 204)

    export = deployment.client().get(admin.export()["downloadUrl"]).json()
    assert refusal(admin.http.delete("/api/account", params={"confirm": "yes"}))[0] == 400
    expect(admin.http.delete("/api/account", params={"confirm": admin.account.email}), 204)
    deployment.settle()

    assert [(each["email"], each["role"]) for each in export["members"]] == [
        (admin.account.email, "admin"),
        (editor.member.email, "editor"),
    ]
    assert (export["runs"][0]["label"], len(export["results"]), len(export["reservedBranches"])) == ("Pushed", 1, 1)
    assert (editor.http.get("/api/account").status_code, deployment.stored()) == (401, [])


def test_a_suite_on_a_reserved_branch_keeps_its_former_name_and_only_an_admin_deletes_it(deployment, owner):
    def named(**fields):
        return expect(owner.http.post("/api/remote-evaluations", json={"name": "A", **fields}), 200)["id"]

    old, editor = named(source="App/a.yaml"), deployment.member(owner, "editor")
    assert named(source="git:host/app:a.yaml", formerSource="mine/a.yaml") == named(source="App/a.yaml") == old
    push(owner, run_of(1, git={"commit": "a" * 40, "branch": "main"}), 1, [result(0)])
    key_ids = [key["id"] for key in owner.items("/api/account/keys")]
    expect(owner.http.post("/api/account/reserved-branches", json={"branch": "main", "keyIds": key_ids}), 200)

    assert [user.http.delete(f"/api/evaluations/{old}").status_code for user in (editor, owner)] == [403, 204]
