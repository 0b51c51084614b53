import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.deployments import expect, refusal
from tests.support.waiting import until

TOO_MANY = (429, "Too many AI requests; try again in a minute")


def verdict(score):
    return json.dumps({"score": score, "reason": "Because."})


def test_a_pro_run_is_judged_one_call_at_a_time_with_the_plans_settings(deployment, pro):
    deployment.fake.script(verdict(80), model="acme/judge")

    run = pro.run(pro.suite_with(2, mustInclude=["1"]), models=["acme/small", "acme/small"], judgeModel="acme/judge")

    assert [(r["status"], r["judgeScore"]) for r in pro.items(f"{run}/results")] == [("failed", 0.8), ("passed", 0.8)]
    sent = [(r["body"]["temperature"], r["body"]["max_tokens"]) for r in deployment.fake.requests]
    assert sent == [(0.7, 2000)] * 2 + [(0, 2000)] * 2
    assert (deployment.fake.stats.max_in_flight, pro.remaining()) == (1, 6)


def test_each_refusal_has_its_title_and_uses_nothing(deployment, pro):
    free, six = deployment.user("free"), pro.suite_with(6)

    assert refusal(free.start_run(free.suite_with(1))) == (403, "Multi-model evaluations require a paid plan")
    assert refusal(pro.start_run(pro.suite_with())) == (400, "Add at least one test case")
    assert refusal(pro.start_run(six, models=["a/a", "a/b"])) == (
        400,
        "A run can make at most 10 output and 10 judge requests",
    )
    assert refusal(pro.start_run(six, judgeModel="a/j")) == (
        400,
        "A run can make at most 10 model calls, including judge calls",
    )
    for models in (["small"], [], ["a/a", "a/b", "a/c", "a/d"], ["exec:true"]):
        assert refusal(pro.start_run(six, models=models)) == (400, "Invalid request")
    assert (pro.remaining(), pro.get(six)["runCount"], deployment.fake.stats.requests) == (10, 0, 0)


def test_fifty_racing_runs_get_exactly_the_minutes_ten_permits(deployment, pro):
    suite = pro.suite_with(1)

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda _: pro.start_run(suite), range(50)))
    deployment.settle()

    assert [refusal(reply) for reply in replies if reply.is_error] == [TOO_MANY] * 40
    assert all(0 < int(reply.headers["retry-after"]) <= 60 for reply in replies if reply.is_error)
    assert (deployment.fake.stats.requests, pro.get(suite)["runCount"]) == (10, 10)
    deployment.clock.advance(60)
    newest = pro.run(suite)
    assert [run["id"] for run in pro.get(suite)["runs"]] == [run["id"] for run in pro.items(f"{suite}/runs")][:10]
    assert newest.endswith(pro.get(suite)["runs"][0]["id"])


def test_requests_with_one_idempotency_key_start_one_run(deployment, pro):
    suite = pro.suite_with(1)

    with ThreadPoolExecutor(6) as pool:
        runs = set(pool.map(lambda _: pro.started(pro.start_run(suite, key="job, 1")), range(6)))
    deployment.settle()

    assert (len(runs), deployment.fake.stats.requests, pro.remaining()) == (1, 1, 9)
    assert refusal(pro.start_run(suite, key="job, 1", models=["acme/other"])) == (409, "Conflict")
    assert pro.started(pro.start_run(suite, key="job, 2")) not in runs


def test_a_cancelled_run_keeps_its_results_and_resumes_without_paying_twice(deployment, owner):
    deployment.fake.options.latency_ms = 100
    run = owner.started(owner.start_run(owner.suite_with(100), maxConcurrency=1))
    until(lambda: owner.get(f"{run}/results")["items"])

    expect(owner.http.post(f"{run}/cancel"), 202)
    assert owner.wait(run)["status"] == "cancelled"
    assert 0 < len(owner.items(f"{run}/results")) < 100
    deployment.fake.options.latency_ms = 0
    expect(owner.http.post(f"{run}/resume"), 202)

    assert owner.wait(run)["status"] == "completed"
    assert [result["output"] for result in owner.items(f"{run}/results")] == [f"question {n}" for n in range(100)]
    assert deployment.fake.stats.repeated_ok == 0


