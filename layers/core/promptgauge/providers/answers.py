"""Finds the answer in a reply: without its reasoning, and only if the model got as far as giving one."""

import re

from promptgauge.model.inputs.call import Call, Reply
from promptgauge.providers.encoding import as_output
from promptgauge.providers.failures import Failure
from promptgauge.templates.prompts import texts_in

_ENDINGS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("end_turn", "stop_sequence", "eos", "completed"), "stop"),
    **dict.fromkeys(("tool_use", "function_call"), "tool_calls"),
}
_FILTERED = re.compile(r"filter|safety|recitation|prohibited|blocklist|spii|guardrail|sensitive")
_BROKEN = re.compile(r"error|abort|insufficient_system|malformed|failed|cancel|incomplete|in_progress|queued")
_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_OPENS = re.compile(rf"\s*+({'|'.join(map(re.escape, _TAGS))})", re.IGNORECASE | re.ASCII)


def finish_reason(given: object) -> str | None:
    """In OpenAI's words. Raises if the provider broke the reply off."""
    if not (isinstance(given, str) and given):
        return None
    reason = as_output(given).lower()[:100]
    if _FILTERED.search(reason):
        raise Failure("final", "The provider's content filter withheld the reply.")
    if _BROKEN.search(reason):
        raise Failure("passing", f"The provider stopped with an error part of the way through its reply ({reason}).")
    return _ENDINGS.get(reason, reason)


def keep_answer(reply: Reply, call: Call) -> None:
    """Leaves the answer alone in `reply.text`, or raises if there is none."""
    thoughts, text = _split(reply.text, call)
    if thoughts:
        reply.reasoning = "\n\n".join(filter(None, [reply.reasoning, *map(str.strip, thoughts)])) or None
    if not text or text.isspace():
        if reply.tool_calls:
            text = as_output(reply.tool_calls)
        elif reply.finish_reason == "length":
            raise Failure("final", f"The model reached its token limit before it wrote any text. {limit_advice(call)}")
        elif thoughts:
            raise Failure("final", "The model wrote its reasoning, but no answer.")
    reply.text = text


def limit_advice(call: Call) -> str:
    if "max_tokens" in call.added:
        return f"This plan allows {call.added['max_tokens']:,} output tokens: try a model that reasons less."
    return "Raise max_tokens."


def _split(text: str, call: Call) -> tuple[list[str], str]:
    # Where the server's chat template opened the reasoning, only its end is in the reply.
    before, end, _ = text.partition("\n</think>")
    rest = f"<think>{text}" if end and "<think>" not in before else text
    thoughts: list[str] = []
    at = 0
    while (opened := _OPENS.match(rest, at)) and not _asks_for(opened[1].lower(), call):
        closed = re.compile(re.escape(_TAGS[opened[1].lower()]), re.IGNORECASE).search(rest, opened.end())
        thoughts.append(rest[opened.end() : closed.start() if closed else None])
        at = closed.end() if closed else len(rest)
    return thoughts, rest[at:].lstrip() if thoughts else text


def _asks_for(tag: str, call: Call) -> bool:
    prompt = "".join(texts_in([call.messages, call.asked, call.model.config])).lower()
    return tag in prompt or _TAGS[tag] in prompt
