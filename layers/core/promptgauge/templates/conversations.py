"""What a model is sent in a conversation: what the prompt opens it with, and then the history."""

from collections.abc import Iterable
from typing import NamedTuple

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message, Variant
from promptgauge.model.results.result import TurnResult
from promptgauge.templates.prompts import each_string, is_bare_input, is_chat, render_prompt, writes_a_chat
from promptgauge.templates.sent import storable

# Stands for the first turn in a prompt that is written for one `{{input}}`.
_FIRST_TURN = "\ue000first turn\ue000"


class Opening(NamedTuple):
    messages: list[Message]
    # Without secrets. None if they cannot be left out.
    public: list[Message] | None

    def sent(self, history: list[Message]) -> list[Message]:
        return _before(self.messages, history)

    def stored(self, history: list[Message]) -> list[Message] | None:
        return None if self.public is None else _before(self.public, history)


async def opening_of(variant: Variant, case: Case, local: LocalAccess | None) -> Opening:
    """A prompt that is one text becomes the system message, unless the first turn fills its `{{input}}`."""
    prompt, variables = variant.prompt, case.variables
    if "input" not in variables or (is_bare_input(prompt.template or "") and not is_chat(variables["input"])):
        case = case.model_copy(update={"variables": variables | {"input": _FIRST_TURN}})
    text, messages = await render_prompt(prompt, case, local, variant.model)
    public = storable(messages, prompt, case, local)
    is_one_text = messages[-1].get("content") == text and not writes_a_chat(prompt.template or "")
    if is_one_text and _FIRST_TURN not in text:
        return Opening(_as_system(messages), public and _as_system(public))
    return Opening(messages, public)


def history_of(case: Case, turns: Iterable[TurnResult]) -> list[Message]:
    initial = case.simulated_user.initial_messages if case.simulated_user else []
    history: list[Message] = [message.model_dump() for message in initial]
    for turn in turns:
        history.append({"role": "user", "content": turn.user})
        if turn.reply is not None:
            history.append({"role": "assistant", "content": turn.reply})
    return history


def as_dialogue(history: Iterable[Message]) -> str:
    return "\n---\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in history)


def _as_system(messages: list[Message]) -> list[Message]:
    text = "\n\n".join(message["content"] for message in messages if message["content"].strip())
    return [{"role": "system", "content": text}] if text else []


def _before(opening: list[Message], history: list[Message]) -> list[Message]:
    first = next((n for n, message in enumerate(history) if message["role"] == "user"), 0)
    filled: list[Message] = each_string(opening, lambda text: text.replace(_FIRST_TURN, history[first]["content"]))
    if filled and filled[-1] != opening[-1] and filled[-1].get("role") == "user":
        return [*filled[:-1], *history[:first], filled[-1], *history[first + 1 :]]
    return [*filled, *history]