def test_a_cost_cap_is_frozen_with_the_run_and_refused_for_a_model_of_unknown_price(deployment, owner):
    suite = owner.suite_with(2)

    refused = owner.start_run(suite, maxCostUsd=1)
    run = owner.run(suite, models=["echo"], maxCostUsd=0.5)

    assert "price of acme/small is unknown" in refused.json()["detail"]
    assert (owner.get(f"{run}/spec")["maxCostUsd"], deployment.fake.stats.requests) == (0.5, 0)


def test_a_regrade_uses_todays_checks_without_a_call_and_can_be_compared(deployment, pro):
    suite = pro.suite_with(6, mustInclude=["question"])
    before = pro.run(suite)
    for case in pro.items(f"{suite}/cases"):
        pro.http.patch(f"{suite}/cases/{case['id']}", json={"mustInclude": ["answer"]})

    after = pro.started(pro.http.post(f"{before}/regrade"))

    assert (pro.wait(after)["summary"]["failed"], deployment.fake.stats.requests) == (6, 6)
    comparison = pro.get(f"{after}/compare", baseline=before.rpartition("/")[2])
    assert (comparison["verdict"], comparison["comparisons"][0]["pValue"]) == ("worse", 0.03125)


def test_variants_of_one_run_are_compared_with_the_first(deployment, owner):
    deployment.fake.script("no", model="acme/bad")
    run = owner.run(owner.suite_with(6, mustInclude=["question"]), models=["acme/bad", "acme/good"])

    assert owner.get(f"{run}/compare")["verdict"] == "better"


def test_a_judge_is_measured_against_the_marks(deployment, pro):
    deployment.fake.script(verdict(90), verdict(80), verdict(10), model="acme/judge")
    run = pro.run(pro.suite_with(3), judgeModel="acme/judge")
    assert refusal(pro.http.get(f"{run}/calibration")) == (400, "Invalid request")

    for position, passed in enumerate([True, False, False]):
        expect(pro.http.put(f"{run}/results/{position}/mark", json={"passed": passed}), 204)

    found = pro.get(f"{run}/calibration")
    assert found["confusion"] == {"truePass": 1, "falseFail": 0, "falsePass": 1, "trueFail": 1}
    assert [row["id"] for row in found["disagreements"]] == ["1"]
    expect(pro.http.delete(f"{run}/results/1/mark"), 204)
    assert pro.get(f"{run}/calibration")["agreement"] == 1
    assert pro.http.put(f"{run}/results/3/mark", json={"passed": True}).status_code == 404


def test_large_outputs_arrive_whole_and_no_reply_nears_six_megabytes(deployment, pro):
    quotes, controls = '"' * 1_000_000, "\x01" * 1_000_000
    deployment.fake.script(quotes, controls)
    run = pro.run(pro.suite_with(2))
    sizes = []
    pro.http.event_hooks["response"] = [lambda reply: sizes.append(len(reply.read()))]

    first = pro.get(f"{run}/results")
    second = pro.get(f"{run}/results", cursor=first["nextCursor"])
    parts = [pro.get(f"{run}/results/1/json")]
    while cursor := parts[-1]["nextCursor"]:
        parts.append(pro.get(f"{run}/results/1/json", cursor=cursor))

    assert (first["items"][0]["output"] == quotes, first["clipped"], second["clipped"]) == (True, [], [1])
    assert json.loads("".join(part["text"] for part in parts))["output"] == controls
    assert max(sizes) < 3_300_000


def test_enhancements_draw_on_the_same_allowance_once_for_each_key(deployment, pro):
    pro.run(pro.suite_with(8))
    deployment.fake.script("A better prompt", {"status": 500, "body": {"error": "Overloaded"}}, model="openrouter/free")

    def enhance(key):
        return pro.http.post("/api/enhancements", json={"prompt": "Be good"}, headers={"Idempotency-Key": key})

    assert enhance("a").json() == enhance("a").json() == {"prompt": "A better prompt"}
    assert refusal(enhance("b")) == (502, "The model call failed")
    assert refusal(enhance("b")) == TOO_MANY
