"""Gives each call a trace of its own, waits for its spans, and adds them to its reply."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from math import isfinite
from time import monotonic
from typing import Any
from urllib.parse import quote
from weakref import finalize

from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import Tracing
from promptgauge.model.secrets import MASK, is_secret_name, masked
from promptgauge.model.transcript import RetrievalStep, Span, Step, steps_as_data, steps_from_data
from promptgauge.model.wording import clipped
from promptgauge.providers.encoding import encode
from promptgauge.providers.failures import Failure
from promptgauge.providers.secrets import Redactor
from promptgauge.providers.tracing.conventions import steps_of_spans, times, tool_name
from promptgauge.providers.tracing.otlp import BadExport, RawSpan, read_export
from promptgauge.providers.tracing.receiver import TOKEN_HEADER, TRACE_HEADER, Inbox, receiver_at
from promptgauge.providers.tracing.trace import Trace
from promptgauge.providers.transcripts.limits import check_length, check_size

TOKEN_VARIABLE = "PROMPTGAUGE_TRACE_TOKEN"
_USUAL_PORT = 4318
_POLL_S = 0.02
_SILENT_CALLS = 3
_MAX_ATTRIBUTES = 32
_MAX_ATTRIBUTE_CHARS = 120
_SET_UP = {
    "function": "Turn on the app's OpenTelemetry instrumentation.",
    "script": "Turn on the app's OpenTelemetry instrumentation, and install OpenTelemetry's SDK where it runs.",
    "command": "The program must export its spans by OTLP over HTTP before it exits.",
    "http": "The service must continue the `traceparent` header's trace, and export to {endpoint}.",
}


class Tracer:
    def __init__(self, tracing: Tracing, env: Mapping[str, str]) -> None:
        self._timeout_s, self._env = tracing.timeout_s, env
        self._given_token = env.get(TOKEN_VARIABLE, "").strip()
        self._inbox = Inbox(self._given_token or secrets.token_hex(16))
        self._receiver = receiver_at(tracing.port or (_USUAL_PORT if self._given_token else 0))
        self._endpoint = f"http://127.0.0.1:{self._receiver.port}"
        self._receiver.inboxes.append(self._inbox)
        finalize(self, self._receiver.inboxes.remove, self._inbox)
        # By model, how many calls have gone without a span. A model that has sent any is in `_heard`.
        self._silent: Counter[str] = Counter()
        self._heard: set[str] = set()

    def check_reaches(self, kind: str) -> None:
        if kind == "http" and not self._given_token:
            raise SetupError(
                f"To trace a service, set {TOKEN_VARIABLE} to a random text, and start the service with "
                f"OTEL_EXPORTER_OTLP_HEADERS={TOKEN_HEADER}=THAT_TEXT."
            )

    def environment(self, traceparent: str | None = None) -> dict[str, str]:
        """For a script's workers or, with `traceparent`, for the program that makes that one call."""
        headers = ",".join(f"{name}={quote(value, safe='')}" for name, value in self._headers(traceparent).items())
        env = {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_TRACES_SAMPLER": "always_on", "OTEL_SDK_DISABLED": "false"}
        env |= {"OTEL_BSP_SCHEDULE_DELAY": "50", "OTEL_BSP_MAX_QUEUE_SIZE": "16384"}
        # OpenInference spends an attribute on each field of each message, and the default keeps 128.
        env["OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"] = "20000"
        for signal in ("", "TRACES_", "METRICS_", "LOGS_"):
            prefix, path = f"OTEL_EXPORTER_OTLP_{signal}", signal and f"/v1/{signal[:-1].lower()}"
            env |= {f"{prefix}ENDPOINT": self._endpoint + path, f"{prefix}HEADERS": headers}
            env[f"{prefix}PROTOCOL"] = "http/protobuf"
        if any(name.lower().endswith("_proxy") for name in self._env):
            direct = self._env.get("no_proxy") or self._env.get("NO_PROXY") or ""
            env["no_proxy"] = env["NO_PROXY"] = direct if direct == "*" else f"{direct},127.0.0.1".lstrip(",")
        return env | ({"TRACEPARENT": traceparent} if traceparent else {})

    def for_worker(self, traceparent: str) -> dict[str, Any]:
        headers, port = self._headers(traceparent), self._receiver.port
        return {"traceparent": traceparent, "headers": headers, "port": port, "timeout_s": self._timeout_s}

    async def answer(
        self, kind: str, answer: Callable[[Call], Awaitable[Reply]], call: Call, redactor: Redactor
    ) -> Reply:
        model = call.model.name
        if self._silent[model] >= _SILENT_CALLS and model not in self._heard:
            raise Failure("final", f"No span has arrived from any call, so this one was not made. {self._advice(kind)}")
        trace = Trace()
        self._inbox.traces[trace.id] = trace
        redactor.add(self._inbox.token)
        try:
            call = replace(call, traceparent=trace.traceparent)
            reply = await (self._in_process(answer, call, trace) if kind == "function" else answer(call))
            if kind == "http" or reply.transcript is None or trace.spans() or trace.fault:
                await self._wait(trace, kind, model)
                _add(trace.spans(), reply, redactor)
            return reply
        finally:
            del self._inbox.traces[trace.id]

    async def _in_process(self, answer: Callable[[Call], Awaitable[Reply]], call: Call, trace: Trace) -> Reply:
        from promptgauge.sandbox.span_capture import capturing

        with capturing(trace.traceparent) as capture:
            reply = await answer(call)
            deadline = monotonic() + self._timeout_s
            while not capture.has_ended() and monotonic() < deadline:
                await asyncio.sleep(_POLL_S)
        try:
            for span in read_export(capture.as_otlp(), "", is_json=True):
                trace.add(span)
        except BadExport as problem:
            trace.fault = str(problem)
        return reply

    async def _wait(self, trace: Trace, kind: str, model: str) -> None:
        replied_at = monotonic()
        # Spans that are all there when a script, program or function ends were sent by it on its way out.
        is_whole = kind != "http" and not trace.lacks()
        while not (trace.fault or is_whole) and (trace.lacks() or not trace.has_settled(replied_at)):
            if monotonic() > replied_at + self._timeout_s:
                raise self._incomplete(trace, kind, model)
            await asyncio.sleep(_POLL_S)
        self._heard.add(model)
        if trace.fault:
            raise Failure("final", f"The trace cannot be read: {trace.fault}.")

    def _incomplete(self, trace: Trace, kind: str, model: str) -> Failure:
        lacks = trace.lacks() or "no span covers the whole request, so more may be on their way"
        self._silent[model] += not trace.spans()
        advice = "Raise tracing.timeoutMs if it needs longer." if trace.spans() else self._advice(kind)
        return Failure("final", f"The trace was incomplete {self._timeout_s:g} s after the reply: {lacks}. {advice}")

    def _advice(self, kind: str) -> str:
        refused = f"The receiver refused spans: {self._receiver.refused}. " if self._receiver.refused else ""
        return refused + _SET_UP[kind].format(endpoint=self._endpoint)

    def _headers(self, traceparent: str | None) -> dict[str, str]:
        return {TOKEN_HEADER: self._inbox.token} | ({TRACE_HEADER: traceparent.split("-")[1]} if traceparent else {})


def _add(spans: list[RawSpan], reply: Reply, redactor: Redactor) -> None:
    """What the app returns itself is its own account, and stands."""
    own, steps = reply.transcript or [], steps_of_spans(spans)
    if steps is not None and (reply.transcript is None or (own and all(map(_is_retrieval, own)))):
        check_length(steps, "transcript")
        data = steps_as_data([step for step in steps if not (own and _is_retrieval(step))])
        check_size(len(encode(data)))
        reply.transcript = own + steps_from_data(redactor.without_secrets(data))
    reply.spans = [_kept(span, redactor) for span in spans]


def _is_retrieval(step: Step) -> bool:
    return isinstance(step, RetrievalStep)


def _kept(span: RawSpan, redactor: Redactor) -> Span:
    def scrubbed(text: str) -> str:
        return clipped(masked(redactor.scrub(text)), 300)

    attributes: dict[str, Any] = {}
    for name, value in span.attributes.items():
        is_short = isinstance(value, str) and len(value) <= _MAX_ATTRIBUTE_CHARS
        is_number = isinstance(value, int | float) and isfinite(value)
        if (is_short or is_number) and len(attributes) < _MAX_ATTRIBUTES and "_messages." not in name:
            attributes[scrubbed(name)] = value if is_number else MASK if is_secret_name(name) else scrubbed(value)
    title, tool, error = (text and scrubbed(text) for text in (span.name, tool_name(span), span.error))
    return Span(name=title or "", tool=tool, error=error, attributes=attributes, **times(span))
