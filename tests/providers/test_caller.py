import asyncio
import json
import socket
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.variant import Model, Private
from promptgauge.providers.failures import Failure, failure_of
from promptgauge.providers.vendors.protocols import chat, converse, messages, responses
from promptgauge.providers.vendors.replies import read_json, vectors_of


def refusal(status, message, headers=None, **fields):
    return {"status": status, "body": {"error": {"message": message, **fields}}, "headers": headers or {}}


def completion(content, **choice):
    return {"status": 200, "body": {"choices": [{"message": {"content": content}, **choice}]}}


def test_a_reply_says_who_answered_and_what_it_cost(bench, fake):
    body = {"model": "acme/picked", "choices": [{"message": {"content": "hi"}}]}
    fake.script({"status": 200, "body": body | {"usage": {"total_tokens": 9, "cost": 0.25}}})

    reply = bench.ask("openrouter/free")

    assert (reply.text, reply.answered_by, reply.total_tokens, reply.cost_usd) == ("hi", "acme/picked", 9, 0.25)
    assert bench.spent == [0.25]
    assert fake.requests[0]["authorization"] == "Bearer sk-or-fake-key"
    assert fake.requests[0]["body"] == {"model": "openrouter/free", "messages": [{"role": "user", "content": "hello"}]}


def test_with_ones_own_vendor_key_the_cost_includes_the_vendors_bill(bench, fake):
    usage = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    fake.script({"status": 200, "body": {"choices": [{"message": {"content": "hi"}}], "usage": usage}})

    assert (bench.ask().cost_usd, bench.spent) == (5.25, [5.25])


def test_echo_takes_no_permit_and_imports_no_http_library(bench):
    program = """
import asyncio, sys
from promptgauge.providers.caller import *
caller = Caller({}, None, clock=Clock(), deadline_s=1, retries=0, provider_state=ProviderState())
print(asyncio.run(caller.complete(Call(Model(id="echo"), [], "hi"))).text)
print(sorted({"httpx", "aiohttp", "genai_prices"} & set(sys.modules)))"""

    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["hi", "[]"]
    assert (bench.ask("echo").text, bench.permits) == ("hello", 0)


@pytest.mark.parametrize(
    "fault",
    [
        refusal(500, "oops"),
        refusal(200, "upstream failed", code=502),
        refusal(402, "busy", metadata={"limit_source": "openrouter_in_flight_budget"}),
        completion("half", error={"message": "cut off"}),
        completion(None),
        {"status": 200, "body": "   "},
        {"status": 502, "body": "<html>Bad gateway</html>"},
    ],
)
def test_a_passing_fault_is_retried_with_a_permit(bench, fake, fault):
    fake.script(fault, "fine")

    assert (bench.ask().text, bench.permits) == ("fine", 2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (refusal(404, "No such model"), "No such model"),
        (refusal(400, "Too long"), "Too long"),
        (refusal(403, "Flagged", metadata={"flagged_input": "private"}), "Flagged"),
        (completion("", finish_reason="content_filter"), "The provider's content filter withheld the reply."),
        ({"status": 200, "body": "x" * (17 * 2**20)}, "The reply is larger than 16 MB."),
    ],
    ids=["404", "400", "403", "filter", "size"],
)
def test_a_permanent_fault_costs_one_request_and_one_call(bench, fake, fault, message):
    fake.script(fault, "fine")

    assert bench.error() == message
    assert bench.ask().text == "fine"


def test_a_reply_spent_on_reasoning_is_billed_and_not_retried(bench, fake):
    fake.script({"content": "", "finish_reason": "length", "cost": 0.5})

    assert "token limit" in bench.error()
    assert bench.spent == [0.5]


def test_padding_does_not_put_off_the_deadline(bench, fake):
    fake.script({"content": "late", "drip_s": 600})

    assert bench.error(deadline_s=0.7) == "No complete reply within 0.7 s."


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ('{"choices":[{"message":{"content":"a\\ud83d b\\ud83d\\ude00"}}]}', "a\ufffd b😀"),
        (': OPENROUTER PROCESSING\n\n  {"choices":[{"message":{"content":"ok"}}]}', "ok"),
        ('{"choices":[{"message":{"content":[{"type":"thinking","text":"hm"},{"type":"text","text":"ok"}]}}]}', "ok"),
        ('{"choices":[{"message":{"content":null,"refusal":"No."}}],"usage":{"cost":NaN}}', "No."),
    ],
)
def test_an_odd_body_gives_usable_text(bench, fake, body, text):
    fake.script({"status": 200, "body": body})

    assert bench.ask(text="half a pair \ud83d").text == text


