from tests.support.deployments import expect, refusal

TURNS = [{"user": "I am Ada"}, {"user": "Who am I?", "checks": [{"type": "contains", "value": "Ada"}]}]
USER = {"instructions": "Ask for a refund.", "maxTurns": 2, "model": {"id": "acme/user"}}


def test_turns_are_run_charged_exported_and_deleted(deployment, pro):
    deployment.fake.script("Hello", "A stranger")
    suite = pro.suite_with([{"name": "Memory", "turns": TURNS}])

    run = pro.run(suite)

    [result] = pro.items(f"{run}/results")
    assert (result["status"], result["checks"][0]["turn"], pro.remaining()) == ("failed", 2, 8)
    exported = expect(deployment.client().get(pro.export()["downloadUrl"]), 200)
    assert [turn["output"] for turn in exported["results"][0]["turns"]] == ["Hello", "A stranger"]
    assert [turn["user"] for turn in exported["cases"][0]["turns"]] == ["I am Ada", "Who am I?"]
    pro.http.delete(f"{suite}/cases/{result['caseId']}")
    deployment.settle()
    assert "Ada" not in deployment.client().get(pro.export()["downloadUrl"]).text


def test_a_simulated_users_calls_count_towards_the_plans_limit(deployment, pro):
    deployment.fake.script("Refund me", "Thanks", model="acme/user")
    suite = pro.suite_with([{"name": "Refund", "simulatedUser": USER}])

    assert refusal(pro.start_run(suite, repeat=3))[1].startswith("A run can make at most 10 model calls")
    [result] = pro.items(f"{pro.run(suite)}/results")

    assert ([turn["user"] for turn in result["turns"]], pro.remaining()) == (["Refund me", "Thanks"], 6)


def test_a_resume_is_charged_only_for_the_turns_that_are_left(deployment, pro):
    deployment.fake.script("Hello", {"status": 400, "body": {"error": {"message": "No."}}}, "Ada")
    run = pro.run(pro.suite_with([{"name": "Memory", "turns": TURNS}]))

    pro.wait(pro.started(pro.http.post(f"{run}/resume", json={})))

    assert (pro.items(f"{run}/results")[0]["status"], pro.remaining(), deployment.fake.stats.requests) == (
        "passed",
        7,
        3,
    )


def test_a_conversation_cannot_bring_local_code(owner):
    suite = owner.suite_with()
    python = {"turns": [{"user": "Hi", "checks": [{"type": "python", "value": "True"}]}]}
    program = {"simulatedUser": USER | {"model": {"id": "exec:true"}}}

    replies = [owner.http.post(f"{suite}/cases", json={"name": "Case", **fields}) for fields in (python, program)]

    assert [(reply.status_code, "your own machine" in reply.text) for reply in replies] == [(400, True)] * 2
