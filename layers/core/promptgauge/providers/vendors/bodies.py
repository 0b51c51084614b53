"""Chooses the protocol for a call, and has its adapter make the body."""

import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.replies import mapping

if TYPE_CHECKING:
    from promptgauge.providers.vendors.protocols.protocol import Protocol

# These reason by default, and take sampling settings only when told not to.
_SAMPLES_WITHOUT_REASONING = r"(?:^|[/.])gpt-(?:5\.[1-9]|[6-9])(?!.*-(?:pro|codex|chat|cyber|rosalind|law|healthcare))"
_RESPONSES_ONLY = (
    r"(?:gpt-[5-9]|o\d).*-(?:pro|codex|deep-research|cyber|rosalind|law|healthcare)\b"
    r"|gpt-(?:daybreak|rosalind)|computer-use-preview|codex-mini"
)
# In a chat, these take tools only if they do not reason.
_TOOLS_NEED_RESPONSES = r"gpt-(?:5\.[6-9]|[6-9])"
# Each holds several settings, so `passthrough` adds to it.
_GROUPS = ("output_config", "outputConfig", "inferenceConfig", "additionalModelRequestFields")


def with_added(
    endpoint: Endpoint, asked: ModelSettings, added: ModelSettings, dropped: list[str]
) -> tuple[ModelSettings, list[str]]:
    """The settings to send, and the names of those that the user did not ask for."""
    if not (asked or added):
        return {}, []
    theirs = {**asked, **asked.get("passthrough", {})}
    ours = {name: value for name, value in added.items() if name not in theirs and name not in dropped}
    named = {*ours, *theirs}
    if (
        ("temperature" in named or "top_p" in named)
        and not ("reasoning" in named or "reasoning_effort" in named or "reasoning_effort" in dropped)
        and re.search(_SAMPLES_WITHOUT_REASONING, endpoint.target.name)
        and endpoint.protocol != "converse"  # which has no effort `none`
    ):
        ours["reasoning_effort"] = "none"
    return {**ours, **asked}, list(ours)


def request_of(endpoint: Endpoint, messages: list[Message], given: ModelSettings) -> tuple["Protocol", dict[str, Any]]:
    """Raises InvalidInput for a setting that the vendor would ignore or reject."""
    protocol = _adapter(endpoint.protocol or _openai_protocol(endpoint, given))
    settings = dict(given)
    passthrough = settings.pop("passthrough", {})
    if "tools" in settings:
        settings["tools"] = [_function_tool(tool) for tool in settings["tools"]]
    if "tool_choice" in settings:
        if mapping(settings["tool_choice"]).get("disable_parallel_tool_use"):
            settings["parallel_tool_calls"] = False
        settings["tool_choice"] = _tool_choice(settings["tool_choice"])
    body = protocol.body(endpoint, messages, settings)
    for name, value in passthrough.items():
        joins = name in _GROUPS and isinstance(value, dict)
        body[name] = body.get(name, {}) | value if joins else value
    return protocol, body


def tier_of(settings: ModelSettings) -> str | None:
    tier = settings.get("passthrough", {}).get("service_tier", settings.get("service_tier"))
    return tier if isinstance(tier, str) else None


def embedding_body(endpoint: Endpoint, texts: list[str]) -> dict[str, Any]:
    size = {"dimensions": endpoint.sent["dimensions"]} if "dimensions" in endpoint.sent else {}
    return {"model": endpoint.target.name, "input": texts, **size, **endpoint.sent.get("passthrough", {})}


@cache
def _adapter(name: str) -> "Protocol":
    protocol: Protocol = import_module(f"promptgauge.providers.vendors.protocols.{name}").PROTOCOL
    return protocol


def _openai_protocol(endpoint: Endpoint, settings: ModelSettings) -> str:
    name, sent = endpoint.target.name, {**settings, **settings.get("passthrough", {})}
    if sent.get("tools") and re.match(_TOOLS_NEED_RESPONSES, name):
        effort = sent.get("reasoning_effort") or mapping(sent.get("reasoning")).get("effort")
        if effort != "none":
            return "responses"
    return "responses" if re.match(_RESPONSES_ONLY, name) else "chat"


def _function_tool(tool: Any) -> Any:
    """Suites written for Anthropic's own API describe tools in its form."""
    match tool:
        case {"input_schema": schema, **rest}:
            return {"type": "function", "function": {**rest, "parameters": schema}}
    return tool


def _tool_choice(choice: Any) -> Any:
    match choice:
        case {"type": "tool", "name": name}:
            return {"type": "function", "function": {"name": name}}
        case {"type": "auto" | "none" | "any" as mode}:
            return "required" if mode == "any" else mode
    return choice
