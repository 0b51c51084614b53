"""The keys of the mapping that an app may give in place of its output."""

from typing import Any

CONTENT_KEYS = frozenset({"output", "messages", "toolCalls"})
REPLY_KEYS = CONTENT_KEYS | {
    *("context", "metrics", "metadata", "cost", "tokenUsage", "error", "finishReason", "latencyMs")
}
# What else promptfoo's providers return.
PROMPTFOO_KEYS = frozenset({"cached", "logProbs", "prompt", "raw", "guardrails", "isRefusal", "sessionId", "format"})


def is_reply(value: Any) -> bool:
    """For a service's or a log's data, which may well be an output that only looks like a reply."""
    return isinstance(value, dict) and not CONTENT_KEYS.isdisjoint(value) and value.keys() <= REPLY_KEYS
