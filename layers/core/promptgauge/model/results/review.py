"""People's own verdicts on outputs, and what they say of a run."""

from datetime import datetime

from pydantic import Field

from promptgauge.model.shape import Shape

MAX_COMMENT_CHARS = 2000


class Mark(Shape):
    """One person's verdict on one result."""

    position: int
    case_id: str
    passed: bool
    comment: str = ""
    # An email.
    author: str = ""
    marked_at: datetime | None = None
    # Set in this run's review queue, so the output was drawn at random.
    from_queue: bool = False
    # The earlier run in which it was set, on an identical output.
    from_run: str | None = None


class CorrectedRate(Shape):
    """A variant's pass rate as people would mark it, estimated from the random sample that they did mark."""

    variant: str
    sentence: str
    # The pass rate or, if a rubric is the run's only judge, the share that it passed. Null if nothing was graded.
    judged_rate: float | None
    rate: float
    interval: tuple[float, float]
    marks: int
    outputs: int


class Agreement(Shape):
    """Between two people, over the outputs that both marked."""

    authors: tuple[str, str]
    sentence: str
    compared: int
    agreement: float
    agreement_interval: tuple[float, float]
    # Null when both always give one and the same verdict.
    kappa: float | None
    # The positions of the first results on which they differ.
    disagreements: list[int]


class Findings(Shape):
    corrected: list[CorrectedRate] = Field(default_factory=list)
    agreements: list[Agreement] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [*(one.sentence for one in self.corrected), *(one.sentence for one in self.agreements), *self.notes]


class Review(Findings):
    """A run's queue, as one person finds it."""

    # The positions of the result to mark now, and of the one that they marked before it.
    next: int | None
    previous: int | None
    # How many of the run's outputs they have marked in the queue.
    marked: int
    outputs: int
