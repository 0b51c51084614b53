"""Makes a reply of what an app returned or logged: its output, or a mapping that has more beside it."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json, to_json

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Reply
from promptgauge.model.inputs.reply_keys import CONTENT_KEYS, PROMPTFOO_KEYS, REPLY_KEYS
from promptgauge.model.inputs.variant import Message
from promptgauge.model.transcript import Step, ToolStep, steps_as_data, steps_from_data
from promptgauge.model.wording import closest
from promptgauge.providers.answers import finish_reason
from promptgauge.providers.encoding import as_amount, as_count, as_output, decode
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Provider

_NEAR = 0.85


def script_fields(value: Any) -> dict[str, Any]:
    """From a script or function, whose other keys are passed over unless they look like a slip."""
    if not (isinstance(value, dict) and (value.keys() & CONTENT_KEYS or value.get("error"))):
        return {"output": value}
    for key in value.keys() - REPLY_KEYS - PROMPTFOO_KEYS:
        if meant := closest(str(key).replace("_", ""), REPLY_KEYS, _NEAR):
            advice = f"Did you mean {meant!r}? Other data goes under 'metadata'."
            raise Failure("final", f"The reply has the key {str(key)[:60]!r}. {advice}")
    return value


def reply_of(fields: dict[str, Any], provider: Provider | None = None, sent: Iterable[Message] = ()) -> Reply:
    cost_usd = as_amount(fields.get("cost"))
    if provider:
        provider.spend(cost_usd)
    if fields.get("error"):
        raise Failure("final", as_output(fields["error"]))
    output, transcript, metrics = fields.get("output"), None, None
    if fields.keys() & {"messages", "toolCalls", "context", "metrics"}:
        from promptgauge.providers.transcripts.reported import final_text, metrics_of, steps_of

        transcript, metrics = steps_of(fields), metrics_of(fields.get("metrics"))
        if transcript and provider:
            transcript = steps_from_data(provider.redactor.without_secrets(steps_as_data(transcript)))
        if output is None and transcript is not None:
            output = final_text(transcript, sent) or _calls(transcript, fields)
    if output is None:
        raise Failure("final", "The provider returned no output.")
    usage = fields.get("tokenUsage")
    tokens = as_count(usage.get("total")) if isinstance(usage, dict) else None
    reply = Reply(_as_text(output), None, as_count(fields.get("latencyMs")) or 0, tokens, cost_usd)
    reply.structured = isinstance(output, dict | list) or None
    reply.finish_reason = finish_reason(fields.get("finishReason"))
    reply.transcript, reply.metrics = transcript, metrics
    if isinstance(metadata := fields.get("metadata"), dict):
        reply.metadata = from_json(as_output(metadata))
    return reply


def recorded_reply(text: str) -> Reply:
    """`text` is the JSON of a reply that a case brings with it. Raises CallFailed."""
    try:
        return reply_of(decode(text.encode()))
    except Failure as failure:
        raise CallFailed(failure.message) from None
    except ValueError:
        raise CallFailed("The recorded reply nests too deeply to be read.") from None


def _calls(transcript: list[Step], fields: dict[str, Any]) -> list[dict[str, Any]] | None:
    """As with a model, the calls are the output of an agent that said nothing."""
    calls = [{"name": step.name, "arguments": step.arguments} for step in transcript if isinstance(step, ToolStep)]
    return calls if calls or fields.get("toolCalls") is not None else None


def _as_text(output: object) -> str:
    if isinstance(output, str):
        return as_output(output)
    from promptgauge.sandbox.worker import plain

    try:
        if isinstance(output, Iterator | bytes):  # these would pass for a list, and for a JSON string
            plain(output)
        return to_json(output, inf_nan_mode="null", fallback=plain).decode()
    except (TypeError, ValueError):
        raise Failure("final", f"The provider's output is neither text nor JSON: {type(output).__name__}.") from None
