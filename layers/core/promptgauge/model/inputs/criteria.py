"""What an output is scored on, and how it scored."""

from typing import Any

from pydantic import Field, model_validator

from promptgauge.model.shape import Shape

DEFAULT_CRITERIA = ("correctness", "completeness", "thoroughness")
DEFAULT_THRESHOLD = 0.8
MAX_CRITERIA = 50


class Criterion(Shape):
    """A bare string stands for a criterion of that name."""

    name: str = Field(pattern=r"\S", max_length=500)
    description: str | None = Field(default=None, max_length=4000)
    weight: float = Field(default=1.0, ge=0, le=1_000_000)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given.strip()} if isinstance(given, str) else given


class CriterionScore(Shape):
    name: str
    score: float
