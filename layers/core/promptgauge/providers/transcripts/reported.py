"""Reads the steps and metrics that an app gives beside its output."""

import re
from collections.abc import Iterable
from math import isfinite
from typing import Any

from pydantic_core import from_json, to_json

from promptgauge.model.inputs.variant import Message
from promptgauge.model.transcript import MessageStep, Passage, RetrievalStep, Step, ToolStep
from promptgauge.providers.encoding import as_output, encode
from promptgauge.providers.transcripts.limits import MAX_DEPTH, as_data, check_length, check_size, kind_name, malformed
from promptgauge.providers.transcripts.messages import mappings, steps_of_messages, tool_step
from promptgauge.sandbox.worker import plain

MAX_METRICS = 200
# An app may report the image that it was sent, which is stored already: as a part, or within its prompt's JSON.
_FILE_DATA = re.compile(rb'("(?:url|image_url|file_data)\\?": ?\\?")data:([\w/.+-]{1,100});base64,[\w+/=]*+')
_MAX_METRIC = 1e100
_MAX_METRIC_NAME_CHARS = 200


def steps_of(fields: dict[str, Any]) -> list[Step] | None:
    """None if the reply reports no steps, which is not the same as an empty list of them."""
    given = {key: fields[key] for key in ("context", "messages", "toolCalls") if fields.get(key) is not None}
    if not given:
        return None
    given = _as_json(given)
    steps: list[Step] = []
    if "context" in given:
        steps.append(RetrievalStep(type="retrieval", documents=passages(given["context"])))
    if "messages" in given:
        steps += steps_of_messages(as_data(given["messages"], "messages"))
    if "toolCalls" in given and not any(isinstance(step, ToolStep) for step in steps):
        before_answer = len(steps) - bool(steps and final_text(steps[-1:]))
        steps[before_answer:before_answer] = tool_steps(as_data(given["toolCalls"], "toolCalls"))
    if len(steps) == 1 and "context" in given and len(given) > 1:
        # Passages alone would say nothing about tools, and this reply says that none was called.
        steps.append(MessageStep(type="message", role="assistant", content=as_output(fields.get("output") or "")))
    check_length(steps, "transcript")
    return steps


def tool_steps(calls: Any) -> list[Step]:
    return [tool_step(call, f"toolCalls[{number}]") for number, call in enumerate(mappings(calls, "toolCalls"))]


def final_text(steps: list[Step], sent: Iterable[Message] = ()) -> str | None:
    """An earlier reply, which the app was `sent` as history, does not answer the message after it."""
    asked_since = False
    for step in reversed(steps):
        if isinstance(step, MessageStep) and step.role == "assistant":
            is_history = asked_since and {"role": "assistant", "content": step.content} in sent
            return None if is_history else as_output(step.content)
        asked_since |= isinstance(step, MessageStep) and step.role == "user"
    return None


def passages(context: Any) -> list[Passage]:
    entries = [context] if isinstance(context, str) else context
    if not isinstance(entries, list):
        raise malformed("context", f"must be a list of passages, not {kind_name(context)}")
    check_length(entries, "context")
    return [_passage(entry, f"context[{number}]") for number, entry in enumerate(entries)]


def metrics_of(given: Any) -> dict[str, float] | None:
    if given is None:
        return None
    given = _as_json(given)
    if not isinstance(given, dict) or len(given) > MAX_METRICS:
        raise malformed("metrics", f"must be a mapping of up to {MAX_METRICS} names to numbers")
    for name, value in given.items():
        if not 0 < len(name) <= _MAX_METRIC_NAME_CHARS:
            raise malformed("metrics", f"must have names of 1 to {_MAX_METRIC_NAME_CHARS} characters")
        if not (isinstance(value, int | float) and abs(value) < _MAX_METRIC and isfinite(value)):
            raise malformed(f"metric {name!r}", f"must be a finite number, not {kind_name(value)}")
    return {name: float(value) for name, value in given.items()} or None


def _passage(entry: Any, place: str) -> Passage:
    if isinstance(entry, str):
        return Passage(text=entry)
    fields = entry if isinstance(entry, dict) else {}
    text = next((fields[key] for key in ("text", "content", "page_content", "pageContent") if key in fields), None)
    id_ = fields.get("id")
    if not (isinstance(text, str) or (text is None and id_ is not None)) or isinstance(id_, dict | list):
        raise malformed(place, "must be text, or {id, text}")
    return Passage(id=None if id_ is None else str(id_), text=text or "")


def _as_json(value: Any) -> Any:
    """A copy with only JSON's types, since a function may return an SDK's objects, and change them later."""
    try:
        try:
            data = to_json(value, inf_nan_mode="null", fallback=plain)
        except ValueError as problem:
            if "surrogate" not in str(problem):
                raise
            data = encode(value)
        data = _FILE_DATA.sub(rb"\1[\2 file]", data) if b";base64," in data else data
        check_size(len(data))
        return from_json(data)
    except (TypeError, ValueError, RecursionError):
        raise malformed("transcript", f"must be JSON data that nests at most {MAX_DEPTH} deep") from None
