"""The body of a request, in the dialect of the vendor and API that get it."""

import re
from typing import Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint

# These reason by default, and take sampling settings only when told not to.
_SAMPLES_WITHOUT_REASONING = re.compile(r"(?:^|[/.])gpt-(?:5\.[1-9]|[6-9])(?!.*-(?:pro|codex|chat))")
_REFUSES_MAX_TOKENS = re.compile(r"gpt-[5-9]|o\d")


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
        and _SAMPLES_WITHOUT_REASONING.search(endpoint.target.name)
    ):
        ours["reasoning_effort"] = "none"
    return {**ours, **asked}, list(ours)


def completion_body(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> dict[str, Any]:
    if not settings and endpoint.target.api == "chat":
        return {"model": endpoint.target.name, "messages": messages}
    body = {"model": endpoint.target.name, **settings}
    passthrough = body.pop("passthrough", {})
    if "tools" in body:
        body["tools"] = [_function_tool(tool) for tool in body["tools"]]
    if "tool_choice" in body:
        body["tool_choice"] = _tool_choice(body["tool_choice"])
    (_for_responses if endpoint.target.api == "responses" else _for_chat)(endpoint, messages, body)
    return {**body, **passthrough}


def embedding_body(endpoint: Endpoint, texts: list[str]) -> dict[str, Any]:
    size = {"dimensions": endpoint.sent["dimensions"]} if "dimensions" in endpoint.sent else {}
    return {"model": endpoint.target.name, "input": texts, **size, **endpoint.sent.get("passthrough", {})}


def _for_chat(endpoint: Endpoint, messages: list[Message], body: dict[str, Any]) -> None:
    vendor, _, name = endpoint.target
    system = body.pop("instructions", None)
    body["messages"] = [{"role": "system", "content": system}, *messages] if system else messages
    # Other servers behind `openai:` may ignore the newer name in silence.
    at_openai = (endpoint.address.hostname or "").endswith("api.openai.com")
    if "max_tokens" in body and (
        vendor in ("azure", "bedrock") or (vendor == "openai" and (at_openai or _REFUSES_MAX_TOKENS.match(name)))
    ):
        body["max_completion_tokens"] = body.pop("max_tokens")
    if vendor == "openrouter":
        _nest_effort(body)
    elif vendor in ("openai", "azure") and set(body.get("reasoning", ())) == {"effort"}:
        body["reasoning_effort"] = body.pop("reasoning")["effort"]


def _for_responses(_: Endpoint, messages: list[Message], body: dict[str, Any]) -> None:
    body["input"] = [_input_message(message) for message in messages]
    if "max_tokens" in body:
        body["max_output_tokens"] = body.pop("max_tokens")
    _nest_effort(body)
    if form := body.pop("response_format", None):
        body["text"] = {**body.get("text", {}), "format": _unnest(form, "json_schema")}
    if verbosity := body.pop("verbosity", None):
        body["text"] = {**body.get("text", {}), "verbosity": verbosity}
    if "tools" in body:
        body["tools"] = [_unnest(tool, "function") for tool in body["tools"]]
    if "tool_choice" in body:
        body["tool_choice"] = _unnest(body["tool_choice"], "function")


def _nest_effort(body: dict[str, Any]) -> None:
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort, **body.get("reasoning", {})}


def _unnest(value: Any, name: str) -> Any:
    nested = value.get(name) if isinstance(value, dict) else None
    return {"type": name, **nested} if isinstance(nested, dict) else value


def _input_message(message: Message) -> Message:
    content = message.get("content")
    if not isinstance(content, list):
        return message
    return {**message, "content": [_input_part(part, message.get("role") == "assistant") for part in content]}


def _input_part(part: Any, from_model: bool) -> Any:
    match part:
        case {"type": "text"}:
            return {**part, "type": "output_text" if from_model else "input_text"}
        case {"type": "image_url", "image_url": {"url": url, **detail}}:
            return {"type": "input_image", "image_url": url, **detail}
    return part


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
