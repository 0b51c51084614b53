"""What the API and the web app can ask of runs."""

from pydantic import Field

from promptgauge.model.inputs.suite import MAX_RUBRIC_CHARS
from promptgauge.model.inputs.variant import ModelId
from promptgauge.model.results.git import Git, Label
from promptgauge.model.results.run import MAX_IN_FLIGHT, MAX_REPEAT, RunSpec, Subset
from promptgauge.model.results.stopping import FewerCases
from promptgauge.model.shape import Shape


class CostCap(Shape):
    max_cost_usd: float | None = Field(default=None, gt=0)


class RegradeRequest(CostCap):
    label: Label | None = None
    judge_model: ModelId | None = None
    max_concurrency: int | None = Field(default=None, ge=1, le=MAX_IN_FLIGHT)


class RunRequest(RegradeRequest, FewerCases):
    models: list[ModelId] = Field(max_length=1000)
    repeat: int = Field(default=1, ge=1, le=MAX_REPEAT)


class JudgingRequest(CostCap):
    baseline: str | None = Field(default=None, description="A run's id. Without it, later variants meet the first.")
    judge_model: ModelId | None = None
    rubric: str = Field(default="", max_length=MAX_RUBRIC_CHARS)


class UploadedRunRequest(FewerCases):
    """A run of cases that were sent for it alone, in batches numbered from 0."""

    spec: RunSpec
    batches: int = Field(ge=1, le=100_000)
    partial: Subset | None = None
    label: Label | None = None
    git: Git | None = None
    has_baseline: bool = Field(
        default=False, description="It is then no baseline itself until it is said to have held."
    )
