"""Gets one output from its model, and makes a result of it."""

from promptgauge.checks.scoring import grade
from promptgauge.model.call import Call, Reply
from promptgauge.model.errors import CallFailed
from promptgauge.model.local import Local
from promptgauge.model.result import Result
from promptgauge.runs.calls import Calls
from promptgauge.runs.window import Slot
from promptgauge.scripting.errors import ScriptFailed
from promptgauge.scripting.prompts import render_prompt


async def reply_to(slot: Slot, calls: Calls, local: Local | None) -> Reply | str:
    """The reply, or why there is none."""
    _, case, variant, repeat = slot
    if case.provider_output is not None:
        return Reply(case.provider_output)
    try:
        text, messages = await render_prompt(variant.prompt, case, local, variant.model)
        added = calls.model_settings
        return await calls.caller.complete(
            Call(variant.model, messages, text, case.variables, variant.prompt.config, added, repeat)
        )
    except (CallFailed, ScriptFailed) as failure:
        return failure.detail


def result_of(slot: Slot, reply: Reply | str, local: Local | None) -> Result:
    """With the quick checks applied."""
    position, case, variant, repeat = slot
    error, reply = (reply, Reply("")) if isinstance(reply, str) else (None, reply)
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
        position=position,
    )
    grade(result, case, variant, local)
    return result
