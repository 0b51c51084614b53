"""What a pairwise judge made of two runs' outputs."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunStatus
from promptgauge.model.shape import Shape

DEFAULT_PAIRWISE_RUBRIC = "The better output does what the input asks, and is correct, complete and clear."
# Those of a baseline's result and a candidate's.
Positions = tuple[int, int]


class Preference(Shape):
    """Of one pair. With no `winner`, `error` says why."""

    positions: Positions
    case_id: str
    winner: Literal["baseline", "candidate", "tie"] | None = None
    # Whether the two orders gave the same answer. Null for identical outputs, which are not judged.
    agreed: bool | None = None
    reason: str = ""
    error: str | None = None
    # Of the judging that made it. A later one retries an error.
    round: int = 0


class Judging(Shape):
    """The work of judging every pair, on a deployment."""

    id: str
    suite_id: str
    run_id: str
    # Null where the run's later variants are set against its first.
    baseline: str | None = None
    judge_model: str
    rubric: str
    max_cost_usd: float | None = None
    status: RunStatus = "queued"
    error: str | None = None
    started_at: datetime
    finished_at: datetime | None = None
    pairs: int = 0
    done: int = 0
    spent_usd: float = 0.0
    notes: list[str] = Field(default_factory=list)
    halted: list[str] = Field(default_factory=list)
    # Once it has ended, unless no pair got a verdict. It is worked out when read, and not stored.
    comparison: Comparison | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")
