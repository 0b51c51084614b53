import pytest

JUDGED = [{"type": "llm-rubric", "value": "Kind", "rubricPrompt": "{{output}} {{contexts}}"}]


@pytest.mark.parametrize(
    ("template", "case", "cause"),
    [
        ("Answer: {input}", {}, "write {{input}}, not {input}"),
        ("{{item.qestion}}", {"variables": {"item": {"question": "Why?"}}}, "The cases have: item.question."),
        ("{{input}}", {"checks": JUDGED}, "A rubricPrompt uses {{contexts}}, which no case defines."),
    ],
)
def test_a_template_that_cannot_work_is_refused_before_any_call(deployment, owner, template, case, cause):
    refused = owner.start_run(owner.suite_with(2, template, **case))

    assert (refused.status_code, deployment.fake.requests) == (400, [])
    assert cause in refused.json()["detail"]


def test_a_run_says_when_every_case_sends_the_same_text(owner):
    run = owner.run(owner.suite_with(2, "Answer."))

    assert owner.get(run)["notes"] == [
        "Every case sends the same text, because the prompt uses none of their variables."
    ]


@pytest.mark.parametrize(
    "check", [{"value": "{{env.HOME}}", "usesEnv": ["value"]}, {"binding": "a"}, {"config": {"apiKey": "hunter2"}}]
)
def test_a_stored_check_can_hold_no_secret_and_read_no_environment(owner, check):
    case = {"name": "a", "input": "a", "checks": [{"type": "contains", "value": "a"} | check]}

    refused = owner.http.post(f"{owner.suite_with()}/cases", json=case)

    assert refused.status_code == 400
    assert "Only a run on your own machine" in refused.json()["detail"]
