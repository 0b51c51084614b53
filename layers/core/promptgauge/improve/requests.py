"""What the API and the web app can ask of sweeps."""

from typing import Annotated

from pydantic import Field, StringConstraints

from promptgauge.model.inputs.criteria import MAX_CRITERIA, Criterion
from promptgauge.model.inputs.suite import MAX_NAME_CHARS
from promptgauge.model.inputs.variant import ModelId
from promptgauge.model.results.sweep import DEFAULT_ITERATIONS, MAX_ITERATIONS
from promptgauge.model.shape import Shape


class SweepRequest(Shape):
    prompt: str = Field(description="Sent as written.")
    model: ModelId
    title: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_CHARS)] | None = None
    iterations: int = Field(default=DEFAULT_ITERATIONS, ge=1, le=MAX_ITERATIONS, strict=True)
    eval: bool | None = Field(default=None, description="Default: on if any of the three fields below is set.")
    criteria: Annotated[list[str | Criterion], Field(min_length=1, max_length=MAX_CRITERIA)] | None = None
    pass_threshold: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    judge_model: ModelId | None = None
