"""What happened on the way to an output: the messages, the tool calls and the retrievals."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from promptgauge.model.shape import Shape


class _Timed(Shape):
    started_at: datetime | None = None
    duration_ms: float | None = None


class MessageStep(_Timed):
    type: Literal["message"]
    role: str
    # A text, or a chat message's parts.
    content: str | list[dict[str, Any]]


class ToolStep(_Timed):
    type: Literal["tool"]
    name: str
    # As data, or as the model's own text where that is not JSON.
    arguments: Any = None
    result: Any = None
    error: str | None = None


class Passage(Shape):
    id: str | None = None
    text: str


class RetrievalStep(_Timed):
    type: Literal["retrieval"]
    # In rank order.
    documents: list[Passage]


Step = Annotated[MessageStep | ToolStep | RetrievalStep, Field(discriminator="type")]


def steps_as_data(steps: list[Step]) -> list[dict[str, Any]]:
    data: list[dict[str, Any]] = _adapter().dump_python(steps, mode="json")
    return data


def steps_from_data(data: Any) -> list[Step]:
    return _adapter().validate_python(data, extra="ignore")


@cache
def _adapter() -> TypeAdapter[list[Step]]:
    return TypeAdapter(list[Step])
