"""Each request is held to its vendor's own SDK or to botocore, and each reply is one that they accept."""

import base64
import json
from datetime import UTC, datetime

import pytest
from botocore.session import Session

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.catalogue import check_model
from tests.support.fake_vendor import FakeVendor, converse_reply
from tests.support.sdk_types import faults

CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
PNG, PDF = (base64.b64encode(data).decode() for data in (b"\x89PNG", b"%PDF"))
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "additionalProperties": False}
CALLS = [
    {"id": f"call{n}", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
    for n in (1, 2)
]
CHAT = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Where is this?"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
            {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}},
        ],
    },
    {"role": "assistant", "content": "", "tool_calls": CALLS},
    {"role": "tool", "tool_call_id": "call1", "content": "rain"},
    {"role": "tool", "tool_call_id": "call2", "content": "wind"},
    {"role": "user", "content": "And tomorrow?"},
]
SETTINGS = {
    "max_tokens": 99,
    "reasoning_effort": "high",
    "tools": [{"type": "function", "function": {"name": "weather", "description": "Today's", "parameters": SCHEMA}}],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}},
}
MESSAGE = {
    "id": "msg",
    "type": "message",
    "role": "assistant",
    "model": "claude",
    "stop_reason": "tool_use",
    "content": [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "call1", "name": "weather", "input": {"city": "Oslo"}},
    ],
    "usage": {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 20},
}
OUTPUT = [
    {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
    },
    {"type": "function_call", "call_id": "call1", **CALLS[0]["function"]},
]
CONVERSED = converse_reply(
    {"reasoningContent": {"reasoningText": {"text": "Hm."}}},
    {"text": "Looking."},
    {"toolUse": {"toolUseId": "call1", "name": "weather", "input": {"city": "Oslo"}}},
    stop="tool_use",
    cacheReadInputTokens=20,
)
REPLIES = {
    "messages": MESSAGE,
    "responses": {"status": "completed", "output": OUTPUT, "usage": {"input_tokens": 30, "output_tokens": 5}},
    "converse": CONVERSED,
    "completions": {"choices": [{"message": {"content": "Looking."}}]},
}


@pytest.fixture
def vendor(bench):
    """Stands in for every vendor as a proxy, since a server on loopback has no prices."""
    with FakeVendor(lambda request: REPLIES[request.path.rpartition("/")[2]]) as vendor:
        bench.env = {"HTTP_PROXY": vendor.url, "AWS_BEARER_TOKEN_BEDROCK": "made-up", "AWS_REGION": "us-east-1"}
        for stem in ("OPENAI", "ANTHROPIC", "MISTRAL", "GEMINI", "PERPLEXITY", "DEEPSEEK", "BEDROCK"):
            bench.env |= {f"{stem}_BASE_URL": "http://models.test", f"{stem}_API_KEY": "made-up"}
        yield vendor


def ask_everything(bench, vendor, model, **more):
    reply = bench.ask(model, config=SETTINGS | more, messages=CHAT)
    return reply, vendor.requests[-1]


def assert_whole(reply):
    assert (reply.text, reply.reasoning, reply.tool_calls) == ("Looking.", "Hm.", CALLS[:1])
    assert (reply.finish_reason, reply.total_tokens) == ("tool_calls", 35)


