"""A sweep: one prompt, retried with a judge's feedback until it scores well enough."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.criteria import Criterion, CriterionScore
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.run import RunStatus
from promptgauge.model.shape import Shape

SWEEP_FAILED = "Sweep failed"
DEFAULT_ITERATIONS = 3
MAX_ITERATIONS = 100


class Scoring(Shape):
    judge: Model
    criteria: list[Criterion]
    pass_threshold: float


class SweepSpec(Shape):
    """All that decides a sweep's calls."""

    title: str
    # Sent as written: it is never a template.
    prompt: str
    model: Model
    iterations: int
    # None for a sweep that only makes its iterations.
    scoring: Scoring | None = None
    timeout_s: float | None = None

    @property
    def calls(self) -> int:
        return self.iterations * (2 if self.scoring else 1)


class EvalScore(Shape):
    """An iteration that was not scored has neither a score nor a verdict."""

    iteration: int
    overall_score: float | None = None
    criteria: list[CriterionScore] = Field(default_factory=list)
    passed: bool | None = None
    feedback: str | None = None
    error: str | None = None


class Iteration(EvalScore):
    status: Literal["passed", "failed", "ungraded", "pending", "error"]
    output: str | None = None
    # What an agent has changed in its git checkout since the sweep began, as the judge saw it.
    changes: str | None = None
    answered_by: str | None = None
    latency_ms: int | None = None
    total_tokens: int | None = None
    # At `length` the token limit cut the output short, and it cannot pass.
    finish_reason: str | None = None

    def eval_score(self) -> EvalScore:
        return EvalScore(**{name: getattr(self, name) for name in EvalScore.model_fields})


class Sweep(Shape):
    id: str
    title: str
    status: RunStatus = "queued"
    error: str | None = None
    created_at: datetime
    finished_at: datetime | None = None
    model: str
    max_iterations: int
    # These three are set only with evaluation.
    judge_model: str | None = None
    self_evaluated: bool | None = None
    pass_threshold: float | None = None
    # Each iteration's overall score so far, or null where it has none.
    trend: list[float | None] = Field(default_factory=list)
    errors: int = 0
    # Null until an iteration has been scored. Of equal scores, the earliest is the best.
    passed: bool | None = None
    best_iteration: int | None = None
    best_score: float | None = None
    spent_usd: float = 0.0
    notes: list[str] = Field(default_factory=list)
    # Why a provider was given no more calls: a rejected key, no credit, no way to reach it.
    halted: list[str] = Field(default_factory=list)

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def outcome(self) -> Literal["held", "failed", "incomplete"]:
        """As a gate's. Errors alone never fail a sweep, and never undo a pass."""
        if self.passed is not None:
            return "held" if self.passed else "failed"
        return "held" if self.status == "completed" and not self.errors else "incomplete"


def checked_iterations(iterations: int, name: str) -> int:
    if type(iterations) is not int or not 1 <= iterations <= MAX_ITERATIONS:
        raise InvalidInput(f"{name} must be a whole number from 1 to {MAX_ITERATIONS}, not {iterations!r}.")
    return iterations


def checked_threshold(threshold: float, name: str) -> float:
    if isinstance(threshold, bool) or not isinstance(threshold, int | float):
        raise InvalidInput(f"{name} must be a number from 0 to 1, not {threshold!r}.")
    if not 0 <= threshold <= 1:
        hint = f" For {threshold:g}%, give {threshold / 100:g}." if 1 < threshold <= 100 else ""
        raise InvalidInput(f"{name} must be from 0 to 1, not {threshold:g}.{hint}")
    return float(threshold)
