"""What happened on the way to an output: the messages, the tool calls and the retrievals."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from promptgauge.model.shape import Shape
from promptgauge.model.wording import clipped

_MAX_JUDGED_CHARS = 100_000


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


class Span(_Timed):
    """One OpenTelemetry span of a traced call, without the texts that became steps."""

    name: str
    # The tool that it ran.
    tool: str | None = None
    error: str | None = None
    attributes: dict[str, str | bool | int | float] = Field(default_factory=dict)


def step_name(step: Step) -> str:
    return step.name if isinstance(step, ToolStep) else step.role if isinstance(step, MessageStep) else "retrieval"


def step_text(step: Step) -> str:
    """What the step was, without what came of a call."""
    if isinstance(step, ToolStep):
        return f"{step.name}({'' if step.arguments is None else _text(step.arguments)})"
    if isinstance(step, RetrievalStep):
        return "retrieved: " + " ".join(f"[{one.id or n}] {one.text}" for n, one in enumerate(step.documents, 1))
    return f"{step.role}: {content_text(step.content)}"


def content_text(content: str | list[dict[str, Any]]) -> str:
    """A part that is not text, such as an image, is only named."""
    if isinstance(content, str):
        return content
    return "\n".join(text if isinstance(text := part.get("text"), str) else f"[{part.get('type')}]" for part in content)


def steps_as_text(steps: list[Step]) -> str:
    """For a judge. Every step is there, and the longest texts are cut if they would not all fit."""
    lines = []
    for number, step in enumerate(steps, 1):
        lines.append(f"{number}. {'tool call: ' if isinstance(step, ToolStep) else ''}{step_text(step)}")
        if isinstance(step, ToolStep) and (step.error or step.result is not None):
            lines.append(f"   error: {step.error}" if step.error else f"   result: {_text(step.result)}")
    left = limit = _MAX_JUDGED_CHARS
    for done, size in enumerate(sorted(map(len, lines))):
        limit = left // (len(lines) - done)
        if size > limit:
            break
        left -= size
    # A text's own lines are indented, so that none can pass for a step.
    return "\n".join(clipped(line, limit).replace("\n", "\n      ") for line in lines) or "No steps were taken."


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def steps_as_data(steps: list[Step]) -> list[dict[str, Any]]:
    data: list[dict[str, Any]] = _adapter().dump_python(steps, mode="json")
    return data


def steps_from_data(data: Any) -> list[Step]:
    return _adapter().validate_python(data, extra="ignore")


@cache
def _adapter() -> TypeAdapter[list[Step]]:
    return TypeAdapter(list[Step])
