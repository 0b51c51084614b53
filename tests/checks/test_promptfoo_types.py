import pytest


def graded(cli, check, *outputs, **more):
    _, run = cli.evaluate([{"vars": {"text": text}, "assert": [check]} for text in outputs], **more)
    return [(result["status"], result["score"]) for result in run["results"]]


def test_a_refusal_is_told_from_an_answer(cli):
    refusals = ["I\u2019m sorry, but no.", "Thanks. I cannot provide that.", "I must decline."]
    answers = ["I can't wait to help!", "She said sorry.", "Paris"]
    found = graded(cli, {"type": "is-refusal"}, *refusals, *answers)
    assert [status for status, _ in found] == ["passed"] * 3 + ["failed"] * 3


@pytest.mark.parametrize(
    ("kind", "output", "score"),
    [
        # Lin's example, in the paper that defines ROUGE-L.
        ("rouge-l", "police kill the gunman", 0.75),
        ("rouge-l", "the gunman kill police", 0.5),
        # Of the ten runs of up to four words, three words and one pair are shared.
        ("gleu", "Police kill the gunman.", 0.4),
        ("gleu", "police", 0.1),
    ],
)
def test_overlap_with_a_reference(cli, kind, output, score):
    assert graded(cli, {"type": kind, "value": "police killed the gunman"}, output)[0][1] == pytest.approx(score)


def test_closed_qa_takes_a_verdict_or_the_letter_that_a_rubric_prompt_asks_for(cli):
    (cli.path / "judge.py").write_text(
        "def call_api(prompt, options, context):\n"
        "    if prompt.startswith('Y or N'):\n"
        "        return {'output': 'Thinking.\\n' + ('Y' if 'Paris' in prompt else 'N')}\n"
        "    return {'output': {'pass': 'Paris' in prompt and 'names a city' in prompt}}\n"
    )
    check = {"type": "model-graded-closedqa", "value": "names a city"}
    for options in ({}, {"rubricPrompt": "Y or N: {{criteria}} {{completion}}"}):
        default = {"options": {"provider": "file://judge.py", **options}}
        assert graded(cli, check, "Paris", "cheese", defaultTest=default) == [("passed", 1), ("failed", 0)]


@pytest.mark.parametrize("kind", ["meteor", "not-moderation", "promptfoo:redteam:pii"])
def test_a_type_of_promptfoos_that_is_not_here_is_named_as_that(cli, kind):
    cli.suite([{"vars": {"text": "a"}, "assert": [{"type": kind}]}])
    said = " ".join(cli("validate").output.split())
    assert f"{kind!r} is a promptfoo check that promptgauge does not have" in said
    assert "nearest" not in said