FIELDS = "choices message content error code usage prompt_tokens total_tokens cost data embedding index output type"
FIELDS += " text thinking input_tokens output_tokens stop_reason toolUse reasoningContent cacheDetails serviceTier"
BODIES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
)


@given(BODIES)
def test_any_body_is_read_or_is_a_failure(value):
    body = json.dumps(value).encode()

    assert failure_of(500, {}, body, 0).message
    exchanges = [adapter.PROTOCOL.exchange for adapter in (chat, converse, messages, responses)]
    readers = [read for exchange in exchanges for read in (exchange.output, exchange.usage)]
    for read in (*readers, lambda data: vectors_of(data, 1)):
        try:
            outcome = read(read_json(body))
        except Failure as failure:
            outcome = failure.message
        assert outcome


def test_tool_calls_are_kept_and_stand_in_for_missing_text(bench, fake):
    calls = [{"type": "function", "function": {"name": "weather", "arguments": "{}"}}]
    fake.script({"content": None, "tool_calls": calls})

    reply = bench.ask()

    assert reply.tool_calls == json.loads(reply.text) == calls


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (refusal(401, "Bad key sk-or-fake-key"), "rejected the key. Check OPENROUTER_API_KEY. (Bad key [redacted])"),
        (refusal(402, "Pay up"), "no credit"),
        (refusal(429, "Allowance used up.", type="insufficient_quota"), "no credit"),
        (refusal(429, "Stop.", details={"error_code": "enforced_spend_limit_reached"}), "no credit"),
        (refusal(400, "You have reached your specified API usage limits."), "no credit"),
    ],
)
def test_a_lasting_refusal_stops_that_provider_only(bench, fake, fault, words):
    fake.script(fault, model="acme/small")

    message = bench.error()

    assert words in message
    assert bench.error("acme/other") == message
    assert bench.provider_state.halted == {"openrouter": message}
    assert len(fake.requests) == 1
    assert bench.ask("openai:gpt-4o").text == "hello"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (refusal(429, "Rate limit exceeded: free-models-per-day"), "daily limit"),
        (refusal(429, "Quota.", details=[{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]), "daily limit"),
        (refusal(429, "Slow down.", {"Retry-After": "86400"}), "86400 seconds"),
    ],
)
def test_a_limit_that_is_used_up_stops_that_model_only(bench, fake, fault, words):
    fake.script(fault, model="acme/small")

    message = bench.error()

    assert words in message
    assert (bench.error(), len(fake.requests)) == (message, 1)
    assert bench.provider_state.halted == {"acme/small at openrouter": message}
    assert bench.ask("acme/other").text == "hello"


def test_one_models_rate_limit_holds_up_no_other(bench, fake):
    fake.script(refusal(429, "Slow down.", {"Retry-After": "50"}), model="acme/small")

    async def work(caller):
        with pytest.raises(CallFailed):
            await caller.complete(bench.call())
        return await caller.complete(bench.call("acme/other"))

    assert (bench.run(work, retries=0).text, bench.clock.waits) == ("hello", [])


def test_a_wait_that_is_named_in_the_body_is_obeyed(bench, fake):
    fake.script(refusal(429, "Quota.", details=[{"retryDelay": "26s"}]), "fine")

    assert (bench.ask().text, bench.clock.waits[0]) == ("fine", 26)


