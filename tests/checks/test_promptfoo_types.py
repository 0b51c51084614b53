from pathlib import Path

import pytest

from promptgauge.checks.catalogue import CHECK_TYPES
from promptgauge.checks.promptfoo_types import PROMPTFOO_TYPES, SYNONYMS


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


def test_max_score_passes_the_best_variant_and_pays_for_each_verdict_once(cli, fake):
    fake.script('{"pass": true, "score": 0.5}', model="acme/judge")
    fake.script('{"pass": true, "score": 1}', model="acme/judge", contains="polite")
    checks = [
        {"type": "max-score", "value": {"weights": {"llm-rubric": 3}}},
        {"type": "contains", "value": "fact", "weight": 0},
        {"type": "llm-rubric", "value": "is kind"},
    ]
    tests = [{"vars": {"text": "a"}, "assert": checks}]
    _, run = cli.evaluate(tests, prompts=["fact {{text}}", "polite {{text}}", "{{text}}"], judge="acme/judge")
    assert [result["status"] for result in run["results"]] == ["failed", "passed", "failed"]
    assert run["results"][0]["checks"][0]["reason"] == "Its other checks score 0.625; the best is 0.750."
    assert len(fake.requests) == 3


def test_max_score_needs_no_judge_but_needs_rivals_and_another_check(cli):
    checks = [{"type": "contains", "value": "x", "weight": 0}, {"type": "max-score", "value": {"threshold": 0.5}}]
    tests = [{"vars": {"text": text}, "assert": checks} for text in "ax"]
    _, run = cli.evaluate(tests, prompts=["{{text}}", "{{text}}!"])
    assert [result["status"] for result in run["results"]] == ["failed", "failed", "passed", "passed"]
    cli.suite(tests)
    assert "two or more" in cli("validate").output
    cli.suite([{"vars": {"text": "a"}, "assert": checks[1:]}], prompts=["{{text}}", "{{text}}!"])
    assert "another check" in cli("validate").output


def test_every_type_of_promptfoos_works_or_is_in_the_migration_table():
    page = (Path(__file__).parents[2] / "docs/migrating.md").read_text(encoding="utf-8")
    table = page.partition("### Checks that are not here")[2].partition("\n#")[0]
    listed = {name for row in table.splitlines() if row.startswith("|") for name in row.split("|")[1].split("`")}
    assert listed & PROMPTFOO_TYPES == PROMPTFOO_TYPES - {*CHECK_TYPES, *SYNONYMS}
