"""A run: what was asked, and how it stands."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import Field

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.git import Git, Label
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.stopping import Pick, StoppedEarly, StopRule
from promptgauge.model.results.summary import Summary
from promptgauge.model.shape import Shape

RunStatus = Literal["queued", "running", "completed", "cancelled", "failed"]
RUN_FAILED = "Evaluation run failed"
MAX_IN_FLIGHT = 256
MAX_REPEAT = 1000


class Contest(NamedTuple):
    """One repeat of a case under every variant, for the checks that set its outputs against each other."""

    variants: list[str]
    # As they were stored before any judge was asked.
    results: list[Result]
    # Where those checks keep what they work out once for all of the variants.
    shared: dict[str, Any]
    by_name: dict[str, Variant]


class Slot(NamedTuple):
    """The place of one result in a run."""

    position: int
    case: Case
    variant: Variant
    repeat: int = 0
    # Where there is an output already, and only its grading is left.
    result: Result | None = None
    # What is stored of this case's conversations: its own, to go on with, and the others, which met the same user.
    conversations: Sequence[Result] = ()
    contest: Contest | None = None

    def holding(self, result: Result | None) -> "Slot":
        """With what there is of its result so far."""
        return self._replace(conversations=[result]) if result and result.is_paused else self._replace(result=result)

    def new_result(self, **fields: Any) -> Result:
        return Result(
            case_id=self.case.id,
            case_name=self.case.name,
            variant=self.variant.name,
            model=self.variant.model.id,
            repeat=self.repeat,
            position=self.position,
            **fields,
        )


class RunSpec(Shape):
    """All that decides a run's calls, but its cases. Frozen with the run."""

    variants: list[Variant]
    repeat: int = Field(default=1, ge=1, le=MAX_REPEAT)
    # With a rubric, the judge scores every output from 0 to 100.
    rubric: str | None = None
    # Also grades each model-graded check that names no judge of its own.
    judge: Model | None = None
    max_concurrency: int | None = Field(default=None, ge=1, le=MAX_IN_FLIGHT)
    delay_ms: int = Field(default=0, ge=0)
    timeout_s: float | None = Field(default=None, gt=0)
    max_cost_usd: float | None = Field(default=None, gt=0)

    def prompt_of(self, result: Result) -> Prompt:
        return next(variant.prompt for variant in self.variants if variant.name == result.variant)

    def slots(self, index: int, case: Case) -> Iterator[Slot]:
        """Those of the case at this index."""
        for number, variant in enumerate(self.variants, index * len(self.variants)):
            if case.variants is None or variant.name in case.variants:
                for repeat in range(self.repeat):
                    yield Slot(number * self.repeat + repeat, case, variant, repeat)


class Progress(Shape):
    total: int = 0
    # Results with an output or an error, and those of them that wait for nothing more.
    generated: int = 0
    done: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0


class Subset(Shape):
    """How a run's cases were chosen, when they are not the whole suite."""

    # Completes "Only …": "the first 3 cases".
    description: str = Field(max_length=1000)
    # Chosen because they had failed. They can then only look better, so they give no verdict.
    by_outcome: bool = False


class Run(Shape):
    id: str
    suite_id: str
    status: RunStatus = "queued"
    error: str | None = None
    created_at: datetime
    finished_at: datetime | None = None
    suite_name: str = ""
    label: Label | None = None
    # An email: on a deployment, of the member whose key or session made it; on a user's machine, git's.
    author: str | None = None
    git: Git | None = None
    # Made on another machine. Nothing that it names is ever run here.
    pushed: bool = False
    models: list[str] = Field(default_factory=list)
    judge_model: str | None = None
    # The run whose outputs this one graded again.
    regrade_of: str | None = None
    partial: Subset | None = None
    # Of a sample, or of the order of a run that may stop early.
    seed: int | None = None
    # Set for a run that may stop early, whether or not it did. Its verdicts allow for that.
    stop_rule: StopRule | None = None
    stopped_early: StoppedEarly | None = None
    pick: Pick | None = None
    # Its cases that have since been deleted. Their results are gone, and its figures are without them.
    deleted_cases: int = 0
    # Null for a run with no baseline. False until its gate has held, so that it cannot replace that baseline.
    held_to_baseline: bool | None = None
    progress: Progress = Field(default_factory=Progress)
    # Paid for in this run, judges included and cached replies left out.
    spent_usd: float = 0.0
    # What a reader should know: a dropped parameter, a replayed recording, a cost cap that was reached.
    notes: list[str] = Field(default_factory=list)
    # Why any provider was given no more calls: a rejected key, no credit, no way to reach it.
    halted: list[str] = Field(default_factory=list)
    # Null until the run has ended.
    summary: Summary | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def tags(self) -> list[str]:
        """What people tell it from other runs by."""
        return [tag for tag in (self.label, self.git.short if self.git else None, self.author) if tag]

    def set_summary(self, summary: Summary) -> None:
        self.summary = summary
        self.progress = Progress(
            total=summary.total if self.status == "completed" and not self.regrade_of else self.progress.total,
            generated=summary.total,
            done=summary.total - summary.pending,
            passed=summary.passed,
            failed=summary.failed,
            errors=summary.errors,
        )


class RunView(Protocol):
    """A run to read, wherever it is: in the store, in a results file or on a deployment. All in position order."""

    @property
    def run(self) -> Run: ...

    @property
    def spec(self) -> RunSpec: ...

    def cases(self) -> Iterator[Case]: ...

    def results(self) -> Iterator[Result]: ...

    def scores(self) -> Iterator[Score]: ...

    def at(self, positions: Iterable[int]) -> Iterator[tuple[Case, Result]]:
        """The results at these positions, each with its case, without reading the rest."""
