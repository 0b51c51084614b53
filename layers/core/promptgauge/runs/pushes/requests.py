"""What a push sends."""

from pydantic import Field

from promptgauge.model.results.git import Git
from promptgauge.model.results.run import Run
from promptgauge.model.shape import Shape

MAX_PARTS = 5000


class PushCheck(Shape):
    cases: int = Field(ge=0)
    git: Git | None = None


class PushPart(Shape):
    """Joined, the parts are JSON Lines: the run's spec, then its cases, then its results in their order."""

    text: str


class PushRequest(Shape):
    run: Run
    cases: int = Field(ge=1)
    parts: int = Field(ge=1, le=MAX_PARTS)
