import gzip
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.sdk.trace import TracerProvider

from promptgauge import PromptgaugeError, evaluate
from tests.agents import traced_app

APP = Path(traced_app.__file__)
CITIES = [f"city {number}" for number in range(6)]
TOKEN = "a-token-for-this-run"


def traced(model, cases=CITIES, checks=(), **settings):
    config = {"tracing": {"enabled": True, **settings}}
    return evaluate(config, cases=cases, models=[model], checks=checks, max_concurrency=3).results


def assert_each_has_its_own_steps(results):
    for city, result in zip(CITIES, results, strict=True):
        assert result.error is None
        assert [(step.name, step.arguments, step.result) for step in result.transcript] == [
            ("find", {"city": city}, "ok"),
            ("book", {"city": city}, "ok"),
        ]
        assert [span.name for span in result.spans] == ["agent", "execute_tool find", "execute_tool book"]
        assert "written-down" not in result.model_dump_json()


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("PROMPTGAUGE_TRACE_TOKEN", TOKEN)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_functions_spans_reach_their_own_cases():
    tracer = TracerProvider().get_tracer("app")
    assert_each_has_its_own_steps(traced(lambda prompt: traced_app.work(tracer, prompt)))


@pytest.mark.slow
@pytest.mark.parametrize("model", [f"file://{APP}", f"exec:{sys.executable} {APP}"], ids=["script", "program"])
def test_a_script_or_program_needs_no_change(model, monkeypatch, fake):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", fake.env["OPENROUTER_BASE_URL"])
    assert_each_has_its_own_steps(traced(model))
    assert not fake.requests


def test_a_services_batches_are_waited_for(port):
    address, headers = f"http://127.0.0.1:{port}/v1/traces", {"x-promptgauge-token": TOKEN}
    provider = traced_app.exporting(300, endpoint=address, headers=headers, compression=Compression.Gzip)
    with traced_app.service(provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = {"id": f"http://127.0.0.1:{server.server_port}", "config": {"body": "{{prompt}}"}}
        results = traced(model, otlp={"http": {"port": port}})
        server.shutdown()
    provider.shutdown()
    assert_each_has_its_own_steps(results)


def test_a_service_cannot_be_traced_without_a_token(fake):
    with pytest.raises(PromptgaugeError, match="set PROMPTGAUGE_TRACE_TOKEN"):
        traced(fake.env["OPENROUTER_BASE_URL"])


def test_a_span_that_never_ends_is_an_error_for_its_case_alone():
    tracer = TracerProvider().get_tracer("app")
    left, whole = traced(lambda prompt: traced_app.work(tracer, prompt), ["open", "Oslo"], timeoutMs=100)
    assert "the span 'forgotten' has not ended" in left.error
    assert len(whole.transcript) == 2


def test_an_app_that_sends_no_spans_is_soon_called_no_more():
    asked = []
    results = traced(lambda prompt: asked.append(prompt) or "Hello.", list("abcdefghijkl"), timeoutMs=50)
    assert all("Turn on the app's OpenTelemetry" in result.error for result in results)
    assert len(asked) <= 5


def span(context, number, name="step", **attributes):
    _, trace_id, parent, _ = context["traceparent"].split("-")
    return {
        "traceId": trace_id,
        "spanId": f"{number:016x}",
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": str(number * 10**9),
        "endTimeUnixNano": str(number * 10**9 + 5 * 10**6),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def export(port, spans, **headers):
    body = spans if isinstance(spans, bytes) else json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    headers = {"content-type": "application/json", "x-promptgauge-token": TOKEN, **headers}
    return httpx.post(f"http://127.0.0.1:{port}/v1/traces", content=body, headers=headers, trust_env=False).status_code


def test_the_receiver_refuses_other_tokens_and_what_is_too_large_or_broken(port):
    def app(prompt, context):
        statuses = [
            export(port, [span(context, 1, "intruder")], **{"x-promptgauge-token": "another"}),
            export(port, gzip.compress(b" " * 33 * 2**20, 1), **{"content-encoding": "gzip"}),
            export(port, b"[1"),
            export(port, [span(context, 2) | ({"endTimeUnixNano": "soon"} if prompt == "bad" else {})]),
        ]
        return json.dumps(statuses)

    bad, good = traced(app, ["bad", "good"], otlp={"http": {"port": port}})
    assert bad.error == "The trace cannot be read: a span is malformed."
    assert (good.output, [one.name for one in good.spans]) == ("[401, 413, 400, 200]", ["step"])
    assert good.transcript is None


def test_openinference_spans_become_steps_without_their_secrets(port, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2hunter2")
    kind, call = "openinference.span.kind", "llm.output_messages.0.message.tool_calls.{}.tool_call.function.{}".format
    asking = {kind: "LLM", "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hi"}
    asking |= {call(0, "name"): "sky", call(0, "arguments"): '{"city": "Oslo"}', call(1, "name"): "unrecorded"}
    found = {"retrieval.documents.0.document.id": "d1", "retrieval.documents.0.document.content": "A passage."}

    def app(prompt, context):
        ran = {kind: "TOOL", "tool.name": "sky", "input.value": "Oslo", "output.value": os.environ["SHOP_KEY"]}
        spans = [span(context, 1, **asking), span(context, 2, **ran), span(context, 3, **{kind: "RETRIEVER"}, **found)]
        return str(export(port, spans))

    check = {"type": "trace-span-duration", "value": {"pattern": "sky", "max": 4}}
    [result] = traced(app, ["q"], [check], otlp={"http": {"port": port}})
    assert [
        step.model_dump(exclude_none=True, exclude={"started_at", "duration_ms"}) for step in result.transcript
    ] == [
        {"type": "message", "role": "user", "content": "Hi"},
        {"type": "tool", "name": "sky", "arguments": {"city": "Oslo"}, "result": "[redacted]"},
        {"type": "tool", "name": "unrecorded"},
        {"type": "retrieval", "documents": [{"id": "d1", "text": "A passage."}]},
    ]
    assert result.checks[0].reason == "The slowest span, step, took 5 ms; the limit is 4 ms."
    assert "hunter2" not in result.model_dump_json()


def test_spans_with_no_root_are_not_whole_until_a_batch_follows_the_reply(port):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, second = (span(self.headers, number, **{"tool.name": f"t{number}"}) for number in (1, 2))
            export(port, [first])
            threading.Timer(0.5, export, [port, [second]]).start()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Done.")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        [result] = traced(f"http://127.0.0.1:{server.server_port}", ["q"], otlp={"http": {"port": port}})
    assert [step.name for step in result.transcript] == ["t1", "t2"]


def test_a_secret_does_not_survive_as_a_metrics_name(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2hunter2")

    outcome = evaluate(cases=["q"], models=lambda _: {"output": "a", "metrics": {"hunter2hunter2": 2}})

    assert [result.metrics for result in outcome.results] == [{"[redacted]": 2}]
