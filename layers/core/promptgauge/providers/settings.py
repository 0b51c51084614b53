"""A model's settings: which there are, what they are called, and which may come through the API."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Private
from promptgauge.model.wording import closest

ModelSettings = dict[str, Any]

# These shape a reply, and can neither redirect a call nor change what it is billed at.
HARMLESS = {
    *("temperature", "top_p", "top_k", "min_p", "max_tokens", "seed", "stop", "logit_bias", "logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "top_logprobs", "dimensions"),
    *("response_format", "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
    *("reasoning", "reasoning_effort", "thinking", "verbosity", "instructions"),
}
_SENT = {
    *HARMLESS,
    *("provider", "transforms", "plugins", "service_tier", "store", "user", "metadata", "prompt_cache_key"),
    *("text", "truncation", "include", "max_tool_calls", "web_search_options", "extra_body", "safe_prompt"),
    *("reasoning_format", "include_reasoning", "search_parameters", "keep_alive", "chat_template_kwargs"),
}
ADDRESSES = ("apiBaseUrl", "apiHost")
PRICES = ("cost", "inputCost", "outputCost")
_CONNECTION = {*ADDRESSES, *PRICES, "apiKey", "apiKeyEnvar", "apiKeyRequired", "organization", "headers", "region"}
_CONNECTION |= {"profile"}
# Accepted so that promptfoo files run as they are. None of them changes what is asked of the model.
_IDLE = {"showThinking", "stream", "apiVersion", "isReasoningModel", "omitDefaults", "basePath", "model"}
_IDLE |= {"anthropic_version", "timeout", "timeoutMs"}
_SPELLINGS = {
    **dict.fromkeys(
        ("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict"), "max_tokens"
    ),
    **dict.fromkeys(("stopSequences", "stop_sequences"), "stop"),
    "max_new_tokens": "max_tokens",
    "effort": "reasoning_effort",
    "topP": "top_p",
    "topK": "top_k",
    "random_seed": "seed",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "systemInstruction": "instructions",
}
_GROUPS = ("generationConfig", "inferenceConfig", "interfaceConfig")
_NUMBERS = ("temperature", "top_p", "max_tokens", "maxRetries", *PRICES)
_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(
        ("headers", "passthrough", "response_format", "reasoning", "text", "queryParams"), (dict, "a mapping")
    ),
    **dict.fromkeys((*ADDRESSES, "apiKeyEnvar", "instructions", "region", "profile"), (str, "text")),
    "tools": (list, "a list"),
}


def bound_to(model: Model, local: LocalAccess | None) -> Any:
    """The model's private part, or the function that stands for it."""
    return local.bound.get(model.binding) if local and model.binding else None


def private_of(model: Model, local: LocalAccess | None) -> Private:
    bound = bound_to(model, local)
    return bound if isinstance(bound, Private) else Private({})


def settings_of(model: Model, local: LocalAccess | None) -> ModelSettings:
    return {**model.config, **private_of(model, local).settings} if model.binding else model.config


def real_id(model: Model, local: LocalAccess | None) -> str:
    """With the secrets that the stored id leaves out."""
    return private_of(model, local).id or model.id


def standardise(given: Mapping[str, Any]) -> ModelSettings:
    """Gives each vendor's own spelling of a setting its name in OpenAI's protocol."""
    settings: ModelSettings = {}
    for name, value in given.items():
        if name in _GROUPS and isinstance(value, dict):
            settings.update(standardise(value))
        elif value is not None:
            settings[_SPELLINGS.get(name, name)] = value
    if settings.pop("responseMimeType", None) == "application/json" or settings.get("format") == "json":
        settings.pop("format", None)
        settings["response_format"] = {"type": "json_object"}
    if schema := settings.pop("responseSchema", None) or settings.pop("format", None):
        settings["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    match settings.get("output_format"):
        case {"schema": schema}:
            del settings["output_format"]
            settings["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    if thinking := settings.pop("thinkingConfig", None):
        settings["extra_body"] = {"google": {"thinking_config": thinking}}
    return settings


def sent_part(settings: ModelSettings) -> ModelSettings:
    """Of standardised settings, those that go in the request."""
    return {name: value for name, value in settings.items() if name in _SENT or name == "passthrough"}


def local_settings(settings: ModelSettings) -> list[str]:
    cheaper = {"service_tier"} if settings.get("service_tier") == "flex" else ()
    return [name for name in settings if name not in {*HARMLESS, *_IDLE, *PRICES, *cheaper, "maxRetries"}]


def check_settings(model_id: str, settings: ModelSettings, *, hosted: bool) -> None:
    """Takes the standardised settings of a vendor's model."""
    passthrough = settings.get("passthrough")
    if {"models", "route"} & {*settings, *(passthrough if isinstance(passthrough, dict) else ())}:
        raise InvalidInput(f"{model_id}: remove 'models' and 'route'. A model that fails is never replaced by another.")
    if "url" in settings:
        raise InvalidInput(f"{model_id}: 'url' is a service's setting. Write `id: http`, or give 'apiBaseUrl'.")
    known = {*_SENT, *_CONNECTION, *_IDLE, *_SPELLINGS, *_GROUPS, "passthrough", "maxRetries"}
    refuse_unknown(model_id, settings, known, "To send it as it is, put it under 'passthrough'.")
    if hosted and (refused := local_settings(settings)):
        raise InvalidInput(f"{model_id}: the setting {refused[0]!r} works only on your own machine.")
    check_types(model_id, settings)


def refuse_unknown(model_id: str, names: Iterable[str], known: set[str], advice: str) -> None:
    for name in names:
        if name not in known:
            near = closest(str(name), known, 0.75)
            hint = f"Did you mean {near!r}?" if near else advice
            raise InvalidInput(f"{model_id}: unknown setting {name!r}. {hint}")


def check_types(model_id: str, settings: ModelSettings) -> None:
    for name, value in settings.items():
        if name in _NUMBERS and (type(value) not in (int, float) or not 0 <= value < math.inf):
            raise InvalidInput(f"{model_id}: the setting {name!r} must be a number, 0 or more.")
        if name in _TYPES and not isinstance(value, _TYPES[name][0]):
            raise InvalidInput(f"{model_id}: the setting {name!r} must be {_TYPES[name][1]}.")
