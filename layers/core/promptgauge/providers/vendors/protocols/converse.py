"""Bedrock's Converse API."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.encoding import as_count, as_output
from promptgauge.providers.failures import Failure, failure_of
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.blocks import output_schema, settle, tool_choice_of, tool_of, turns_of
from promptgauge.providers.vendors.protocols.protocol import Body, Exchange, Protocol, as_list, present, refusal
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

_TIERS = ("default", "flex", "priority", "reserved")
_BAD_CREDENTIALS = re.compile(
    r"UnrecognizedClient|ExpiredToken|InvalidSignature|IncompleteSignature|security token|API Key|Bearer Token", re.I
)
_UNUSABLE_MODEL = re.compile(r"model identifier is invalid|on-demand throughput")
# A refusal names the account and the role, and one of a signature quotes the session's token.
_PRIVATE = re.compile(r"arn:aws[\w-]*:\S+|\b\d{12}\b|The Canonical String.*", re.DOTALL)


def _body(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> Body:
    settle(endpoint, settings, {"parallel_tool_calls"} if settings.get("parallel_tool_calls") else set())
    tier = settings.get("service_tier")
    if tier not in (None, "auto", *_TIERS):
        raise refusal(endpoint, f"the service_tier {tier!r}", f"Use one of {', '.join(_TIERS)}.")
    system, turns = turns_of(endpoint, messages, settings)
    documents = count(1)
    turns = [{**turn, "content": _blocks(endpoint, turn["content"], documents)} for turn in turns]
    return {"messages": turns} | present(
        system=_blocks(endpoint, system, documents),
        inferenceConfig=present(
            maxTokens=settings["max_tokens"],
            temperature=settings.get("temperature"),
            topP=settings.get("top_p"),
            stopSequences=as_list(settings.get("stop", [])),
        ),
        toolConfig=_tool_config(endpoint, settings, turns),
        outputConfig=present(effort=settings.get("reasoning_effort"), textFormat=_text_format(endpoint, settings)),
        additionalModelRequestFields=_model_fields(endpoint, settings),
        serviceTier={"type": tier} if tier in _TIERS else None,
    )


def _blocks(endpoint: Endpoint, blocks: list[Any], documents: Iterator[int]) -> list[Any]:
    translated = []
    for block in blocks:
        translated.append(_block(endpoint, block, documents))
        if cache := mapping(mapping(block).get("cache_control")):
            translated.append({"cachePoint": present(type="default", ttl=cache.get("ttl"))})
    return translated


def _block(endpoint: Endpoint, block: Any, documents: Iterator[int]) -> Any:
    match block:
        case str(text) | {"type": "text", "text": text}:
            return {"text": text}
        case {"type": "image", "source": {"media_type": str(kind), "data": data}}:
            return {"image": {"format": kind.removeprefix("image/"), "source": {"bytes": data}}}
        case {"type": "document", "source": {"media_type": "application/pdf", "data": data}}:
            # Each needs a name of its own, with hardly any punctuation.
            return {"document": {"format": "pdf", "name": f"Document {next(documents)}", "source": {"bytes": data}}}
        case {"type": "tool_use", "id": use_id, "name": name, "input": arguments}:
            return {"toolUse": {"toolUseId": use_id, "name": name, "input": arguments}}
        case {"type": "tool_result", "tool_use_id": use_id}:
            content = _blocks(endpoint, as_list(block.get("content", [])), documents)
            failed = {"status": "error"} if block.get("is_error") else {}
            return {"toolResult": {"toolUseId": use_id, "content": content, **failed}}
        case {"source": {"type": "url"}}:
            raise refusal(endpoint, "an image or document by its address", "Give the file itself.")
        case {"type": kind}:
            raise refusal(endpoint, f"this part of type {kind!r}", "Send text, images and PDFs.")
    return block


def _tool_config(endpoint: Endpoint, settings: ModelSettings, turns: list[Message]) -> Body | None:
    tools = [_tool(endpoint, tool) for tool in settings.get("tools", ())]
    match choice := tool_choice_of(settings.get("tool_choice")):
        case {"type": "none"}:
            # Converse has no `none`. Offering no tools comes to the same, but it needs them once one has been used.
            if any("toolUse" in block for turn in turns for block in mappings(turn["content"])):
                raise refusal(endpoint, "tool_choice 'none' after a tool call")
            return None
        case {"type": "auto" | "any" | "tool" as mode, **named}:
            choice = {mode: named}
    return present(tools=tools, toolChoice=choice) if tools else None


def _tool(endpoint: Endpoint, tool: Any) -> Any:
    match tool_of(tool):
        case {"name": name, "input_schema": schema, **rest}:
            more = present(description=rest.get("description"), strict=rest.get("strict") or None)
            return {"toolSpec": {"name": name, "inputSchema": {"json": schema}, **more}}
        case {"type": kind}:
            raise refusal(endpoint, f"a tool of type {kind!r}")
    return tool


def _text_format(endpoint: Endpoint, settings: ModelSettings) -> Body | None:
    if not (form := output_schema(endpoint, settings)):
        return None
    schema = present(schema=as_output(form["schema"]), name=form.get("name"), description=form.get("description"))
    return {"type": "json_schema", "structure": {"jsonSchema": schema}}


def _model_fields(endpoint: Endpoint, settings: ModelSettings) -> Body:
    """What only some models take, each under its own name."""
    name = endpoint.target.name
    fields = present(top_k=settings.get("top_k"), thinking=settings.get("thinking"))
    if "amazon.nova" in name and fields.keys() == {"top_k"}:
        return {"inferenceConfig": {"topK": fields["top_k"]}}
    if fields and "claude" not in name and not name.startswith("arn:"):
        advice = "Put the model's own field under passthrough.additionalModelRequestFields."
        raise refusal(endpoint, f"the setting {[*fields][-1]!r}", advice)
    return fields


def _output(data: Body) -> Output:
    blocks = mappings(mapping(mapping(data.get("output")).get("message")).get("content"))
    uses = [mapping(block.get("toolUse")) for block in blocks]
    calls = [tool_call(use.get("toolUseId"), use.get("name"), use.get("input")) for use in uses if use]
    thoughts = [mapping(block.get("reasoningContent")).get("reasoningText") for block in blocks]
    text = "".join(text_of(mapping(block.get("citationsContent")).get("content") or [block]) for block in blocks)
    return output_of(text, calls, data.get("stopReason"), text_of(thoughts))


def _usage(data: Body) -> TokenUsage:
    usage = mapping(data.get("usage"))
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
    for_an_hour = (one.get("inputTokens") for one in mappings(usage.get("cacheDetails")) if one.get("ttl") == "1h")
    return usage_beside_cache(usage, names)._replace(
        hour_write_tokens=sum(as_count(tokens) or 0 for tokens in for_an_hour),
        tier=text_of(mapping(data.get("serviceTier")).get("type")) or None,
    )


def bedrock_failure(status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failure:
    failure = failure_of(status, headers, body, now)
    cause, message = failure.cause, _PRIVATE.sub("[redacted]", failure.message)
    if status == 403 and _BAD_CREDENTIALS.search(f"{headers.get('x-amzn-errortype')} {message}"):
        cause = "key"
    elif status in (403, 404) or (status == 400 and _UNUSABLE_MODEL.search(message)):
        cause = "model"
    return Failure(cause, message, failure.wait_s)


def _path(endpoint: Endpoint) -> str:
    return f"model/{endpoint.target.in_path}/converse"


PROTOCOL = Protocol(_body, Exchange(_path, _output, _usage, bedrock_failure))
