"""What an adapter supplies, and what all of them share."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Message
from promptgauge.providers.failures import Failure, failure_of
from promptgauge.providers.settings import ModelSettings
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.replies import Output, TokenUsage, usage_of

T = TypeVar("T")
Body = dict[str, Any]
SAMPLING = ("temperature", "top_p", "top_k")
_CLAUDE = re.compile(r"claude-[a-z]+-(\d)(?:[-.](\d))?(?!\d)")


class Exchange(NamedTuple, Generic[T]):
    """Where a body is sent, and how the reply is read."""

    path: Callable[[Endpoint], str]
    output: Callable[[Body], T]
    usage: Callable[[Body], TokenUsage] = usage_of
    failure: Callable[[int, Mapping[str, str], bytes, float], Failure] = failure_of
    # For a body that needs headers of its own.
    headers: Callable[[Body], dict[str, str]] | None = None


class Protocol(NamedTuple):
    # May change the settings that it is given. Raises InvalidInput for what the protocol cannot say.
    body: Callable[[Endpoint, list[Message], ModelSettings], Body]
    exchange: Exchange[Output]


def refusal(endpoint: Endpoint, what: str, advice: str = "Remove it.") -> InvalidInput:
    return InvalidInput(f"{endpoint.model_id} does not take {what}. {advice}")


def take_only(endpoint: Endpoint, settings: ModelSettings, taken: Collection[str]) -> None:
    for name in settings:
        if name not in taken:
            raise refusal(endpoint, f"the setting {name!r}", "Remove it, or put it under 'passthrough' to send it.")


def refuses_sampling(name: str) -> bool:
    """Claude does from 4.7 on."""
    version = _CLAUDE.search(name)
    return bool(version and (int(version[1]), int(version[2] or 0)) >= (4, 7))


def flatten_effort(settings: ModelSettings) -> None:
    if set(settings.get("reasoning", ())) == {"effort"}:
        settings["reasoning_effort"] = settings.pop("reasoning")["effort"]


def nest_effort(settings: ModelSettings) -> None:
    if effort := settings.pop("reasoning_effort", None):
        settings["reasoning"] = {"effort": effort, **settings.get("reasoning", {})}


def with_instructions(messages: list[Message], settings: ModelSettings) -> list[Message]:
    system = settings.pop("instructions", None)
    return [{"role": "system", "content": system}, *messages] if system else messages


def with_parts(message: Message, translated: Callable[[Any], Any]) -> Message:
    content = message.get("content")
    return {**message, "content": list(map(translated, content))} if isinstance(content, list) else message


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def present(**fields: Any) -> Body:
    """Without the fields that are None or empty."""
    return {name: value for name, value in fields.items() if value is not None and value not in ([], {}, "")}