@pytest.mark.parametrize(
    "fault",
    [
        refusal(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."),
        refusal(502, "Gemini blocked the request: PROHIBITED_CONTENT"),
        {"status": 200, "body": {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}},
    ],
)
def test_a_request_that_can_never_succeed_is_not_repeated(bench, fake, fault):
    fake.script(fault, "fine")

    bench.error()

    assert (len(fake.requests), bench.ask().text) == (1, "fine")


def test_an_unreachable_provider_is_halted_and_its_variable_named(bench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        bench.env["OPENAI_BASE_URL"] = f"http://user:hunter22@{host}/v1"

        message = bench.error("openai:m")

    assert message.startswith(f"openai cannot be reached at {host}. Check OPENAI_BASE_URL")
    assert (bench.error("openai:m"), bench.permits) == (message, 3)


def test_retry_after_is_obeyed_and_max_retries_overrides_the_plan(bench, fake):
    fake.script(refusal(429, "Slow down.", {"Retry-After": "1"}))

    assert bench.error(config={"maxRetries": 0}) == "Slow down. (rate limit reached)"
    assert len(fake.requests) == 1
    bench.error(config={"maxRetries": 2})
    assert len(fake.requests) == 4
    assert sum(bench.clock.waits) >= 2


def test_a_rejected_setting_of_ours_is_dropped_and_remembered(bench, fake):
    fake.script(refusal(400, "Unsupported value: 'temperature'"), "fine")
    added = {"temperature": 0, "max_tokens": 20}

    assert bench.ask(added=added, retries=0).text == "fine"
    bench.ask(added=added)

    assert ["temperature" in request["body"] for request in fake.requests] == [True, False, False]
    assert fake.requests[2]["body"]["max_tokens"] == 20
    assert (bench.provider_state.dropped, bench.permits) == ({"acme/small": ["temperature"]}, 3)


def test_a_rejected_setting_of_the_users_is_an_error(bench, fake):
    fake.script(refusal(400, "Unsupported value: 'temperature'"))

    assert "temperature" in bench.error(config={"temperature": 1}, added={"temperature": 0})
    assert [request["body"]["temperature"] for request in fake.requests] == [1]


@pytest.mark.parametrize(
    ("model", "config", "sent"),
    [
        ("openai:gpt-5.6-terra", {"temperature": 0}, {"temperature": 0, "reasoning_effort": "none"}),
        ("openai/gpt-5.6-terra", {"top_p": 1}, {"top_p": 1, "reasoning": {"effort": "none"}}),
        ("openai:gpt-5.1", {"top_p": 1, "reasoning_effort": "low"}, {"top_p": 1, "reasoning_effort": "low"}),
        ("openai:gpt-5.6-terra", {"max_tokens": 5}, {"max_completion_tokens": 5}),
        ("openai:llama3", {"temperature": 0, "max_completion_tokens": 5}, {"temperature": 0, "max_tokens": 5}),
        ("openai:m", {"passthrough": {"guided_choice": ["a"]}, "showThinking": False}, {"guided_choice": ["a"]}),
        (
            "openai:m",
            {"generationConfig": {"responseMimeType": "application/json", "maxOutputTokens": 7}},
            {"response_format": {"type": "json_object"}, "max_tokens": 7},
        ),
        (
            "openai:responses:gpt-5.1",
            {"max_tokens": 5, "temperature": 0, "response_format": {"type": "json_object"}},
            {
                "max_output_tokens": 5,
                "store": False,
                "temperature": 0,
                "reasoning": {"effort": "none"},
                "text": {"format": {"type": "json_object"}},
            },
        ),
    ],
)
def test_settings_are_sent_in_the_providers_dialect(bench, fake, model, config, sent):
    assert bench.ask(model, config=config).text == "hello"

    body = fake.requests[0]["body"]
    assert {name: body[name] for name in body.keys() - {"model", "messages", "input"}} == sent


def test_a_key_from_the_environment_goes_only_to_its_own_address(bench, fake):
    bench.env = {"OPENAI_API_KEY": "sk-real-key", "GATEWAY_KEY": "gateway-key"}
    bench.bound["b"] = Private({"apiKey": "bound-key"})
    config = {"apiBaseUrl": fake.url}

    bench.ask("openai:m", config=config)
    bench.ask("openai:m", config=config | {"apiKeyEnvar": "GATEWAY_KEY"})
    bench.ask(Model(id="openai:m", config=config, binding="b"))

    assert [request["authorization"] for request in fake.requests] == [None, "Bearer gateway-key", "Bearer bound-key"]


def test_a_hosted_call_cannot_choose_its_address_even_through_a_prompt(bench, fake):
    bench.hosted = True

    assert "own machine" in bench.error("openai:m", config={"apiBaseUrl": fake.url})
    assert "own machine" in bench.error("openai:m", asked={"passthrough": {"model": "dearer"}})
    assert "own machine" in bench.error("exec:true")
    assert fake.requests == []


def test_what_a_permit_raises_passes_through(bench, fake):
    async def refuse():
        raise LookupError

    with pytest.raises(LookupError):
        bench.ask(permit=refuse)
    assert fake.requests == []


def test_embeddings_come_in_order_and_are_priced(bench, fake):
    rows = [{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]
    fake.script({"status": 200, "body": {"data": rows, "usage": {"prompt_tokens": 4, "total_tokens": 4}}})
    model = Model(id="openai:embedding:small", config={"cost": 0.5})

    embedding = bench.run(lambda caller: caller.embed(model, ["a", "b"]))

    assert (embedding.vectors, embedding.cost_usd) == ([[1, 0], [0, 1]], 2)
    with pytest.raises(CallFailed, match="one embedding for each"):
        bench.run(lambda caller: caller.embed(model, ["a"]))


def test_every_call_survives_mixed_faults(bench, fake):
    fake.options.fault_rate = 0.1
    texts = [f"case {n}" for n in range(256)]

    replies = bench.run(lambda caller: asyncio.gather(*(caller.complete(bench.call(text=text)) for text in texts)))

    assert [reply.text for reply in replies] == texts
    assert fake.stats.faults > 10
    assert fake.stats.repeated_ok == 0
