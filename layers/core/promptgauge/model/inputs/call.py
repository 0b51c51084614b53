"""A request to a model, and its reply."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Message, Model
from promptgauge.model.shape import Shape
from promptgauge.model.transcript import Span, Step


@dataclass(slots=True)
class Call:
    model: Model
    # What a chat model gets.
    messages: list[Message]
    # The same prompt as one text: what `echo` returns, and what `exec:`, `http` and Python providers get.
    text: str
    variables: dict[str, Any] = field(default_factory=dict)
    # Settings that the user gave beside the model's own, such as a prompt's `config`.
    asked: dict[str, Any] = field(default_factory=dict)
    # Settings that we add (`temperature`, `max_tokens`): under the user's, and dropped if the provider rejects them.
    added: dict[str, Any] = field(default_factory=dict)
    repeat: int = 0
    # Whether the model must be asked even if the cache has a reply.
    fresh: bool = False
    # For scripts: the case, and the name of the prompt.
    case: Case | None = None
    prompt_label: str | None = None
    # The references of the images and PDFs that go with it.
    attachments: Sequence[str] = ()
    # In a run that is traced, the W3C header that ties the app's spans to this call.
    traceparent: str | None = None


@dataclass(slots=True)
class Reply:
    text: str
    answered_by: str | None = None
    latency_ms: int = 0
    total_tokens: int | None = None
    cost_usd: float | None = None
    tool_calls: list[dict[str, Any]] | None = None
    # Whether `text` is the JSON of a mapping or list that a script returned, which checks get as it was.
    structured: bool | None = None
    # What a script or service said beside its output.
    metadata: dict[str, Any] | None = None
    # Why the model stopped, in OpenAI's words: `stop`, `length`, `tool_calls`.
    finish_reason: str | None = None
    # What it thought before it answered, which is no part of `text`.
    reasoning: str | None = None
    # What an app did on the way to its output, and the numbers that it reported.
    transcript: list[Step] | None = None
    metrics: dict[str, float] | None = None
    spans: list[Span] | None = None
    # A cached or replayed reply keeps the latency, tokens and cost of the call that made it.
    cached: bool = False


class ProviderState(Shape):
    """What a run has learned of its providers, kept from one step to the next."""

    # By model id, the added settings that it rejected.
    dropped: dict[str, list[str]] = Field(default_factory=dict)
    # By provider, why it gets no more calls: a rejected key, no credit, no way to reach it.
    halted: dict[str, str] = Field(default_factory=dict)
