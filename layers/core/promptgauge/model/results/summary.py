"""What a run found, in figures."""

from pydantic import Field

from promptgauge.model.results.breakdown import Classes, FieldFigure
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Stage
from promptgauge.model.shape import Shape


class Slice(Shape):
    """The cases that share one metadata value. Without checks, only the judge's figures are set."""

    key: str
    value: str
    graded: int
    pass_rate: float | None = None
    pass_rate_interval: tuple[float, float] | None = None
    judged: int = 0
    mean_judge_score: float | None = None


class Average(Shape):
    mean: float
    min: float
    max: float
    # How many results it covers.
    count: int


class Latency(Shape):
    p50: int
    p90: int
    p95: int
    p99: int
    max: int
    count: int


class FlakyCase(Shape):
    """A case that passed on some repeats and failed on others. `position` is that of a failure."""

    case_id: str
    passed: int
    graded: int
    position: int


class VariantSummary(Shape):
    name: str
    prompt: str
    model: str
    total: int
    # Results that passed or failed: what the pass rate and the score cover.
    graded: int
    # The cases behind those results, which set the width of the interval.
    graded_cases: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    ungraded: int = 0
    pending: int = 0
    # Outputs that the token limit cut short. They are graded as they are.
    truncated: int = 0
    pass_rate: float | None = None
    pass_rate_interval: tuple[float, float] | None = None
    # From k = 1, the chance that all, and that any, of k tries at a case pass.
    pass_all: list[float] = Field(default_factory=list)
    pass_any: list[float] = Field(default_factory=list)
    mean_score: float | None = None
    min_score: float | None = None
    max_score: float | None = None
    assertion_score: Average | None = None
    term_coverage: Average | None = None
    judge_score: Average | None = None
    judge_errors: int = 0
    metrics: dict[str, Average] = Field(default_factory=dict)
    latency_ms: Latency | None = None
    # Cached replies count at what they first cost; `Run.spent_usd` is what this run paid.
    total_tokens: int | None = None
    cost_usd: float | None = None
    # How many results had a known cost.
    priced: int = 0
    judge_cost_usd: float | None = None
    cached: int = 0
    # Weakest first. `slice_count` is larger when the strongest were left out to keep the summary small.
    slices: list[Slice] = Field(default_factory=list)
    slice_count: int = 0
    worst: list[str] = Field(default_factory=list)
    worst_positions: list[int] = Field(default_factory=list)
    # The first few of `flaky_count`.
    flaky: list[FlakyCase] = Field(default_factory=list)
    flaky_count: int = 0
    # From `json-fields`, weakest first.
    fields: list[FieldFigure] = Field(default_factory=list)
    # Where the expected texts are labels.
    classes: Classes | None = None
    # Failed results, by the stage that was at fault.
    faults: dict[Stage, int] = Field(default_factory=dict)


class Summary(Shape):
    total: int
    passed: int
    failed: int
    errors: int
    ungraded: int
    pending: int
    truncated: int = 0
    # Of the errors, those that have no output. The rest are checks that reached no verdict.
    unanswered: int = 0
    # Of the pending, the conversations that stopped between turns. The rest wait for a judge.
    paused: int = 0
    variants: list[VariantSummary]
    # Each later variant against the first, listing only the first few cases that moved.
    comparison: Comparison | None = None
    # The first few metadata keys that have too many values to slice by.
    unsliced_keys: list[str] = Field(default_factory=list)

    @property
    def judge_errors(self) -> int:
        """Outputs that the rubric's judge gave no score."""
        return sum(variant.judge_errors for variant in self.variants)
