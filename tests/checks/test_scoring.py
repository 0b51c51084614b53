import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.checks.scoring import grade, is_unfinished, reopen
from promptgauge.model.errors import CallFailed, InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from tests.checks.grading import LOCAL, VARIANT, ScriptedJudge, case_with, graded, result_of

CALLS = [{"type": "function", "function": {"name": "get_weather", "arguments": "{}"}}]
RUBRIC = {"type": "llm-rubric", "value": "Polite"}


@pytest.mark.parametrize(
    ("expected", "output", "coverage"),
    [
        ("It is 3.5 km, it is", "IT was 3.5.", 0.5),
        ("3.5", "3 or 5", 0),
        ("Straße café", "STRASSE cafe\u0301", 1),
        ("नमस्ते दुनिया", "नमस्ते", 0.5),
        ("北京首都", "在北京", 0.5),
        ("?!", "x", None),
    ],
)
def test_term_coverage_counts_distinct_words_in_any_script(expected, output, coverage):
    result = graded(output, expected=expected)
    assert (result.term_coverage, result.status, result.score) == (coverage, "ungraded", None)


def test_each_term_and_bound_is_one_check():
    result = graded("Hello", must_include=["HELL", "x"], must_not_include=["LO"], min_chars=0, max_chars=5)
    assert [check.passed for check in result.checks] == [True, False, False, True, True]
    assert (result.status, result.assertion_score) == ("failed", 0.6)


@pytest.mark.parametrize(
    ("output", "check", "status", "score"),
    [
        (" PARIS\n", {"type": "exact"}, "passed", 1),
        ("Paris.", {"type": "exact"}, "failed", 0),
        ("b", {"type": "exact", "value": ["a", "B"]}, "passed", 1),
        ("Red", {"type": "keywords", "value": "red, blue"}, "failed", 0.5),
        ("Red", {"type": "keywords", "value": ["red", "blue"], "threshold": 0.5}, "passed", 0.5),
        ("今天天气不好", {"type": "rouge-n", "value": "今天天气很好"}, "passed", 5 / 6),
        ("今天天气很差", {"type": "bleu", "value": "今天天气很好"}, "passed", (1 / 3) ** 0.25),
        ("NaN", {"type": "is-json"}, "failed", 0),
        ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', {"type": "is-xml"}, "failed", 0),
        ("1 < 2, <b> <a x='>'>t</a>", {"type": "contains-xml"}, "passed", 1),
        ("x", {"type": "latency", "threshold": 40}, "passed", 1),
        ("x", {"type": "not-cost", "threshold": 1}, "error", None),
        ("x", {"type": "not-javascript", "value": "while (true) {}"}, "error", None),
        ("x", {"type": "javascript", "value": "process.env.X === 1"}, "error", None),
        ("x", {"type": "javascript", "value": "context.prompt === 'Q: why'"}, "passed", 1),
        ("x", {"type": "python", "value": "context['vars']['input'] == 'why'"}, "passed", 1),
    ],
)
def test_a_check_gives_its_verdict(output, check, status, score):
    result = graded(output, check, expected="Paris", variables={"input": "why"}, reply={"latency_ms": 40})
    assert (result.status, result.score) == (status, pytest.approx(score))


@given(st.text("ab \"'{[:", max_size=9), st.dictionaries(st.text(), st.text() | st.lists(st.integers())))
def test_json_is_found_after_any_prose(prose, value):
    assert graded(f"{prose}\n{json.dumps(value)} ok", {"type": "contains-json"}).status == "passed"


def test_transforms_apply_in_the_order_model_case_check():
    variant = VARIANT.model_copy(update={"model": Model(id="echo", transform="output + 'm'")})
    check = {"type": "equals", "value": "-mck", "transform": "output + 'k'"}
    result = graded("-", check, RUBRIC, variant=variant, transform="output + 'c'", judge=ScriptedJudge('{"pass":true}'))
    assert (result.status, result.output, result.raw_output) == ("passed", "-mc", "-")


def test_python_waits_until_the_output_is_stored(tmp_path):
    (tmp_path / "t.py").write_text("def get_transform(output, context): return {'n': len(output)}")
    case = case_with({"type": "javascript", "value": "output.n === 3"}, transform=f"file://{tmp_path / 't.py'}")
    result = result_of("abc")

    assert (result.status, result.output, is_unfinished(result, None)) == ("pending", "abc", True)

    asyncio.run(grade(result, case, VARIANT, LOCAL, ScriptedJudge(), None))
    assert (result.status, result.output, result.raw_output) == ("passed", '{"n":3}', "abc")


def test_an_output_that_the_cases_transform_cannot_handle_has_failed():
    result = graded("oops", {"type": "not-contains", "value": "x"}, transform="JSON.parse(output)")
    assert (result.status, result.output, result.checks[0].type) == ("failed", "oops", "transform")


