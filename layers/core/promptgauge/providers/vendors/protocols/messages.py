"""Anthropic's Messages API."""

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.encoding import as_count
from promptgauge.providers.failures import Failure, failure_in
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.blocks import output_schema, settle, tool_choice_of, tool_of, turns_of
from promptgauge.providers.vendors.protocols.protocol import (
    SAMPLING,
    Body,
    Exchange,
    Protocol,
    as_list,
    present,
    refusal,
)
from promptgauge.providers.vendors.replies import (
    Output,
    TokenUsage,
    mapping,
    mappings,
    output_of,
    text_of,
    tool_call,
    usage_beside_cache,
)

_VERSION = "2026-10-21"
# The last that has `temperature`, `top_p` and `top_k`.
_SAMPLING_VERSION = "2023-06-01"


def _body(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> Body:
    settle(endpoint, settings, {"parallel_tool_calls", "user", "metadata"})
    tier = settings.get("service_tier")
    if tier not in (None, "auto", "default", "standard_only"):
        raise refusal(endpoint, f"the service_tier {tier!r}", "Use auto or standard_only.")
    system, turns = turns_of(endpoint, messages, settings)
    form = output_schema(endpoint, settings)
    choice = tool_choice_of(settings.get("tool_choice"))
    if settings.get("parallel_tool_calls") is False and settings.get("tools") and choice != {"type": "none"}:
        choice = {"type": "auto", **mapping(choice), "disable_parallel_tool_use": True}
    return {"model": endpoint.target.name, "messages": turns} | present(
        system=system,
        **{name: settings.get(name) for name in ("max_tokens", "thinking", *SAMPLING)},
        stop_sequences=as_list(settings.get("stop", [])),
        tools=list(map(tool_of, settings.get("tools", ()))),
        tool_choice=choice,
        output_config=present(
            effort=settings.get("reasoning_effort"), format=form and {"type": "json_schema", "schema": form["schema"]}
        ),
        service_tier="standard_only" if tier == "default" else tier,
        metadata=mapping(settings.get("metadata")) | present(user_id=settings.get("user")),
    )


def _headers(body: Body) -> dict[str, str]:
    return {"anthropic-version": _SAMPLING_VERSION if body.keys() & SAMPLING else _VERSION}


def _output(data: Body) -> Output:
    if error := data.get("error"):
        raise failure_in(error)
    ending, blocks = data.get("stop_reason"), mappings(data.get("content"))
    if ending == "refusal":  # a classifier broke the reply off; the model's own refusal is ordinary text
        why = text_of(mapping(data.get("stop_details")).get("explanation"))
        raise Failure("final", f"The provider's content filter withheld the reply. {why}".strip())
    if ending == "pause_turn":
        raise Failure("final", "The provider paused its own tools before the model had answered.")
    uses = (block for block in blocks if block.get("type") == "tool_use")
    calls = [tool_call(use.get("id"), use.get("name"), use.get("input")) for use in uses]
    return output_of(text_of(blocks), calls, ending, "".join(text_of(block.get("thinking")) for block in blocks))


def _usage(data: Body) -> TokenUsage:
    usage = mapping(data.get("usage"))
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    for_an_hour = as_count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    return usage_beside_cache(usage, names)._replace(hour_write_tokens=for_an_hour or 0)


PROTOCOL = Protocol(_body, Exchange(lambda _: "messages", _output, _usage, headers=_headers))
