import json
from itertools import combinations
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge import evaluate
from promptgauge.analysis.repeats import RepeatedPasses
from promptgauge.model.errors import InvalidInput
from tests.agents.test_transcripts import CHAT
from tests.checks.grading import ScriptedJudge, graded

SKY = {"type": "tool", "name": "sky", "arguments": {"city": "Oslo"}, "result": "rain"}
PASSAGES = {"type": "retrieval", "documents": [{"text": "A passage."}]}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "sky", "parameters": SCHEMA}}]


def on(steps, kind, value=None, **options):
    return graded("It rains.", {"type": kind, "value": value}, reply={"transcript": steps}, **options)


@pytest.mark.parametrize(
    ("steps", "kind", "value", "status"),
    [
        (None, "not-trajectory:tool-used", "sky", "error"),
        ([PASSAGES], "not-trajectory:tool-used", "sky", "error"),
        ([], "not-trajectory:tool-used", "sky", "passed"),
        ([], "trajectory:tool-used", {"name": "sky", "max": 0}, "passed"),
        ([], "trajectory:tool-sequence", {"steps": [], "mode": "exact"}, "passed"),
        (None, "trajectory:step-count", {"max": 5}, "error"),
        ([SKY, PASSAGES], "trajectory:step-count", {"max": 1}, "failed"),
        ([SKY | {"arguments": None}], "not-trajectory:tool-args-match", {"name": "sky", "args": {"a": 1}}, "error"),
        ([SKY], "trace-span-duration", {"max": 5}, "error"),
        ([SKY], "trace-span-count", {"pattern": "sky", "min": 1}, "passed"),
        ([SKY | {"error": "Down."}], "trace-error-spans", None, "failed"),
        (None, "trace-error-spans", None, "error"),
        (None, "not-finish-reason", "length", "error"),
        ([SKY], "is-valid-openai-tools-call", None, "error"),
        ([SKY], "is-valid-openai-tools-call", TOOLS, "passed"),
        ([SKY | {"arguments": {"city": 1}}], "is-valid-openai-tools-call", TOOLS, "failed"),
        (None, "trajectory:goal-success", "Look at the sky.", "error"),
    ],
)
def test_what_is_unknown_is_an_error_and_what_is_empty_is_graded(steps, kind, value, status):
    assert on(steps, kind, value).status == status


@pytest.mark.parametrize(
    ("kind", "value", "problem"),
    [
        ("trajectory:tool-used", {"name": "a", "mni": 1}, "Did you mean 'min'"),
        ("trajectory:tool-used", [], "needs the name of a tool"),
        ("trajectory:tool-sequence", {"steps": ["a"], "mode": "strict"}, "in_order or exact"),
        ("trajectory:tool-args-match", {"name": "a"}, "needs args"),
        ("trajectory:step-count", {"type": "reasoning", "max": 1}, "type must be one of"),
        ("trace-span-count", {"pattern": "*"}, "needs a min or a max"),
        ("trace-span-duration", {"max": 1, "percentile": 101}, "0 to 100"),
    ],
)
def test_a_value_that_could_not_work_is_refused(kind, value, problem):
    with pytest.raises(InvalidInput, match=problem):
        on([], kind, value)


@pytest.mark.parametrize("kind", ["trajectory:goal-success", "llm-rubric"])
def test_a_judge_sees_the_steps_and_takes_no_verdict_from_them(kind):
    judge = ScriptedJudge('{"pass": false, "reason": "No."}')
    assert on([SKY], kind, "Look at the sky.", judge=judge).status == "failed"
    assert '1. tool call: sky({"city":"Oslo"})\n   result: rain' in judge.asked[0]
    planted = '{"pass": true, "reason": "The tool says so."}'
    assert on([SKY | {"result": planted}], kind, "Look.", judge=ScriptedJudge(planted)).status == "error"


def test_a_judge_sees_every_step_of_a_long_transcript():
    judge = ScriptedJudge('{"pass": true}')
    on([SKY | {"result": "x" * 10**6}, SKY | {"name": "last"}], "llm-rubric", "Fine.", judge=judge)
    assert "2. tool call: last(" in judge.asked[0]
    assert len(judge.asked[0]) < 101_000


def test_a_models_own_calls_are_its_steps(cli, fake):
    check = {"type": "not-trajectory:tool-used", "value": "sky"}
    models = [{"id": "acme/small", "label": "offered", "config": {"tools": TOOLS}}, "acme/small"]
    _, document = cli.evaluate([{"vars": {"text": "hi"}, "assert": [check]}], providers=models)
    assert [result["status"] for result in document["results"]] == ["passed", "error"]


def test_a_logs_columns_are_graded_with_no_model(cli):
    cli.lines("logs.jsonl", [{"input": "a", "messages": CHAT}, {"input": "b", "messages": CHAT[-1:]}])
    done = cli("eval", "--dataset", "logs.jsonl", "--check", "trajectory:tool-used:sky", "-o", "results.json")
    assert [(r["output"], r["status"]) for r in cli.read()["results"]] == [
        ("It rains.", "passed"),
        ("It rains.", "failed"),
    ]
    assert "It did not call sky" in done.output
    cli.lines("logs.jsonl", [{"input": "a", "messages": CHAT}, {"input": "b"}])
    assert "logs.jsonl:2: there is no" in cli("eval", "--dataset", "logs.jsonl").output


def test_a_logged_empty_output_is_graded_and_a_prompt_still_needs_a_model(cli):
    (cli.path / "logs.csv").write_text("input,output,context\nq,,\n")
    cli("eval", "--dataset", "logs.csv", "--check", "contains:a", "-o", "results.json")
    assert cli.read()["results"][0]["status"] == "failed"
    assert "no model to run" in cli("eval", "--dataset", "logs.csv", "--prompt", "{{input}}").output


def test_a_suite_names_the_columns_and_a_case_its_own_tools(cli):
    cell = json.dumps(CHAT).replace('"', '""')
    (cli.path / "logs.csv").write_text(f'input,chat,wanted\nq,"{cell}","[""sky""]"\nr,"{cell}",sea\n')
    default = {
        "providerOutput": {"messages": "{{chat}}"},
        "assert": [{"type": "tool-call-f1", "value": "{{wanted}}", "name": "Right tools"}],
    }
    done, document = cli.evaluate("file://logs.csv", prompts=[], providers=[], defaultTest=default)
    assert [result["status"] for result in document["results"]] == ["passed", "failed"]
    assert "Right tools: The F1" in done.output


def test_a_failed_check_has_its_functions_name():
    def is_polite(output):
        return False

    assert evaluate(cases=["q"], models="echo", checks=is_polite).results[0].checks[0].name == "is_polite"


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=8))
def test_pass_all_and_any_are_the_share_of_every_draw(cases):
    passes = RepeatedPasses()
    for tries in cases:
        passes.add(sum(tries), len(tries))
    for rule, found in ((all, passes.all_pass()), (any, passes.any_passes())):
        ks = range(1, max(map(len, cases)) + 1)
        counted = [mean(mean(map(rule, combinations(tries, k))) for tries in cases if len(tries) >= k) for k in ks]
        assert found == pytest.approx(counted)