def test_anthropic_gets_what_its_sdk_describes(bench, vendor):
    from anthropic._constants import ANTHROPIC_API_VERSION
    from anthropic.types import Message
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params

    reply, request = ask_everything(bench, vendor, "anthropic:claude-opus-5", stop="END", parallel_tool_calls=False)

    body = request.body
    assert faults(body, Params) == []
    assert faults(body | {"seed": 1}, Params) == ["body.seed is unknown"]
    assert faults(body | {"messages": CHAT}, Params) != []
    assert request.path == "http://models.test/v1/messages"
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == ("made-up", ANTHROPIC_API_VERSION)
    assert [[block["type"] for block in turn["content"]] for turn in body["messages"]] == [
        ["text", "image", "document"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result", "text"],
    ]
    assert body["output_config"] == {"effort": "high", "format": {"type": "json_schema", "schema": SCHEMA}}
    assert body["tool_choice"] == {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
    assert (body["system"][0]["text"], body["stop_sequences"], body["max_tokens"]) == ("Be brief.", ["END"], 99)
    Message.model_validate(MESSAGE)
    assert_whole(reply)


def test_a_judges_temperature_goes_only_to_a_claude_that_takes_one(bench, vendor):
    for name in ("claude-sonnet-4-5-20250929", "claude-sonnet-4-20250514", "claude-opus-4-7", "claude-sonnet-5"):
        bench.ask(f"anthropic:{name}", added={"temperature": 0})

    sent = [(one.body.get("temperature"), one.headers["anthropic-version"]) for one in vendor.requests]
    assert sent == [(0, "2023-06-01")] * 2 + [(None, "2026-10-21")] * 2
    assert [*bench.provider_state.dropped] == ["anthropic:claude-opus-4-7", "anthropic:claude-sonnet-5"]


def test_the_default_limit_leaves_room_beyond_the_thinking(bench, vendor):
    bench.ask("anthropic:claude-haiku-4-5", config={"thinking": {"type": "enabled", "budget_tokens": 30_000}})

    assert vendor.requests[0].body["max_tokens"] == 34_096


@pytest.mark.parametrize(("ending", "words"), [("refusal", "content filter"), ("pause_turn", "paused")])
def test_a_reply_that_anthropic_broke_off_is_no_output(bench, vendor, ending, words):
    vendor.answer = lambda _: MESSAGE | {"stop_reason": ending}

    assert (words in bench.error("anthropic:claude"), len(vendor.requests)) == (True, 1)


def test_responses_gets_what_openais_sdk_describes(bench, vendor):
    from openai.types.responses import ResponseOutputItem
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Params
    from pydantic import TypeAdapter

    reply, request = ask_everything(bench, vendor, "openai:gpt-5.6-terra", service_tier="flex", verbosity="low")

    body = request.body
    assert faults(body, Params) == []
    assert [part["type"] for part in body["input"][1]["content"]] == ["input_text", "input_image", "input_file"]
    assert [item["type"] for item in body["input"][2:6]] == ["function_call"] * 2 + ["function_call_output"] * 2
    assert (body["store"], body["reasoning"], body["tools"][0]["strict"]) == (False, {"effort": "high"}, False)
    assert body["text"] == {"format": {"type": "json_schema", "name": "place", "schema": SCHEMA}, "verbosity": "low"}
    TypeAdapter(list[ResponseOutputItem]).validate_python(OUTPUT)
    assert_whole(reply)


def test_a_chat_gets_what_openais_sdk_describes(bench, vendor):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params

    _, request = ask_everything(bench, vendor, "openai:gpt-5.1", seed=1)

    assert (faults(request.body, Params), request.body["messages"]) == ([], CHAT)


def test_each_model_that_the_sdk_lists_only_for_responses_goes_there(bench, vendor):
    from openai.types.shared import ResponsesModel

    names = ResponsesModel.__args__[-1].__args__
    for name in names:
        bench.ask(f"openai:{name}")

    assert len(names) > 10
    assert [one.body["model"] for one in vendor.requests if not one.path.endswith("/responses")] == []


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("openai:gpt-5.6-terra", {}),
        ("openai:gpt-5.6-terra", {"tools": SETTINGS["tools"], "reasoning_effort": "none"}),
        ("openai:gpt-4o", {"tools": SETTINGS["tools"]}),
        ("openai:llama-pro", {}),
        ("openai:chat:gpt-5-pro", {}),
    ],
)
def test_any_other_call_stays_a_chat(bench, vendor, model, config):
    bench.ask(model, config=config)

    assert vendor.requests[0].path.endswith("/chat/completions")


def test_mistral_gets_what_its_sdk_describes(bench, vendor):
    from mistralai.client.models import ChatCompletionRequest

    _, request = ask_everything(bench, vendor, "mistral:m", seed=7, top_k=3)

    read = ChatCompletionRequest.model_validate(request.body)
    assert request.body.keys() <= ChatCompletionRequest.model_fields.keys()
    assert (read.random_seed, read.messages[1].content[2].document_url[-len(PDF) :]) == (7, PDF)


def test_perplexity_gets_what_its_sdk_describes_and_reports_its_cost(bench, vendor):
    from perplexity.generated.api import ResponsesRequestInput

    vendor.answer = lambda _: REPLIES["responses"] | {"usage": {"cost": {"total_cost": 0.25}}}
    reply, request = ask_everything(bench, vendor, "perplexity:sonar-pro")

    assert request.body.keys() <= ResponsesRequestInput.model_fields.keys()
    assert ResponsesRequestInput.model_validate(request.body).preset == "low"
    assert (request.path, reply.cost_usd) == ("http://models.test/v1/responses", 0.25)


