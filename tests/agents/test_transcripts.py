import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge import evaluate
from promptgauge.model.errors import CallFailed
from promptgauge.providers.encoding import as_output
from promptgauge.providers.reply_fields import recorded_reply

ASKED = {"role": "user", "content": "Weather in Oslo?"}
CHAT = [
    ASKED,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "1", "type": "function", "function": {"name": "sky", "arguments": '{"city": "Oslo"}'}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "rain"},
    {"role": "assistant", "content": "It rains."},
]
RESPONSES = [
    ASKED,
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "id": "fc", "call_id": "1", "name": "sky", "arguments": '{"city": "Oslo"}'},
    {"type": "function_call_output", "call_id": "1", "output": "rain"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It rains."}]},
]
ANTHROPIC = [
    ASKED,
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "sky", "input": {"city": "Oslo"}}]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "rain"}]}],
    },
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "It rains."}]},
]
STEPS = [
    {"type": "message", "role": "user", "content": "Weather in Oslo?"},
    {"type": "tool", "name": "sky", "arguments": {"city": "Oslo"}, "result": "rain"},
    {"type": "message", "role": "assistant", "content": "It rains."},
]


def steps(result):
    return [step.model_dump(exclude_none=True) for step in result.transcript]


def result_of(reply, **options):
    return evaluate(cases=["q"], models=lambda prompt: reply, **options).results[0]


@pytest.mark.parametrize("messages", [CHAT, RESPONSES, ANTHROPIC])
def test_each_vendors_messages_give_the_same_steps_and_answer(messages):
    result = result_of({"messages": messages})
    assert (result.output, steps(result)) == ("It rains.", STEPS)


def test_passages_calls_and_metrics_reach_the_result_and_its_scripts():
    reply = {
        "output": "Yes",
        "context": ["one", {"id": 7, "text": "two"}],
        "toolCalls": [{"name": "look", "arguments": {"q": 1}, "result": [2]}],
        "metrics": {"hops": 12},
    }
    result = result_of(reply, checks=["equals:Yes", "javascript:context.transcript[1].result[0] === 2"])
    assert (result.status, result.metrics) == ("passed", {"hops": 12})
    assert steps(result)[0] == {"type": "retrieval", "documents": [{"text": "one"}, {"id": "7", "text": "two"}]}


def test_a_function_may_take_the_context():
    def model(prompt, context):
        return f"{context['vars']['input']} {context['repeatIndex']} {context['messages'][0]['role']}"

    assert [r.output for r in evaluate(cases=["q"], models=model, repeat=2).results] == ["q 0 user", "q 1 user"]
    assert evaluate(cases=["q"], models=lambda prompt, heat=3: str(heat)).results[0].output == "3"


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"output": "x", "tool_calls": []}, "Did you mean 'toolCalls'?"),
        ({"messages": "hello"}, "messages must be a list, not text"),
        ({"messages": [ASKED, {"content": "x"}]}, "messages[1] has no role"),
        ({"toolCalls": [{"arguments": {}}]}, "toolCalls[0] is a tool call with no name"),
        ({"output": "x", "context": [3]}, "context[0] must be text"),
        ({"output": "x", "metrics": {"a": float("nan")}}, "metric 'a' must be a finite number"),
        ({"messages": [ASKED] * 2001}, "the limit is 2,000"),
        ({"output": "x", "context": ["x" * 2**22]}, "limit of 4 MB"),
        ({"toolCalls": [{"name": "t", "arguments": nested(70)}]}, "64 deep"),
        ({"toolCalls": [{"name": "t", "arguments": nested(400)}]}, "64 deep"),
    ],
)
def test_a_malformed_reply_costs_only_its_own_result(reply, error):
    bad, good = evaluate(cases=["bad", "good"], models=lambda prompt: reply if prompt == "bad" else "fine").results
    assert (bad.status, good.output) == ("error", "fine")
    assert error in bad.error


def test_a_key_in_a_transcript_is_not_stored(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    result = result_of({"toolCalls": [{"name": "buy", "arguments": {"auth": "hunter2hunter2"}}]})
    assert "hunter2" not in result.model_dump_json()
    assert result.transcript[0].arguments == {"auth": "[redacted]"}


def test_a_recorded_mapping_is_a_reply_only_if_it_has_no_other_keys(cli):
    recorded = [{"messages": CHAT}, {"output": "x", "id": 1}, '{"output":"x"}']
    _, document = cli.evaluate([{"vars": {"text": n}, "providerOutput": given} for n, given in enumerate(recorded)])
    assert [r["output"] for r in document["results"]] == ["It rains.", '{"output":"x","id":1}', '{"output":"x"}']


def test_a_recording_replays_a_scripts_transcript(cli):
    script = cli.path / "app.py"
    script.write_text(f"def call_api(prompt, options, context): return {{'messages': {CHAT}, 'metrics': {{'n': 2}}}}")
    tests = [{"vars": {"text": "q"}}]
    _, first = cli.evaluate(tests, "--record", "calls.jsonl", providers=["file://app.py"])
    script.write_text("def call_api(prompt, options, context): raise ValueError")
    _, again = cli.evaluate(tests, "--replay", "calls.jsonl", providers=["file://app.py"])
    assert again["results"][0]["transcript"] == first["results"][0]["transcript"]
    assert (len(again["results"][0]["transcript"]), again["results"][0]["metrics"]) == (3, {"n": 2})


_WORDS = st.sampled_from(
    "role content type tool_calls function function_call name id arguments parts text tool tool_use tool_result "  # noqa: SIM905
    "assistant output result error".split()
)
_JSON = st.recursive(
    st.none() | st.integers() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=4),
    max_leaves=15,
)


@given(st.sampled_from(["messages", "toolCalls", "context", "metrics"]), st.lists(st.dictionaries(_WORDS, _JSON)))
def test_any_json_is_read_or_refused_by_name(key, value):
    try:
        text = recorded_reply(as_output({"output": "x", key: value})).text
    except CallFailed as failure:
        text = failure.detail
    assert text == "x" or text.startswith(f"The reply's {key}")
