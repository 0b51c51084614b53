"""Jobs from a gateway event, through the synthesized machine, to DynamoDB and S3."""

import json
import random
from collections import Counter

import pytest

from promptgauge.accounts.accounts import Accounts
from tests.stack.functions import MOST_PAYLOAD_BYTES
from tests.stack.harness import deployed
from tests.stack.runs import JUDGE, SLOW_AND_SHORT, outputs_of, start, suite_of
from tests.support.deployments import expect
from tests.support.waiting import until

INPUTS = [f"Question {number}" for number in range(12)]
STEPS = {"Prepare", "Generate", "Judge", "Summarise", "MarkFailed", "HandOver"}


def steps(stack, execution):
    return [state for state in stack.states(execution) if state in STEPS]


def noise(chars, seed=0):
    return random.Random(seed).randbytes(chars // 2).hex()


def test_a_judged_run_goes_through_the_machine(stack, owner, fake):
    run = start(owner, suite_of(owner, INPUTS[:3], mustInclude=["question 1"]), judgeModel=JUDGE)

    summary = owner.wait(run)["summary"]
    stack.settle()

    assert (summary["total"], summary["passed"], summary["failed"]) == (3, 1, 2)
    results = owner.items(f"{run}/results")
    assert [(result["output"], result["judgeScore"]) for result in results] == [(text, 0.8) for text in INPUTS[:3]]
    (execution,) = stack.executions()
    assert (execution["name"], execution["status"]) == (f"run-{run.rpartition('/')[2]}-1", "SUCCEEDED")
    assert steps(stack, execution) == ["Prepare", "Generate", "Judge", "Summarise"]
    assert {request["authorization"] for request in fake.requests} == {"Bearer sk-or-fake-key"}


def test_a_run_with_no_judge_skips_that_state(stack, owner):
    owner.wait(start(owner, suite_of(owner, INPUTS[:1])))
    stack.settle()

    assert steps(stack, stack.executions()[0]) == ["Prepare", "Generate", "Summarise"]


def test_javascript_checks_run_in_the_worker(owner):
    checks = [{"type": "javascript", "value": "output.endsWith('1')"}]

    run = owner.wait(start(owner, suite_of(owner, INPUTS[:3], checks=checks)))

    assert (run["summary"]["passed"], run["summary"]["failed"]) == (1, 2)


@pytest.mark.parametrize("options", [SLOW_AND_SHORT])
def test_a_long_run_waits_in_the_machine_and_is_handed_from_execution_to_execution(stack, owner, fake):
    run = start(owner, suite_of(owner, INPUTS), judgeModel=JUDGE)

    ended = owner.wait(run)
    stack.settle()

    assert (ended["status"], ended["summary"]["total"]) == ("completed", 12)
    assert outputs_of(owner, run) == INPUTS
    assert Counter(request["body"]["model"] for request in fake.requests) == {"acme/small": 12, JUDGE: 12}
    *earlier, last = executions = stack.executions()
    assert len(executions) >= 3
    assert [int(each["name"].rpartition("-")[2]) for each in executions] == list(range(1, len(executions) + 1))
    assert {each["status"] for each in executions} == {"SUCCEEDED"}
    assert {tuple(steps(stack, each)[3:]) for each in earlier} == {("HandOver",)}
    assert steps(stack, last)[-1] == "Summarise"
    assert "Wait" in stack.states(earlier[0])


def test_a_sweep_goes_through_the_same_machine(stack, owner, fake):
    def scored(score, feedback):
        return json.dumps({"criteria": [{"name": "tone", "score": score}], "feedback": feedback})

    fake.script(scored(0.4, "Say please."), scored(0.9, "Good."), model=JUDGE)
    request = {"prompt": "Ask for tea.", "model": "acme/small", "judgeModel": JUDGE, "iterations": 4}
    started = expect(owner.http.post("/api/sweeps", json=request | {"criteria": ["tone"]}), 202)

    sweep = owner.wait(f"/api/sweeps/{started['id']}")
    stack.settle()

    assert sweep["status"] == "completed"
    assert len(fake.requests) == 4
    assert "Say please." in json.dumps(fake.requests[2]["body"])
    assert [execution["status"] for execution in stack.executions()] == ["SUCCEEDED"]


def test_outputs_of_a_megabyte_are_stored_paged_and_exported(stack, owner, fake):
    outputs = [noise(1 << 20, seed) for seed in range(7)]
    fake.script(*outputs)
    run = start(owner, suite_of(owner, INPUTS[:7]), maxConcurrency=1)

    owner.wait(run)

    assert outputs_of(owner, run) == outputs
    assert [
        result["output"] for result in stack.client().get(owner.export()["downloadUrl"]).json()["results"]
    ] == outputs
    assert max(invocation.bytes for invocation in stack.functions["api"].invocations) < MOST_PAYLOAD_BYTES / 2


def test_a_suite_larger_than_a_page_of_the_table_is_listed_and_run_whole(owner):
    inputs = [noise(40_000, seed) for seed in range(70)]
    suite = suite_of(owner, inputs)

    run = start(owner, suite, models=["echo"])
    owner.wait(run)

    assert len(owner.items(f"{suite}/cases")) == 70
    assert outputs_of(owner, run) == inputs


@pytest.mark.slow
def test_fifty_thousand_results_are_exported(stack, owner):
    suite = suite_of(owner, [noise(200, seed) for seed in range(500)])
    start(owner, suite, models=["echo"], repeat=100)
    # Not through the API, because moto reads the whole table for each query.
    until(stack.is_idle, 1000)

    export = expect(owner.http.post("/api/account/exports"), 202)
    until(stack.is_idle, 1000)

    download = stack.client().get(owner.get(f"/api/account/exports/{export['id']}")["downloadUrl"])

    assert [result["position"] for result in download.json()["results"]] == list(range(50_000))
    assert "-" in download.headers["ETag"]  # the sign of a multipart upload


def test_deleting_an_account_empties_the_table_and_the_bucket(stack, owner, fake):
    fake.script(noise(1 << 20))
    owner.wait(start(owner, suite_of(owner, INPUTS[:2])))
    owner.export()

    Accounts(stack.backend).delete(owner.account.id)
    stack.settle()

    assert stack.stored() == []


def test_the_secret_overrides_the_functions_own_settings(fake):
    with deployed(fake, env=fake.env) as stack:
        stack.set_secret(json.dumps({"OPENROUTER_API_KEY": " sk-secret\n"}))
        owner = stack.user("owner")
        owner.wait(start(owner, suite_of(owner, INPUTS[:1])))

    assert [request["authorization"] for request in fake.requests] == ["Bearer sk-secret"]


@pytest.mark.parametrize("secret", ["sk-or-bare-key", '["sk-or-bare-key"]'])
def test_a_secret_that_is_not_an_object_is_explained_and_not_quoted(stack, owner, secret, capfd):
    stack.set_secret(secret)

    refused = owner.http.post(f"{suite_of(owner, INPUTS[:1])}/runs", json={"models": ["acme/small"]})

    assert "a JSON object" in refused.json()["detail"]
    assert "sk-or-bare-key" not in refused.text + "".join(capfd.readouterr())


def test_the_web_function_shows_a_run(owner):
    run = owner.run(suite_of(owner, INPUTS[:2]))

    page = owner.http.get(run.replace("/api/evaluations", "/app/evals"))

    assert page.status_code == 200
    assert INPUTS[1] in page.text
