"""Takes a call's spans straight from OpenTelemetry's SDK, so that none waits in an exporter's batch.

A worker loads it in the user's own Python, so it imports nothing of promptgauge's.
"""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from http.client import HTTPConnection
from typing import Any

# Past the receiver's limit, so that it is the receiver that refuses a trace.
_MOST_SPANS = 10_001
_changed = threading.Condition()
# By trace id. A worker makes one call at a time, so there `None` takes the spans of every trace.
_captures: dict[int | None, Capture] = {}


class Capture:
    def __init__(self) -> None:
        self.spans: dict[int, Any] = {}

    def has_ended(self) -> bool:
        with _changed:
            return all(span.end_time for span in self.spans.values())

    def as_otlp(self) -> bytes:
        with _changed:
            spans = list(self.spans.values())
        document = {"resourceSpans": [{"scopeSpans": [{"spans": [_span(span) for span in spans]}]}]}
        return json.dumps(document, ensure_ascii=False).encode(errors="replace")


@contextmanager
def capturing(traceparent: str, *, alone: bool = False) -> Iterator[Capture]:
    """Spans that start inside it become children of `traceparent`."""
    from opentelemetry import context, trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _listen()
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    key = None if alone else int(traceparent.split("-")[1], 16)
    capture = _captures[key] = Capture()
    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    try:
        yield capture
    finally:
        context.detach(token)
        del _captures[key]


def run_traced(run: Any, request: dict[str, Any]) -> Any:
    """A worker's call, whose spans are at the receiver before its answer leaves."""
    tracing = request["tracing"]
    try:
        _listen()
    except ImportError:
        return run(request)
    with capturing(tracing["traceparent"], alone=True) as capture:
        answer = run(request)
        with _changed:
            _changed.wait_for(capture.has_ended, tracing["timeout_s"] if answer[0] == "returned" else 0)
    headers = {**tracing["headers"], "content-type": "application/json"}
    connection = HTTPConnection("127.0.0.1", tracing["port"], timeout=tracing["timeout_s"])
    with suppress(OSError):  # the receiver then reports what it lacks
        connection.request("POST", "/v1/traces", capture.as_otlp(), headers)
        connection.getresponse().read()
    connection.close()
    return answer


@lru_cache(maxsize=1)
def _listen() -> None:
    """On the class, since an app may make providers of its own at any time, and need not make one global."""
    from opentelemetry.sdk.trace import Span

    start, end = Span.start, Span.end
    process = os.getpid()

    def started(span: Any, *args: Any, **kwargs: Any) -> None:
        start(span, *args, **kwargs)
        capture = _captures.get(span.context.trace_id) or _captures.get(None)
        if capture and len(capture.spans) < _MOST_SPANS and os.getpid() == process:
            with _changed:
                capture.spans[id(span)] = span

    def ended(span: Any, *args: Any, **kwargs: Any) -> None:
        end(span, *args, **kwargs)
        with _changed:
            _changed.notify_all()

    Span.start, Span.end = started, ended  # type: ignore[method-assign,assignment]


def _span(span: Any) -> dict[str, Any]:
    return {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": str(span.name),
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time or 0),
        "attributes": _attributes(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
    }


def _attributes(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": str(key), "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and abs(value) < 2**63:
        return {"intValue": str(value)}
    if isinstance(value, float) and abs(value) < float("inf"):
        return {"doubleValue": value}
    if isinstance(value, (list, tuple)):
        return {"arrayValue": {"values": [_value(entry) for entry in value]}}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(value)}}
    return {} if value is None else {"stringValue": str(value)}
