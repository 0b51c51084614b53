from concurrent.futures import ThreadPoolExecutor

import pytest

from promptgauge import Client, PromptgaugeError
from tests.support.deployments import expect, refusal
from tests.support.waiting import until


def two_runs(deployment, user, cases):
    """The second model's outputs differ from the first's, and the judge prefers them."""
    fake, suite = deployment.fake, user.suite_with(cases)
    fake.script("Gladly.", model="acme/large")
    for side in "AB":
        reply = f'{{"winner": "{side}", "reason": "Kinder"}}'
        fake.script(reply, model="acme/judge", contains=f"<output_{side.lower()}>\nGladly")
    old = user.run(suite)
    deployment.clock.advance(60)
    new = user.run(suite, models=["acme/large"])
    deployment.clock.advance(60)
    return suite, new, {"baseline": old.rpartition("/")[2], "judgeModel": "acme/judge", "rubric": "Is kind"}


def judged(user, run, request):
    return user.wait(f"{run}/judgings/{expect(user.http.post(f'{run}/judgings', json=request), 202)['id']}")


def test_a_judging_draws_on_the_allowance_once_however_often_it_is_asked_for(deployment, pro):
    _, run, request = two_runs(deployment, pro, 4)
    unjudged = pro.http.get(f"{run}/compare", params={"metric": "preference", "baseline": request["baseline"]})

    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: pro.http.post(f"{run}/judgings", json=request), range(3)))
    # One that arrives between another's taking the allowance and storing its job is told to try again.
    started = [expect(reply, 202) for reply in replies if reply.status_code != 429]
    judgings = [pro.wait(f"{run}/judgings/{one['id']}") for one in started]
    again = judged(pro, run, request)

    assert refusal(unjudged)[0] == 400
    assert {(one["id"], one["status"], one["done"]) for one in judgings} == {(again["id"], "completed", 4)}
    assert (deployment.fake.stats.requests, pro.remaining()) == (16, 2)
    assert pro.get(f"{run}/compare", metric="preference", baseline=request["baseline"])["winRate"] == 1


def test_a_judging_is_held_to_the_plan_and_the_account(deployment, pro):
    _, run, request = two_runs(deployment, pro, 6)

    too_large = pro.http.post(f"{run}/judgings", json=request)
    local_judge = pro.http.post(f"{run}/judgings", json=request | {"judgeModel": "exec:true"})
    strangers = [deployment.user(plan).http.post(f"{run}/judgings", json=request) for plan in ("free", "owner")]

    assert refusal(too_large) == (400, "A run can make at most 10 model calls, including judge calls")
    assert [refusal(one)[0] for one in (local_judge, *strangers)] == [400, 403, 404]
    assert (deployment.fake.stats.requests, pro.remaining()) == (12, 10)


def test_asking_again_retries_only_the_errors(deployment, owner):
    _, run, request = two_runs(deployment, owner, 7)
    deployment.fake.script("Hmm.", '{"winner": "B"}', '{"winner": "A"}', model="acme/judge", contains="question 2")

    first, second = (judged(owner, run, request)["comparison"] for _ in range(2))

    assert (first["gaps"], first["comparisons"][0]["cases"]) == (["errors"], 6)
    assert (second["complete"], second["verdict"], deployment.fake.stats.requests) == (True, "better", 14 + 15)


def test_a_cancelled_judging_gives_no_whole_verdict_and_can_be_finished(deployment, owner):
    _, run, request = two_runs(deployment, owner, 20)
    deployment.fake.options.latency_ms = 700
    path = f"{run}/judgings/{expect(owner.http.post(f'{run}/judgings', json=request), 202)['id']}"

    expect(owner.http.post(f"{path}/cancel"), 202)
    stopped = owner.wait(path)
    deployment.fake.options.latency_ms = 0

    assert stopped["status"] == "cancelled"
    assert not (stopped["comparison"] or {}).get("complete")
    assert judged(owner, run, request)["comparison"]["comparisons"][0]["cases"] == 20


def test_preferences_are_exported_and_go_with_their_case_and_suite(deployment, owner):
    suite, run, request = two_runs(deployment, owner, 3)
    judging = judged(owner, run, request)

    def kept():
        return [key for key in deployment.stored() if "preference/" in key]

    exported = expect(deployment.client().get(owner.export()["downloadUrl"]), 200)
    expect(owner.http.delete(f"{suite}/cases/{exported['preferences'][0]['caseId']}"), 204)
    left = owner.get(f"{run}/judgings/{judging['id']}")["comparison"]["comparisons"][0]["cases"]
    until(lambda: len(kept()) == 2)
    expect(owner.http.delete(suite), 204)
    deployment.settle()

    assert (len(exported["judgings"]), len(exported["preferences"]), left, kept()) == (1, 3, 2, [])


def test_the_client_compares_by_preference_and_by_a_metric(deployment, owner):
    _, run, request = two_runs(deployment, owner, 6)
    client = Client(str(owner.http.base_url), owner.key, transport=owner.http._transport)
    old, new = (client.run(id_).run for id_ in (request["baseline"], run.rpartition("/")[2]))

    assert client.compare(old, new, metric="preference", judge="acme/judge").verdict == "better"
    assert client.compare(old, new, metric="latency").lower_is_better
    with pytest.raises(PromptgaugeError, match="higher is always better"):
        client.compare(old, new, lower_is_better=True)
