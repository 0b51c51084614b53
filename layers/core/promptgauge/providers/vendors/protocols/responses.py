"""OpenAI's Responses API, which Perplexity's Agent API follows."""

from collections.abc import Iterator
from typing import Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.encoding import as_output
from promptgauge.providers.failures import failure_in
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.protocol import (
    Body,
    Exchange,
    Protocol,
    nest_effort,
    present,
    refusal,
    take_only,
    with_parts,
)
from promptgauge.providers.vendors.replies import Output, mapping, mappings, output_of, text_of, tool_call

_COMMON = {
    *("temperature", "top_p", "max_tokens", "response_format", "reasoning", "instructions", "tools", "tool_choice"),
    *("service_tier", "store", "prompt_cache_key"),
}
_OPENAI = {
    *_COMMON,
    *("parallel_tool_calls", "max_tool_calls", "text", "verbosity", "top_logprobs", "truncation", "include"),
    *("user", "metadata"),
}
# Perplexity retired the Sonar models' own API, and names a preset in the place of each.
_PRESETS = {
    **{name: name for name in ("fast", "low", "medium", "high", "xhigh")},
    "sonar": "fast",
    "sonar-pro": "low",
    "sonar-reasoning": "medium",
    "sonar-reasoning-pro": "medium",
    "sonar-deep-research": "high",
}


def _body(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> Body:
    vendor, _, name = endpoint.target
    nest_effort(settings)
    if vendor in ("openai", "azure", "perplexity"):
        take_only(endpoint, settings, _COMMON if vendor == "perplexity" else _OPENAI)
    # The API keeps each prompt and reply unless it is told not to.
    body = {"model": name, "store": False, **settings, "input": [item for one in messages for item in _items(one)]}
    if "max_tokens" in body:
        body["max_output_tokens"] = body.pop("max_tokens")
    if "tools" in body:
        body["tools"] = list(map(_tool, body["tools"]))
    if "tool_choice" in body:
        body["tool_choice"] = _unnest(body["tool_choice"], "function")
    if vendor == "perplexity":
        if body.get("response_format", {}).get("type", "json_schema") != "json_schema":
            raise refusal(endpoint, "a response_format without a schema", "Use the type json_schema.")
        if name in _PRESETS:
            body["preset"] = _PRESETS[body.pop("model")]
        return body
    form, verbosity = _unnest(body.pop("response_format", None), "json_schema"), body.pop("verbosity", None)
    return body | present(text=body.get("text", {}) | present(format=form, verbosity=verbosity))


def _unnest(value: Any, name: str) -> Any:
    nested = mapping(value).get(name)
    return {"type": name, **nested} if isinstance(nested, dict) else value


def _tool(tool: Any) -> Any:
    match tool:
        case {"function": dict(function)}:  # unlike in a chat, `strict` is the default here
            return {"type": "function", "strict": False, "parameters": None, **function}
    return tool


def _items(message: Message) -> Iterator[Message]:
    match message:
        case {"role": "tool", "tool_call_id": call_id}:
            yield {"type": "function_call_output", "call_id": call_id, "output": text_of(message.get("content"))}
        case {"role": "assistant"}:
            if text := text_of(message.get("content")):
                yield {"role": "assistant", "content": text}
            for call in mappings(message.get("tool_calls")):
                function = mapping(call.get("function"))
                name, arguments = function.get("name"), as_output(function.get("arguments", {}))
                yield {"type": "function_call", "call_id": call.get("id"), "name": name, "arguments": arguments}
        case _:
            yield with_parts(message, _part)


def _part(part: Any) -> Any:
    match part:
        case {"type": "text"}:
            return {**part, "type": "input_text"}
        case {"type": "image_url", "image_url": {"url": url, **detail}}:
            return {"type": "input_image", "image_url": url, "detail": "auto", **detail}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def _output(data: Body) -> Output:
    if error := data.get("error"):
        raise failure_in(error)
    items = mappings(data.get("output"))
    calls = [
        tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in items
        if item.get("type") == "function_call"
    ]
    text = "".join(text_of(item.get("content")) for item in items if item.get("type") == "message")
    thoughts = (text_of(one.get("content") or one.get("summary")) for one in items if one.get("type") == "reasoning")
    ending = mapping(data.get("incomplete_details")).get("reason") or data.get("status")
    return output_of(text, calls, "tool_calls" if calls and ending == "completed" else ending, "".join(thoughts))


PROTOCOL = Protocol(_body, Exchange(lambda _: "responses", _output))
