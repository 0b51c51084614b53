"""What checks need of a model that grades."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.inputs.variant import Message, Model

T = TypeVar("T")

INVALID_PAYLOAD = "Judge returned an invalid scoring payload."


class InvalidVerdict(PromptgaugeError):
    """The judge's reply is missing a verdict, holds several, or leaves the scale."""

    title = INVALID_PAYLOAD


class Judge(Protocol):
    """A `model` of None is the run's judge. Both methods raise `CallFailed`."""

    async def ask(self, model: Model | None, messages: list[Message], parse: Callable[[str], T]) -> T:
        """Asks at temperature 0. A reply that `parse` raises on is not cached."""

    async def embed(self, model: Model | None, texts: list[str]) -> list[list[float]]: ...
