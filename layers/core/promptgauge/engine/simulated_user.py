"""Has a model play the user. The variants of a case meet the same user for as long as they answer alike."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Message, Model
from promptgauge.model.results.result import Result, TurnResult
from promptgauge.model.results.run import Slot
from promptgauge.providers.caller import Caller
from promptgauge.templates.conversations import history_of
from promptgauge.templates.render import as_json

STOP = "###STOP###"
_BRIEF = """You are playing a person who is chatting with an assistant. You are the user, never the assistant.

This is who you are and what you want:
{instructions}

Write only your next message to the assistant, in the first person, in a sentence or two. Tell it only what it needs \
now, and invent no facts. When you have what you wanted, or it is clear that you cannot get it, write only {stop}"""
_GREETING = "Hello! How can I help you?"
_OTHER_SIDE = {"user": "assistant", "assistant": "user"}

# The repeat, and every message so far.
_Point = tuple[int, tuple[str, ...]]


@dataclass
class UserOfCase:
    case: Case
    caller: Caller
    model: Model | None
    settings: Mapping[str, Any]
    # None where the user ended the conversation.
    _said: dict[_Point, str | None] = field(default_factory=dict)
    _asking: defaultdict[_Point, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def recall(self, earlier: Result) -> None:
        turns = earlier.turns or []
        for n, turn in enumerate(turns):
            self._said.setdefault(_point(earlier, turns[:n]), turn.user)
        if earlier.output is not None:
            self._said.setdefault(_point(earlier, turns), None)

    async def next_message(self, turns: list[TurnResult], result: Result) -> str | None:
        """None once the user is done. What the call costs is added to `result`, with its judges' cost."""
        point = _point(result, turns)
        async with self._asking[point]:
            if point not in self._said:
                self._said[point] = await self._ask(turns, result)
        return self._said[point]

    async def _ask(self, turns: list[TurnResult], result: Result) -> str | None:
        if self.model is None:
            raise CallFailed("This run has no model to play the user.")

        def accept(text: str) -> None:
            if not text.strip():
                raise CallFailed("It wrote nothing.")
            if not (turns or text.partition(STOP)[0].strip()):
                raise CallFailed("It ended the conversation before saying anything, so there is nothing to grade.")

        messages = messages_for_user(self.case, turns)
        call = Call(self.model, messages, as_json(messages, indent=2), added=dict(self.settings), repeat=result.repeat)
        try:
            reply = await self.caller.complete(call, accept)
        except CallFailed as failure:
            raise CallFailed(f"The simulated user failed. {failure.detail}") from None
        if reply.cost_usd is not None:
            result.judge_cost_usd = (result.judge_cost_usd or 0.0) + reply.cost_usd
        return None if turns and STOP in reply.text else reply.text.partition(STOP)[0].strip()


class SimulatedUsers:
    """The slots of a case come together, so only the latest case's user is kept."""

    def __init__(self, caller: Caller, default: Model | None, settings: Mapping[str, Any]) -> None:
        self._caller, self._default, self._settings = caller, default, settings
        self._latest: UserOfCase | None = None

    def of(self, slot: Slot) -> UserOfCase:
        case = slot.case
        if self._latest is None or self._latest.case != case:
            own = case.simulated_user.model if case.simulated_user else None
            self._latest = UserOfCase(case, self._caller, own or self._default, self._settings)
            for earlier in slot.conversations:
                self._latest.recall(earlier)
        return self._latest


def messages_for_user(case: Case, turns: list[TurnResult]) -> list[Message]:
    """The model that plays the user writes as the assistant, so the roles are swapped."""
    assert case.simulated_user
    history = [message for message in history_of(case, turns) if message["role"] in _OTHER_SIDE]
    if not history or history[0]["role"] == "user":
        history.insert(0, {"role": "assistant", "content": _GREETING})
    return [
        {"role": "system", "content": _BRIEF.format(instructions=case.simulated_user.instructions, stop=STOP)},
        *({"role": _OTHER_SIDE[message["role"]], "content": message["content"]} for message in history),
    ]


def _point(result: Result, turns: list[TurnResult]) -> _Point:
    return result.repeat, tuple(text for turn in turns for text in (turn.user, turn.reply or ""))
