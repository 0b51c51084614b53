"""Gets one output from its model, and makes a result of it."""

from typing import NamedTuple

from promptgauge.checks.catalogue import measures_latency
from promptgauge.checks.scoring import grade
from promptgauge.checks.secrets import without_secrets
from promptgauge.engine.budget import Calls
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message
from promptgauge.model.results.result import Result
from promptgauge.runs.window import Slot
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.prompts import render_prompt
from promptgauge.templates.sent import storable


class Answer(NamedTuple):
    # Empty when there is an error.
    reply: Reply
    error: str | None = None
    prompt: list[Message] | None = None


async def answer_to(slot: Slot, calls: Calls, local: LocalAccess | None) -> Answer:
    _, case, variant, repeat = slot
    if case.provider_output is not None:
        return Answer(Reply(case.provider_output))
    sent = None
    try:
        text, messages = await render_prompt(variant.prompt, case, local, variant.model)
        sent = storable(messages, variant.prompt, case, local)
        call = Call(variant.model, messages, text, case.variables, variant.prompt.config, calls.model_settings, repeat)
        call.fresh = measures_latency(case)
        return Answer(await calls.caller.complete(call), None, sent)
    except (CallFailed, ScriptFailed) as failure:
        return Answer(Reply(""), without_secrets(failure.detail, local), sent)


def result_of(slot: Slot, answer: Answer, local: LocalAccess | None) -> Result:
    """With the quick checks applied."""
    position, case, variant, repeat = slot
    reply, error, prompt = answer
    result = Result(
        case_id=case.id,
        case_name=case.name,
        variant=variant.name,
        model=variant.model.id,
        answered_by=reply.answered_by,
        repeat=repeat,
        output=reply.text if error is None else None,
        error=error,
        latency_ms=reply.latency_ms if error is None and case.provider_output is None else None,
        total_tokens=reply.total_tokens,
        cost_usd=reply.cost_usd,
        cached=reply.cached,
        tool_calls=reply.tool_calls,
        structured=reply.structured,
        reply_metadata=reply.metadata,
        finish_reason=reply.finish_reason,
        reasoning=reply.reasoning,
        prompt=prompt,
        position=position,
    )
    grade(result, case, variant, local)
    return result
