"""Running fewer cases than the suite has: what was asked, and how it ended."""

from typing import Literal

from pydantic import Field

from promptgauge.model.results.comparison import Metric
from promptgauge.model.shape import Shape

MAX_SEED = 2**32 - 1
DEFAULT_MARGIN = 0.03


class StopRule(Shape):
    """What a run that may stop early has to settle."""

    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    # A run's id.
    baseline: str | None = Field(default=None, max_length=100)
    max_drop: float | None = Field(default=None, ge=0, le=1)
    metric: Metric | None = None
    # A race for the best variant to within `margin`, or with `min_pass_rate` for the cheapest that reaches it.
    pick: bool = False
    margin: float | None = Field(default=None, ge=0, lt=1)


class FewerCases(StopRule):
    """The part of a request to run that asks for a sample, an early stop or a race."""

    stop_early: bool = False
    sample: int | None = Field(default=None, ge=1)
    seed: int | None = Field(default=None, ge=0, le=MAX_SEED)


class StoppedEarly(Shape):
    # `inconclusive` is that the whole run would be, too.
    reason: Literal["verdict", "inconclusive", "gate", "pick"]
    cases: int
    of: int
    seed: int
    calls_saved: int = 0
    # At each variant's cost so far. Null unless every price is known.
    saved_usd: float | None = None


class Pick(Shape):
    winner: str | None
    reason: str
    calls: int
    full_calls: int
    # What became of each variant, in a word or two.
    outcomes: dict[str, str] = Field(default_factory=dict)