@pytest.mark.parametrize(("text", "calls"), [(json.dumps(CALLS), "output"), ("Checking.", "output.tool_calls")])
def test_checks_see_tool_calls(text, calls):
    script = {"type": "javascript", "value": f"{calls}[0].function.name === context.toolCalls[0].function.name"}
    result = graded(text, script, {"type": "contains", "value": "get_weather"}, reply={"tool_calls": CALLS})
    assert (result.status, result.output) == ("passed", text)


def test_plain_functions_are_checks():
    async def with_context(output, context):
        return {"score": 0.5, "reason": context["expected"]}

    local = LocalAccess({}, LOCAL.folder, {"a": str.isupper, "b": with_context, "c": lambda output: 1 / 0})
    result = graded("X", *({"type": "function", "value": key} for key in "abc"), local=local, expected="Y")
    assert [(check.passed, check.score) for check in result.checks] == [(True, 1), (True, 0.5), (False, 0)]
    assert result.checks[1].reason == "Y"


def test_python_and_a_judges_own_address_are_errors_on_a_server():
    own = RUBRIC | {"judge": {"id": "openai:x", "config": {"apiBaseUrl": "http://127.0.0.1:1"}}}
    result = graded("x", {"type": "python", "value": "True"}, own, local=None)
    assert ["own machine" in check.error for check in result.checks] == [True, True]


def test_resume_asks_again_only_for_what_had_no_verdict():
    checks = [RUBRIC, {"type": "assert-set", "checks": [{"type": "contains", "value": "x"}, RUBRIC | {"metric": "m"}]}]
    result = graded("x", *checks, judge=ScriptedJudge('{"pass":true}', CallFailed("Down.")), rubric="Good?")
    assert (result.status, result.score, result.metrics) == ("error", None, None)
    assert result.error == "assert-set: llm-rubric: Down."

    reopen(result)
    judge = ScriptedJudge('{"pass":true}', '{"score":50}')
    asyncio.run(grade(result, case_with(*checks), VARIANT, LOCAL, judge, "Good?"))

    assert (result.status, result.error, result.judge_score, result.metrics) == ("passed", None, 0.5, {"m": 1})
    assert len(judge.asked) == 2


def test_verdicts_that_were_paid_for_survive_an_interruption():
    case, result = case_with(RUBRIC, RUBRIC), result_of("x")
    asyncio.run(grade(result, case, VARIANT, LOCAL, None, None))
    with pytest.raises(TimeoutError):
        asyncio.run(grade(result, case, VARIANT, LOCAL, ScriptedJudge('{"pass":true}', TimeoutError()), None))
    assert (result.status, [check.passed for check in result.checks]) == ("pending", [True, None])


SCHEMA = {"response_format": {"type": "json_schema"}}


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (Model(id="openai:m", config=SCHEMA), "object"),
        (Model(id="https://app.test/ask"), "object"),
        (Model(id="openai:m", config={"response_format": {"type": "json_object"}}), "string"),
        (Model(id="exec:ask", config=SCHEMA), "string"),
        (Model(id="http", config={"transformResponse": "text"}), "string"),
    ],
)
def test_scripts_get_a_structured_reply_as_data(model, kind):
    check = {"type": "javascript", "value": f"typeof output === '{kind}'"}

    result = graded('{"a": 1}', check, {"type": "is-json"}, variant=VARIANT.model_copy(update={"model": model}))

    assert (result.status, result.output) == ("passed", '{"a": 1}')


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("context.provider.id() === 'echo' && `${context.provider.id}` === 'echo'", "passed"),
        ("!/from 'react'/.test(output)", "passed"),
        ('const quote = /["/]/; !quote.test(output) && 4 / 2 / 2 === 1', "passed"),
        ("try { new URL(output); return true } catch { return false }", "error"),
        ("(1234).toLocaleString('en-US') === '1,234'", "error"),
    ],
)
def test_javascript_gives_nodes_verdict_or_none(script, status):
    assert graded("mailto:a", {"type": "javascript", "value": script}).status == status


@pytest.mark.parametrize(("nullable", "status"), [("true", "passed"), ("false", "failed")])
def test_a_schema_in_yaml_may_make_a_field_nullable(nullable, status):
    schema = f"properties:\n  a: {{type: string, nullable: {nullable}}}"

    assert graded('{"a": null}', {"type": "is-json", "value": schema}).status == status


def test_a_schema_nested_without_end_is_refused():
    with pytest.raises(InvalidInput, match=r"line 1 of its schema: .*nest"):
        graded("{}", {"type": "is-json", "value": "a: " + "[" * 100_000})