def test_bedrock_gets_what_botocore_would_send(bench, vendor):
    more = {"temperature": 0, "top_k": 3, "stop": ["END"], "service_tier": "flex"}
    reply, ours = ask_everything(bench, vendor, f"bedrock:converse:{CLAUDE}", **more)

    body = ours.body
    assert [[[*block] for block in turn["content"]] for turn in body["messages"]] == [
        [["text"], ["image"], ["document"]],
        [["toolUse"], ["toolUse"]],
        [["toolResult"], ["toolResult"], ["text"]],
    ]
    for block in body["messages"][0]["content"][1:]:
        [part] = block.values()
        part["source"]["bytes"] = base64.b64decode(part["source"]["bytes"])
    client = Session().create_client("bedrock-runtime", endpoint_url=vendor.url)
    parsed = client.converse(modelId=CLAUDE, **body)

    theirs = vendor.requests[-1]
    assert (ours.path, ours.body) == (f"http://models.test{theirs.path}", theirs.body)
    assert {name: parsed[name] for name in CONVERSED} == CONVERSED
    assert body["inferenceConfig"] == {"maxTokens": 99, "temperature": 0, "stopSequences": ["END"]}
    assert json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]) == SCHEMA
    assert (body["outputConfig"]["effort"], body["toolConfig"]["toolChoice"]) == ("high", {"tool": {"name": "weather"}})
    assert (body["additionalModelRequestFields"], body["serviceTier"]) == ({"top_k": 3}, {"type": "flex"})
    assert ours.headers["authorization"] == "Bearer made-up"
    assert_whole(reply)


def test_bedrock_always_gets_a_limit_and_no_tools_when_none_may_be_used(bench, vendor):
    bench.ask("bedrock:amazon.nova-lite-v1:0", config={"tools": SETTINGS["tools"], "tool_choice": "none"})

    assert vendor.requests[0].body == {
        "messages": [{"role": "user", "content": [{"text": "hello"}]}],
        "inferenceConfig": {"maxTokens": 4096},
    }


@pytest.mark.parametrize(
    ("model", "config", "words"),
    [
        ("anthropic:claude", {"seed": 1}, "'seed'"),
        ("anthropic:claude", {"response_format": {"type": "json_object"}}, "without a schema"),
        ("anthropic:claude", {"reasoning_effort": "minimal"}, "'minimal'"),
        ("anthropic:claude", {"service_tier": "flex"}, "'flex'"),
        ("anthropic:claude-opus-5", {"temperature": 0}, "'temperature'"),
        (f"bedrock:{CLAUDE}", {"parallel_tool_calls": False}, "'parallel_tool_calls'"),
        ("bedrock:meta.llama4", {"top_k": 1}, "'top_k'"),
        ("google:gemini", {"seed": 1}, "'seed'"),
        ("google:gemini", {"generationConfig": {"topK": 1}}, "'top_k'"),
        ("mistral:m", {"logit_bias": {}}, "'logit_bias'"),
        ("openai:gpt-5-pro", {"stop": "x"}, "'stop'"),
        ("perplexity:sonar", {"top_k": 1}, "'top_k'"),
    ],
)
def test_a_setting_that_the_vendor_lacks_is_refused_before_any_call(bench, vendor, model, config, words):
    with pytest.raises(InvalidInput, match=words):
        check_model(Model(id=model, config=config), bench.env, bench.local)

    assert words in bench.error(model, asked=config)
    assert vendor.requests == []


def chat_costing(tier=None, **details):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0, "prompt_tokens_details": details}
    return REPLIES["completions"] | {"usage": usage, "service_tier": tier}


@pytest.mark.parametrize(
    ("model", "config", "reply", "times"),
    [
        ("openai:gpt-5.6-terra", {}, chat_costing(cache_write_tokens=100_000), 1.25),
        ("openai:gpt-5.6-terra", {"service_tier": "flex"}, chat_costing(), 0.5),
        ("openai:gpt-5.6-terra", {"service_tier": "priority"}, chat_costing("priority"), 2),
        ("openai:gpt-5.6-terra", {"service_tier": "priority"}, chat_costing("default"), 1),
        ("openai:gpt-5.6-terra", {}, chat_costing("priority"), 2),
    ],
)
def test_the_cost_follows_the_tier_that_answered_and_the_cache(bench, vendor, model, config, reply, times):
    vendor.answer = lambda _: chat_costing()
    usual = bench.ask(model).cost_usd
    vendor.answer = lambda _: reply

    assert bench.ask(model, config=config).cost_usd == bench.spent[-1] == pytest.approx(usual * times)


def test_anthropics_cache_is_priced_by_how_long_it_is_kept(bench, vendor):
    usage = {"input_tokens": 1000, "output_tokens": 0, "cache_read_input_tokens": 1000}
    usage |= {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    vendor.answer = lambda _: MESSAGE | {"usage": usage}

    assert bench.ask("anthropic:claude-sonnet-4-5").cost_usd == pytest.approx((3 + 0.3 + 2 * 3.75 + 6) / 1000)


def test_a_price_that_changes_by_the_hour_is_followed_within_a_run(bench, vendor):
    vendor.answer = lambda _: chat_costing()

    async def work(caller):
        for hour in (0, 2):
            bench.clock.time = datetime(2027, 1, 4, hour, tzinfo=UTC).timestamp()
            await caller.complete(bench.call("deepseek:deepseek-v4-flash"))

    bench.run(work)

    assert bench.spent[1] == pytest.approx(2 * bench.spent[0])
