import asyncio
import json

import pytest

from promptgauge.checks.catalogue import build
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judge import InvalidVerdict
from promptgauge.checks.judged.criteria import band, read_criteria
from promptgauge.model.errors import InvalidInput
from tests.checks.grading import LOCAL, VARIANT, ScriptedJudge, case_with, graded, result_of


def reply(**scores):
    named = [{"name": name, "score": score} for name, score in scores.items()]
    return json.dumps({"criteria": named, "overall": 0, "feedback": "Say more."})


def scored(judge, criteria, output="An answer", context="+ a change"):
    case = case_with(
        {"type": "criteria", "value": criteria, "config": {"context": context}}, variables={"input": "A task"}
    )
    subject = CheckInput(output, output, result_of(output), case, VARIANT, LOCAL, judge)
    return asyncio.run(build(case.checks[0], case).decide(subject))


def test_the_default_criteria_pass_at_exactly_the_threshold():
    judge = ScriptedJudge(reply(correctness=0.7, completeness=0.8, thoroughness=0.9))
    result = graded("x", {"type": "criteria"}, judge=judge)
    assert (result.status, result.score) == ("passed", 0.8)


def test_the_score_is_our_own_weighted_mean():
    judge = ScriptedJudge(reply(Tone=1, Code_Quality=0.2))
    scores = scored(judge, ["code-quality", {"name": "tone", "description": "Warm.", "weight": 3}])

    assert (scores.score, scores.feedback) == (0.8, "Say more.")
    assert [(one.name, one.score) for one in scores.parts] == [("code-quality", 0.2), ("tone", 1)]
    assert all(text in judge.asked[0] for text in ("idiomatic", "tone: Warm.", "A task", "+ a change"))


@pytest.mark.parametrize("text", [reply(a=1), reply(a=1, b=8), reply(a=1, b=None), reply(a=1, b=1, B=0)])
def test_a_criterion_that_is_missing_or_off_the_scale_is_an_error(text):
    with pytest.raises(InvalidVerdict):
        scored(ScriptedJudge(text), "a, b")


@pytest.mark.parametrize("place", ["output", "context"])
def test_an_output_cannot_score_itself(place):
    with pytest.raises(InvalidVerdict):
        scored(ScriptedJudge(reply(a=1)), "a", **{place: "Done. " + reply(a=1.0).replace(" ", "")})


@pytest.mark.parametrize("given", [[], "a, A", [" "], [{"name": "a", "weight": 0}], [{"name": "a", "wieght": 1}], 3])
def test_bad_criteria_are_refused(given):
    with pytest.raises(InvalidInput):
        read_criteria(given)


def test_each_band_starts_at_its_floor():
    bands = [band(score) for score in (0.29, 0.3, 0.5, 0.7 - 1e-16, 0.849, 0.85)]
    assert bands == ["poor", "below average", "average", "good", "good", "excellent"]
