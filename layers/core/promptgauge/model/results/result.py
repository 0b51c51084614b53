"""One output with its scores."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from promptgauge.model.inputs.criteria import CriterionScore
from promptgauge.model.inputs.variant import Message
from promptgauge.model.shape import Shape, is_null
from promptgauge.model.transcript import Span, Step

ResultStatus = Literal["passed", "failed", "ungraded", "pending", "error"]
Stage = Literal["retrieval", "generation"]


class CheckResult(Shape):
    """With no verdict, `passed` and `score` are null: `error` says why, or else the check is still pending."""

    type: str
    # What its author calls it, or else its function or script.
    name: str | None = Field(default=None, exclude_if=is_null)
    passed: bool | None = None
    score: float | None = None
    reason: str = ""
    error: str | None = None
    checks: list["CheckResult"] | None = None
    # From a judge that scores several criteria.
    parts: list[CriterionScore] | None = Field(default=None, exclude_if=is_null)
    feedback: str | None = Field(default=None, exclude_if=is_null)
    # The numbers that it names, beside its score.
    metrics: dict[str, float] | None = Field(default=None, exclude_if=is_null)
    # The turn whose reply it checked, from 1. Null for a check of the whole output.
    turn: int | None = Field(default=None, exclude_if=is_null)

    @property
    def title(self) -> str:
        return self.name or self.type


class TurnResult(Shape):
    """What the user said in one turn of a conversation, and the reply. `output` is null until there is one."""

    user: str
    output: str | None = None
    # What joined the history, where the model's transform changed the output.
    transformed: str | None = None
    latency_ms: int | None = None
    total_tokens: int | None = None
    cost_usd: float | None = None
    tool_calls: list[dict[str, Any]] | None = None
    structured: bool | None = None
    reply_metadata: dict[str, Any] | None = None
    finish_reason: str | None = None
    # Where its own start and stop in the result's transcript and spans. Null if the provider reported none.
    steps: tuple[int, int] | None = None
    spans: tuple[int, int] | None = None

    @property
    def reply(self) -> str | None:
        return self.output if self.transformed is None else self.transformed


# The fields that a turn has in common with a result.
OF_A_TURN = (
    *("output", "latency_ms", "total_tokens", "cost_usd"),
    *("tool_calls", "structured", "reply_metadata", "finish_reason"),
)


class Result(Shape):
    case_id: str
    case_name: str
    variant: str
    model: str
    answered_by: str | None = None
    repeat: int = 0
    status: ResultStatus = "pending"
    output: str | None = None
    error: str | None = None
    score: float | None = None
    assertion_score: float | None = None
    term_coverage: float | None = None
    judge_score: float | None = None
    judge_reason: str | None = None
    judge_error: str | None = None
    # For a failure of an app that retrieves, where its checks can tell.
    fault: Stage | None = Field(default=None, exclude_if=is_null)
    checks: list[CheckResult] = Field(default_factory=list)
    latency_ms: int | None = None
    total_tokens: int | None = None
    cost_usd: float | None = None
    cached: bool = False
    judge_cost_usd: float | None = None
    # Scores by the checks' `metric` names, and the reply's own metrics.
    metrics: dict[str, float] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    # As in the reply that brought the output.
    structured: bool | None = None
    reply_metadata: dict[str, Any] | None = None
    reply_metrics: dict[str, float] | None = Field(default=None, exclude_if=is_null)
    # The model's own text, where a transform changed it.
    raw_output: str | None = None
    finish_reason: str | None = None
    reasoning: str | None = None
    # The messages that were sent, with each environment variable as its name.
    prompt: list[Message] | None = None
    # Null where the provider reported none, which is not the same as reporting no steps.
    transcript: list[Step] | None = None
    # Of a call that was traced.
    spans: list[Span] | None = Field(default=None, exclude_if=is_null)
    # Of a conversation. With no `output`, they are those that were finished before it stopped.
    turns: list[TurnResult] | None = Field(default=None, exclude_if=is_null)
    # Its place in the run: (case * variants + variant) * repeats + repeat. Skipped pairs leave gaps.
    position: int = 0

    @property
    def is_paused(self) -> bool:
        """Whether it is a conversation that stopped between two turns."""
        return self.output is None and self.status == "pending"

    @property
    def reported_steps(self) -> list[list[Step] | None]:
        """What the provider reported at each call: once, or at each turn. None where it reported nothing."""
        if not self.turns:
            return [self.transcript]
        return [(self.transcript or [])[slice(*turn.steps)] if turn.steps else None for turn in self.turns]

    @property
    def failing_turn(self) -> int | None:
        """The first turn whose reply failed a check."""
        return next((check.turn for check in self.checks if check.turn and check.passed is False), None)

    @property
    def truncated(self) -> bool:
        """Whether the model ran out of tokens part of the way through its answer."""
        return self.finish_reason == "length"


class Score(NamedTuple):
    """A result without its text: the row that summaries, comparisons and filters read.

    Stored rows that lack a field take its default. If it has none, they are rebuilt from their results.
    """

    position: int
    case_id: str
    variant: str
    status: ResultStatus
    score: float | None
    assertion_score: float | None
    term_coverage: float | None
    judge_score: float | None
    judge_failed: bool
    latency_ms: int | None
    total_tokens: int | None
    cost_usd: float | None
    judge_cost_usd: float | None
    cached: bool
    metrics: dict[str, float] | None
    # The case's metadata as labels to slice by; a list gives one label for each entry.
    labels: dict[str, list[str]]
    # Digests that show whether a case, or how it is checked, differs between two runs.
    case_digest: int
    checks_digest: int
    # The same for cases that are alike in all but their names, which a verdict counts once.
    identity: int
    answered: bool
    truncated: bool
    # The same for errors that begin alike, and 0 for none.
    error_digest: int
    judge_error_digest: int
    # For a case with an expected text: that text, or "" if it is too long to be a label; and the output, cut short.
    expected_label: str | None = None
    given_label: str | None = None
    # Those of `metrics` that are the fields of JSON.
    fields: list[str] | None = None
    fault: Stage | None = None
