"""OpenAI's Chat Completions, and the dialects of the vendors that follow it."""

import re
from typing import Any

from promptgauge.model.inputs.variant import Message
from promptgauge.providers.failures import Failure, failure_in
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.protocol import (
    Body,
    Exchange,
    Protocol,
    flatten_effort,
    nest_effort,
    take_only,
    with_instructions,
    with_parts,
)
from promptgauge.providers.vendors.replies import Output, mapping, mappings, output_of, text_of

_REFUSES_MAX_TOKENS = re.compile(r"gpt-[5-9]|o\d")
_COMMON = {
    *("temperature", "top_p", "max_tokens", "stop", "presence_penalty", "response_format", "reasoning_effort"),
    *("tools", "tool_choice", "parallel_tool_calls", "service_tier"),
}
_SAMPLED = {*_COMMON, "seed", "frequency_penalty", "logprobs", "top_logprobs", "metadata", "prompt_cache_key"}
_OPENAI = {*_SAMPLED, "logit_bias", "functions", "function_call", "verbosity", "store", "user", "web_search_options"}
_MISTRAL = {*_SAMPLED, "top_k", "repetition_penalty", "safe_prompt"}
_GEMINI = {*_COMMON, "extra_body"}


def _body(endpoint: Endpoint, messages: list[Message], settings: ModelSettings) -> Body:
    vendor, _, name = endpoint.target
    messages = with_instructions(messages, settings)
    if vendor == "openrouter":
        nest_effort(settings)
    elif vendor in ("openai", "azure", "mistral", "google"):
        flatten_effort(settings)
    # Other servers behind `openai:` take more settings, and may ignore the newer name of the limit in silence.
    at_openai = vendor == "openai" and (endpoint.address.hostname or "").endswith("api.openai.com")
    if at_openai:
        take_only(endpoint, settings, _OPENAI)
    elif vendor == "mistral":
        take_only(endpoint, settings, _MISTRAL)
        messages = [with_parts(message, _mistral_part) for message in messages]
        if "seed" in settings:
            settings["random_seed"] = settings.pop("seed")
    elif vendor == "google":
        take_only(endpoint, settings, _GEMINI)
        messages = [with_parts(message, _gemini_part) for message in messages]
    if "max_tokens" in settings and (
        at_openai or vendor in ("azure", "bedrock") or (vendor == "openai" and _REFUSES_MAX_TOKENS.match(name))
    ):
        settings["max_completion_tokens"] = settings.pop("max_tokens")
    return {"model": name, **settings, "messages": messages}


def _mistral_part(part: Any) -> Any:
    match part:
        case {"type": "file", "file": {"file_data": url, **file}}:
            return {"type": "document_url", "document_url": url, "document_name": file.get("filename")}
    return part


def _gemini_part(part: Any) -> Any:
    match part:
        case {"type": "file", "file": {"file_data": url}}:
            return {"type": "image_url", "image_url": {"url": url}}
    return part


def _output(data: Body) -> Output:
    choice = next(iter(mappings(data.get("choices"))), {})
    blocked = mapping(data.get("promptFeedback")).get("blockReason")
    if blocked or choice.get("native_finish_reason") == "PROHIBITED_CONTENT":
        raise Failure("final", "The provider's content filter withheld the reply.")
    if error := data.get("error") or choice.get("error"):
        raise failure_in(error)
    message = mapping(choice.get("message"))
    calls = mappings(message.get("tool_calls"))
    if legacy := mapping(message.get("function_call")):
        calls = calls or [{"type": "function", "function": legacy}]
    text, refusal = text_of(message.get("content")), text_of(message.get("refusal"))
    if refusal and not text.strip():
        return Output(refusal, None, "stop", None)
    thoughts = [part.get("thinking") for part in mappings(message.get("content"))]
    reasoning = text_of(message.get("reasoning_content") or message.get("reasoning")) or "".join(map(text_of, thoughts))
    return output_of(text, calls, choice.get("finish_reason"), reasoning)


PROTOCOL = Protocol(_body, Exchange(lambda _: "chat/completions", _output))
