"""Reads a vendor's reply. A 200 can still be a failure, and a failure can still be billed."""

import math
from typing import Any, NamedTuple

from promptgauge.providers.answers import finish_reason
from promptgauge.providers.encoding import as_amount, as_count, decode
from promptgauge.providers.failures import Failure, failure_in

_TEXT_PARTS = ("text", "output_text", "refusal", "reasoning_text", "summary_text")


class TokenUsage(NamedTuple):
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int
    total_tokens: int | None
    cost_usd: float | None


class Output(NamedTuple):
    text: str
    tool_calls: list[dict[str, Any]] | None
    finish_reason: str | None
    reasoning: str | None


def read_json(body: bytes) -> dict[str, Any]:
    try:
        data = decode(body)
    except ValueError:
        data = None
    if not isinstance(data, dict):
        start = " ".join(body.decode(errors="replace").split())
        raise Failure("passing", f"The reply is not a JSON object: {start}" if start else "The reply is empty.")
    return data


def usage_of(data: dict[str, Any]) -> TokenUsage:
    usage = _mapping(data.get("usage"))
    read = as_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    written = as_count(usage.get("completion_tokens", usage.get("output_tokens")))
    total = as_count(usage.get("total_tokens"))
    if read is not None:
        # Some vendors bill reasoning as output but count it only in the total.
        written = written if total is None else max(written or 0, total - read)
        total = total or read + (written or 0)
    details = _mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    cost_usd = as_amount(usage.get("cost"))
    if usage.get("is_byok"):  # with the user's own vendor key, OpenRouter's `cost` is only its fee
        upstream = as_amount(_mapping(usage.get("cost_details")).get("upstream_inference_cost"))
        cost_usd = None if upstream is None else upstream + (cost_usd or 0.0)
    return TokenUsage(read, written, as_count(details.get("cached_tokens")) or 0, total, cost_usd)


def chat_output(data: dict[str, Any]) -> Output:
    choice = next(iter(_mappings(data.get("choices"))), {})
    if error := data.get("error") or choice.get("error"):
        raise failure_in(error)
    message = _mapping(choice.get("message"))
    calls = _mappings(message.get("tool_calls"))
    if legacy := _mapping(message.get("function_call")):
        calls = calls or [{"type": "function", "function": legacy}]
    text, refusal = _text(message.get("content")), _text(message.get("refusal"))
    if refusal and not text.strip():
        return Output(refusal, None, "stop", None)
    thoughts = [part.get("thinking") for part in _mappings(message.get("content"))]
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning")) or "".join(map(_text, thoughts))
    return _output(text, calls, choice.get("finish_reason"), reasoning)


def responses_output(data: dict[str, Any]) -> Output:
    if error := data.get("error"):
        raise failure_in(error)
    items = _mappings(data.get("output"))
    calls = [
        {
            "id": item.get("call_id"),
            "type": "function",
            "function": {key: item.get(key) for key in ("name", "arguments")},
        }
        for item in items
        if item.get("type") == "function_call"
    ]
    text = "".join(_text(item.get("content")) for item in items if item.get("type") == "message")
    thoughts = (_text(item.get("content") or item.get("summary")) for item in items if item.get("type") == "reasoning")
    ending = _mapping(data.get("incomplete_details")).get("reason") or data.get("status")
    return _output(text, calls, ending, "".join(thoughts))


def vectors_of(data: dict[str, Any], wanted: int) -> list[list[float]]:
    if error := data.get("error"):
        raise failure_in(error)
    try:
        rows = sorted(data["data"], key=lambda row: row.get("index", 0))
        vectors = [[value + 0.0 for value in row["embedding"]] for row in rows]
    except (AttributeError, KeyError, TypeError, OverflowError):
        vectors = []
    sizes = {len(vector) for vector in vectors}
    if len(vectors) != wanted or len(sizes) != 1 or 0 in sizes or not math.isfinite(sum(map(sum, vectors))):
        raise Failure("final", "The reply does not hold one embedding for each text.")
    return vectors


def _output(text: str, calls: list[dict[str, Any]], ending: object, reasoning: str) -> Output:
    reason = finish_reason(ending)
    if not (text or calls or reason == "length"):
        raise Failure("passing", "The model returned no text.")
    return Output(text, calls or None, reason, reasoning or None)


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    parts = (part for part in _mappings(content) if part.get("type", "text") in _TEXT_PARTS)
    return "".join(text for part in parts if isinstance(text := part.get("text") or part.get("refusal"), str))


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
