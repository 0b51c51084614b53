import pytest

from tests.support.deployments import refusal


@pytest.fixture
def questions(owner, fake):
    fake.script("wrong", model="acme/bad")
    # More cases than a request freezes itself.
    return owner.suite_with(52, mustInclude=["question"])


def test_a_run_stops_early_and_a_resume_runs_the_rest(owner, fake, questions):
    run = owner.run(questions, models=["acme/small", "acme/bad"], stopEarly=True, seed=1, sample=14)

    stopped = owner.get(run)
    assert (stopped["stoppedEarly"]["cases"], stopped["stoppedEarly"]["of"], len(fake.requests)) == (12, 14, 24)
    later, stored = owner.get(f"{run}/compare"), stopped["summary"]["comparison"]
    assert (later["verdict"], later["comparisons"][0]["pValue"]) == ("worse", stored["comparisons"][0]["pValue"])
    assert "stopped early" in owner.start_run(questions, stopEarly=True, baseline=stopped["id"]).text

    whole = owner.wait(owner.started(owner.http.post(f"{run}/resume")))
    assert (whole["stoppedEarly"], whole["summary"]["total"], len(fake.requests)) == (None, 28, 28)
    assert whole["partial"]["description"] == "a random 14 of 52 cases (seed 1)"


def test_against_a_stored_baseline_only_the_candidate_is_called(owner, fake, questions):
    baseline = owner.get(owner.run(questions, models=["echo"]))["id"]
    run = owner.run(questions, models=["acme/bad"], stopEarly=True, baseline=baseline, maxDrop=0.02)
    assert (owner.get(f"{run}/compare", baseline=baseline)["verdict"], len(fake.requests)) == ("worse", 12)


def test_a_pick_names_its_winner(owner, fake, questions):
    pick = owner.get(owner.run(questions, models=["acme/bad", "acme/small"], pick=True))["pick"]
    assert (pick["winner"], pick["calls"], pick["fullCalls"]) == ("acme/small", len(fake.requests), 104)
    assert pick["calls"] == 16


def test_a_rule_that_cannot_be_kept_or_a_run_past_the_plan_is_refused(deployment, owner, fake, questions):
    for request in ({"minPassRate": 0.5}, {"stopEarly": True, "metric": "cost"}, {"stopEarly": True, "baseline": "x"}):
        assert owner.start_run(questions, **request).status_code == 400
    pro = deployment.user("pro")
    small = pro.suite_with(12, mustInclude=["question"])
    assert "at most 10" in str(refusal(pro.start_run(small, stopEarly=True)))
    assert fake.requests == []
    pro.run(small, sample=5)
    assert len(fake.requests) == 5


def test_a_stopped_run_can_be_regraded_and_lose_a_case(deployment, owner, questions):
    run = owner.run(questions, models=["acme/small", "acme/bad"], stopEarly=True)

    regrade = owner.wait(owner.started(owner.http.post(f"{run}/regrade")))
    assert (regrade["summary"]["comparison"], regrade["stoppedEarly"]["cases"]) == (
        owner.get(run)["summary"]["comparison"],
        12,
    )

    last = owner.items(f"{run}/results")[-1]["caseId"]
    assert owner.http.delete(f"{questions}/cases/{last}").is_success
    deployment.settle()
    assert owner.get(run)["summary"]["total"] == len(owner.items(f"{run}/results")) == 22
