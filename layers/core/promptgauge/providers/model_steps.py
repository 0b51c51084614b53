"""The transcript of a reply that came straight from a model."""

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.transcript import Step
from promptgauge.providers.catalogue import kind_of
from promptgauge.providers.failures import Failure
from promptgauge.providers.settings import settings_of


def transcript_of(reply: Reply, call: Call, local: LocalAccess | None) -> list[Step] | None:
    """A model's steps are its tool calls. That it made none is known only if it was offered some."""
    if reply.transcript is not None:
        return reply.transcript
    if reply.tool_calls:
        from promptgauge.providers.transcripts.reported import tool_steps

        try:
            return tool_steps(reply.tool_calls)
        except Failure as failure:
            raise CallFailed(failure.message) from None
    settings = settings_of(call.model, local) if call.model.binding else call.model.config
    return [] if ("tools" in settings or "tools" in call.asked) and kind_of(call.model, local) == "vendor" else None
