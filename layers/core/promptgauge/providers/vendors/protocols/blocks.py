"""A chat and its settings as Anthropic has them. Bedrock's Converse has the same parts under other names."""

import re
from typing import Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.encoding import as_output, decode
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.protocol import (
    SAMPLING,
    Body,
    as_list,
    flatten_effort,
    refusal,
    refuses_sampling,
    take_only,
    with_instructions,
)
from promptgauge.providers.vendors.replies import mapping, mappings

_TAKEN = {*SAMPLING, "max_tokens", "stop", "tools", "tool_choice", "response_format", "reasoning_effort", "thinking"}
_TAKEN |= {"instructions", "service_tier"}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")
# Both need a limit, and reserve that much of the rate limit. Claude 4 and later may spend much of it on thinking.
_MAX_TOKENS, _MAX_TOKENS_OF_THINKERS = 4096, 16384


def settle(endpoint: Endpoint, settings: ModelSettings, also_taken: set[str]) -> None:
    """Refuses what neither protocol can say, and gives `max_tokens`, the effort and `thinking` their values."""
    name = endpoint.target.name
    flatten_effort(settings)
    if set(settings.get("reasoning", ())) == {"max_tokens"}:
        settings["thinking"] = {"type": "enabled", "budget_tokens": settings.pop("reasoning")["max_tokens"]}
    take_only(endpoint, settings, _TAKEN | also_taken)
    if refuses_sampling(name) and (sampling := [one for one in SAMPLING if one in settings]):
        raise refusal(endpoint, f"the setting {sampling[0]!r}", "Remove it: Claude has none from 4.7 on.")
    effort = settings.get("reasoning_effort", "low")
    if effort == "none" and "claude" in name and "thinking" not in settings:
        del settings["reasoning_effort"]
        settings["thinking"] = {"type": "disabled"}
    elif effort not in _EFFORTS:
        raise refusal(endpoint, f"the effort {effort!r}", f"Use one of {', '.join(_EFFORTS)}.")
    budget = mapping(settings.get("thinking")).get("budget_tokens")
    usual = _MAX_TOKENS_OF_THINKERS if re.search(r"claude-[a-z]+-[4-9]", name) else _MAX_TOKENS
    settings.setdefault("max_tokens", max(usual, budget + _MAX_TOKENS) if isinstance(budget, int) else usual)


def output_schema(endpoint: Endpoint, settings: ModelSettings) -> Body | None:
    """A mapping with `schema`, and perhaps `name` and `description`."""
    match settings.get("response_format", {"type": "text"}):
        case {"type": "text"}:
            return None
        case {"json_schema": {"schema": dict()} as form} | ({"schema": dict()} as form):
            return dict(form)
    raise refusal(endpoint, "a response_format without a schema", "Use the type json_schema.")


def tool_of(tool: Any) -> Any:
    match tool:
        case {"function": dict(function)} | ({"type": "function"} as function):
            rest = {name: value for name, value in function.items() if name not in ("type", "parameters")}
            return {**rest, "input_schema": function.get("parameters") or {"type": "object", "properties": {}}}
    return tool


def tool_choice_of(choice: Any) -> Any:
    match choice:
        case {"function": {"name": name}} | {"type": "function", "name": name}:
            return {"type": "tool", "name": name}
        case str():
            return {"type": "any" if choice == "required" else choice}
    return choice


def turns_of(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> tuple[list[Any], list[Message]]:
    """The system prompt's blocks, and turns that alternate."""
    system: list[Any] = []
    turns: list[Message] = []
    for message in with_instructions(messages, settings):
        role, blocks = message.get("role"), _blocks(message.get("content"))
        if role in ("system", "developer"):
            system += blocks
            continue
        if role == "tool":
            role = "user"
            blocks = [{"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": blocks}]
        blocks += [_tool_use(endpoint, call) for call in mappings(message.get("tool_calls"))]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return system, turns


def _blocks(content: object) -> list[Any]:
    """Both refuse a text that is blank."""
    blocks = map(_block, as_list(content or ""))
    return [one for one in blocks if not (isinstance(text := mapping(one).get("text"), str) and not text.strip())]


def _block(part: Any) -> Any:
    match part:
        case str():
            return {"type": "text", "text": part}
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return {"type": "image", "source": _source(url)}
        case {"type": "file", "file": {"file_data": str(url)}}:
            return {"type": "document", "source": _source(url)}
    return part


def _source(url: str) -> Body:
    if head := _DATA_URL.match(url):
        return {"type": "base64", "media_type": head[1].replace("/jpg", "/jpeg"), "data": url[head.end() :]}
    return {"type": "url", "url": url}


def _tool_use(endpoint: Endpoint, call: Body) -> Body:
    function = mapping(call.get("function"))
    try:
        arguments = decode(as_output(function.get("arguments") or {}).encode())
    except ValueError:
        raise refusal(endpoint, "a tool call whose arguments are not JSON", "Mend it in the prompt.") from None
    return {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": arguments}
