"""What the protocols' replies have in common. A 200 can still be a failure, and a failure can still be billed."""

import math
from typing import Any, NamedTuple

from promptgauge.providers.answers import finish_reason
from promptgauge.providers.encoding import as_amount, as_count, as_output, decode
from promptgauge.providers.failures import Failure, failure_in

_TEXT_PARTS = ("text", "output_text", "refusal", "reasoning_text", "summary_text")


class TokenUsage(NamedTuple):
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int
    total_tokens: int | None
    cost_usd: float | None
    # Both are part of the input, and the second is part of the first.
    cache_write_tokens: int = 0
    hour_write_tokens: int = 0
    # The service tier that answered, which may not be the one asked for.
    tier: str | None = None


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
    usage = mapping(data.get("usage"))
    read = as_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    written = as_count(usage.get("completion_tokens", usage.get("output_tokens")))
    total = as_count(usage.get("total_tokens"))
    if read is not None:
        # Some vendors bill reasoning as output but count it only in the total.
        written = written if total is None else max(written or 0, total - read)
        total = total or read + (written or 0)
    details = mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    cost_usd = as_amount(mapping(usage.get("cost")).get("total_cost", usage.get("cost")))
    if usage.get("is_byok"):  # with the user's own vendor key, OpenRouter's `cost` is only its fee
        upstream = as_amount(mapping(usage.get("cost_details")).get("upstream_inference_cost"))
        cost_usd = None if upstream is None else upstream + (cost_usd or 0.0)
    cached = as_count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))) or 0
    kept = as_count(details.get("cache_write_tokens")) or 0
    return TokenUsage(read, written, cached, total, cost_usd, kept, tier=text_of(data.get("service_tier")) or None)


def usage_beside_cache(usage: dict[str, Any], names: tuple[str, str, str, str]) -> TokenUsage:
    """For a vendor whose count of input leaves out the cache's. `names`: input, output, cache reads, cache writes."""
    fresh, written, read, kept = (as_count(usage.get(name)) for name in names)
    if fresh is None or written is None:
        return TokenUsage(None, None, 0, None, None)
    sent = fresh + (read or 0) + (kept or 0)
    return TokenUsage(sent, written, read or 0, sent + written, None, kept or 0)


def tool_call(call_id: object, name: object, arguments: object) -> dict[str, Any]:
    function = {"name": name, "arguments": as_output({} if arguments is None else arguments)}
    return {"id": call_id, "type": "function", "function": function}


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


def output_of(text: str, calls: list[dict[str, Any]], ending: object, reasoning: str) -> Output:
    reason = finish_reason(ending)
    if not (text or calls or reason == "length"):
        raise Failure("passing", "The model returned no text.")
    return Output(text, calls or None, reason, reasoning or None)


def text_of(content: object) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part for part in mappings(content) if part.get("type", "text") in _TEXT_PARTS)
    return "".join(text for part in parts if isinstance(text := part.get("text") or part.get("refusal"), str))


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
