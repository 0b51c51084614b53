"""Gets each output from its model and grades it, with several in flight."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, Any

from promptgauge.checks.catalogue import measures_latency
from promptgauge.checks.scoring import grade
from promptgauge.checks.secrets import without_secrets
from promptgauge.engine.budget import Budget, BudgetStopped
from promptgauge.engine.call_settings import settings_for
from promptgauge.engine.judge import ModelJudge
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import EXTENSIONS, LocalAccess
from promptgauge.model.inputs.variant import Message
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, Slot
from promptgauge.providers.caller import Caller
from promptgauge.providers.model_steps import transcript_of
from promptgauge.providers.reply_fields import recorded_reply
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.prompts import render_prompt
from promptgauge.templates.render import as_json
from promptgauge.templates.sent import storable

if TYPE_CHECKING:
    from promptgauge.engine.conversation import Conversations
    from promptgauge.engine.extensions import Extensions

# Reading cases is cheaper in a row than one between each two calls.
_READ_AHEAD = 32
# With no call to wait for, as with a cache or `echo`, nothing else on the event loop would get a turn.
_TURN_S = 0.03


async def evaluate(
    slots: Iterable[Slot],
    spec: RunSpec,
    caller: Caller,
    budget: Budget,
    on_result: Callable[[Case, Result], Awaitable[None]],
    *,
    local: LocalAccess | None = None,
    model_settings: Mapping[str, Any] | None = None,
    judging: bool = True,
) -> bool:
    """Fills the slots, and returns whether the budget lasted for all of them.

    `on_result` gets a result as soon as it has an output, and again once it is graded. Without `judging`, what needs a
    judge is left pending, for a later call with that result in its slot.
    """
    settings, queue = dict(model_settings or {}), _read_ahead(iter(slots))
    work_left, turn_ends = False, 0.0
    generate = partial(_generate, caller, local, settings)

    @cache
    def conversations() -> "Conversations":
        from promptgauge.engine.conversation import Conversations
        from promptgauge.engine.simulated_user import SimulatedUsers

        users = SimulatedUsers(caller, spec.judge, settings)
        return Conversations(generate, on_result, users, budget, local, spec.delay_ms)

    hooks: Extensions | None = local.bound.get(EXTENSIONS) if local else None

    async def fill(slot: Slot) -> None:
        slot = await hooks.before_each(slot) if hooks else slot
        result = slot.result or await (conversations().hold(slot) if slot.case.is_conversation else generate(slot))
        if slot.result is None:
            await on_result(slot.case, result)
            # Replies that arrive together are read together, then graded together, and then followed by the next calls.
            # That keeps the processor's caches warm, and a reply's time free of its neighbours' grading.
            await asyncio.sleep(0)
        try:
            judge = (
                ModelJudge(caller, spec.judge, settings, result, attachments_in(slot.case.variables))
                if judging
                else None
            )
            await (hooks.grade if hooks else grade)(
                result, slot.case, slot.variant, local, judge, spec.rubric, slot.contest
            )
        finally:  # verdicts that have been paid for are kept, even if the rest must wait
            await on_result(slot.case, result)
        if slot.result is None:
            await (
                budget.clock.sleep(spec.delay_ms / 1000) if spec.delay_ms and not result.cached else asyncio.sleep(0)
            )

    async def work() -> None:
        nonlocal work_left, turn_ends
        for slot in queue:
            if work_left or not budget.may_start():
                work_left = True
                return
            try:
                await fill(slot)
            except BudgetStopped:
                work_left = True
            if monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = monotonic() + _TURN_S

    try:
        async with budget.cutoff(), asyncio.TaskGroup() as group:
            workers = [group.create_task(work()) for _ in range(budget.in_flight)]
    except TimeoutError:
        return False
    if any(worker.cancelled() for worker in workers):  # a task group takes that for success
        raise CallFailed("A function that this run called raised CancelledError, and left its result unfinished.")
    return not work_left


async def _generate(
    caller: Caller,
    local: LocalAccess | None,
    settings: dict[str, Any],
    slot: Slot,
    history: list[Message] | None = None,
) -> Result:
    """One call. In a conversation, `history` is sent in place of the prompt."""
    case, variant, repeat, result = slot.case, slot.variant, slot.repeat, slot.new_result
    if case.provider_output is not None and not case.output_is_reply:
        return result(output=case.provider_output)
    sent = None
    try:
        if case.provider_output is not None:
            reply = recorded_reply(case.provider_output)
        else:
            if history:
                text, messages = as_json(history, indent=2), history
            else:
                text, messages = await render_prompt(variant.prompt, case, local, variant.model)
                sent = storable(messages, variant.prompt, case, local)
            call = Call(
                variant.model, messages, text, case.variables, settings_for(variant, case, local), settings, repeat
            )
            call.case, call.prompt_label = case, variant.prompt.label
            call.fresh, call.attachments = measures_latency(case), attachments_in(case.variables)
            reply = await caller.complete(call)
            reply.transcript = transcript_of(reply, call, local)
    except (CallFailed, ScriptFailed) as failure:
        return result(status="error", error=without_secrets(failure.detail, local), prompt=sent)
    return result(
        output=reply.text,
        answered_by=reply.answered_by,
        latency_ms=reply.latency_ms if case.provider_output is None else reply.latency_ms or None,
        total_tokens=reply.total_tokens,
        cost_usd=reply.cost_usd,
        cached=reply.cached,
        tool_calls=reply.tool_calls,
        structured=reply.structured,
        reply_metadata=reply.metadata,
        reply_metrics=reply.metrics,
        transcript=reply.transcript,
        spans=reply.spans,
        finish_reason=reply.finish_reason,
        reasoning=reply.reasoning,
        prompt=sent,
    )


def _read_ahead(slots: Iterator[Slot]) -> Iterator[Slot]:
    while batch := list(islice(slots, _READ_AHEAD)):
        yield from batch
