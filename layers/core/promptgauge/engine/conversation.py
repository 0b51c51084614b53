"""Holds one conversation with a model, a turn at a time."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from promptgauge.checks.scoring import as_transformed
from promptgauge.checks.secrets import without_secrets
from promptgauge.engine.budget import Budget, BudgetStopped
from promptgauge.engine.simulated_user import SimulatedUsers
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message
from promptgauge.model.results.result import OF_A_TURN, Result, TurnResult
from promptgauge.model.results.run import Slot
from promptgauge.model.transcript import MessageStep, Step, content_text
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.conversations import as_dialogue, history_of, opening_of
from promptgauge.templates.prompts import each_string

_TOTALS = ("latency_ms", "total_tokens", "cost_usd")
_OF_THE_LAST_REPLY = ("answered_by", "reply_metadata", "reply_metrics", "finish_reason", "reasoning")


@dataclass
class Conversations:
    """`ask` makes one call with these messages. `keep` is handed a conversation whenever it has grown."""

    ask: Callable[[Slot, list[Message]], Awaitable[Result]]
    keep: Callable[[Case, Result], Awaitable[None]]
    users: SimulatedUsers
    budget: Budget
    local: LocalAccess | None
    delay_ms: int

    async def hold(self, slot: Slot) -> Result:
        """Goes on from what is stored. A call that fails ends it as an error, with the turns so far."""
        result = next((kept for kept in slot.conversations if kept.position == slot.position), slot.new_result())
        result.turns, result.transcript = result.turns or [], result.transcript or []
        try:
            await self._talk(slot, result, result.turns)
        except (CallFailed, ScriptFailed) as failure:
            number = sum(turn.output is not None for turn in result.turns) + 1
            result.status, result.error = "error", f"Turn {number}: {without_secrets(failure.detail, self.local)}"
            return result
        if slot.case.simulated_user:  # as in promptfoo
            result.output = as_dialogue(history_of(slot.case, result.turns))
        else:
            last = result.turns[-1]
            result.output, result.tool_calls, result.structured = last.output, last.tool_calls, last.structured
        return result

    async def _talk(self, slot: Slot, result: Result, turns: list[TurnResult]) -> None:
        case, script = slot.case, slot.case.turns or []
        user = self.users.of(slot) if case.simulated_user else None
        opening = await opening_of(slot.variant, case, self.local)
        while (waiting := bool(turns) and turns[-1].output is None) or len(turns) < case.most_turns:
            if not waiting and len(turns) < len(script):
                turns.append(TurnResult(user=script[len(turns)].user))
            elif not waiting and user:
                if (said := await user.next_message(turns, result)) is None:
                    return
                turns.append(TurnResult(user=said))
                await self._pause(case, result)
            history = history_of(case, turns)
            result.prompt = opening.stored(history)
            reply = await self.ask(slot._replace(case=_as_of(case, turns)), opening.sent(history))
            if reply.output is None:
                raise CallFailed(reply.error or "")
            said = await as_transformed(reply, case, slot.variant, self.local)
            _add(reply, said, result, turns)
            if len(turns) < case.most_turns:
                await self._pause(case, result)
                if self.delay_ms and not reply.cached:
                    await self.budget.clock.sleep(self.delay_ms / 1000)

    async def _pause(self, case: Case, result: Result) -> None:
        await self.keep(case, result)
        if not self.budget.may_start():
            raise BudgetStopped


def _as_of(case: Case, turns: list[TurnResult]) -> Case:
    """`input` is the latest message, and a file is held back until the turn that names it."""
    said, script = (" ".join(turn.user for turn in each) for each in (turns, case.turns or ()))
    held_back = {name for name in attachments_in(case.variables) if name in script and name not in said}
    variables = each_string(case.variables, lambda text: "" if text in held_back else text)
    return case.model_copy(update={"variables": {"input": turns[-1].user} | variables})


def _add(reply: Result, said: str, result: Result, turns: list[TurnResult]) -> None:
    user, transcript = turns[-1].user, result.transcript or []
    turn = turns[-1] = TurnResult(user=user, **{name: getattr(reply, name) for name in OF_A_TURN})
    turn.transformed = None if said == reply.output else said
    # The last reply, as it joined the history and as the app had it.
    before = [turns[-2].reply, *[*_texts(transcript, "assistant").values()][-1:]] if len(turns) > 1 else []
    transcript.append(MessageStep(type="message", role="user", content=user))
    start = len(transcript)
    transcript += _since(user, reply.transcript or [], before)
    turn.steps = None if reply.transcript is None else (start, len(transcript))
    last = transcript[-1]
    if not (isinstance(last, MessageStep) and last.role == "assistant"):
        transcript.append(MessageStep(type="message", role="assistant", content=said))
    if reply.spans is not None:
        earlier = result.spans or []
        result.spans, turn.spans = earlier + reply.spans, (len(earlier), len(earlier) + len(reply.spans))
    result.transcript, result.cached = transcript, reply.cached and (result.cached or len(turns) == 1)
    for name in _TOTALS:
        each: list[Any] = [getattr(turn, name) for turn in turns]
        setattr(result, name, None if None in each else sum(each))
    for name in _OF_THE_LAST_REPLY:
        setattr(result, name, getattr(reply, name))


def _since(said: str, steps: list[Step], before: list[str | None]) -> list[Step]:
    """An app may report the history that it was sent before what it did now, and may add user messages of its own."""
    asked, replies = _texts(steps, "user"), _texts(steps, "assistant")
    if not asked:
        return steps
    history = max((n for n, text in replies.items() if text in before and n < max(asked)), default=-1)
    new = [n for n in asked if n > history]
    # Where the app has reworded what was said, a guess must not cost a call.
    first_call = next((n for n in range(new[0], len(steps)) if steps[n].type == "tool"), len(steps))
    reworded = [n for n in new if n < first_call and said in asked[n]]
    start = ([n for n in new if asked[n] == said][-1:] or reworded or new)[0]
    # Passages, and calls that a span has timed, are never history, wherever they stand.
    own = [step for step in steps[:start] if step.type == "retrieval" or (step.type == "tool" and step.started_at)]
    return own + steps[start + 1 :]


def _texts(steps: list[Step], role: str) -> dict[int, str]:
    messages = ((n, step) for n, step in enumerate(steps) if isinstance(step, MessageStep))
    return {n: content_text(step.content) for n, step in messages if step.role == role}
