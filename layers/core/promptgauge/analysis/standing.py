"""How a run stands. Every headline, colour, history row and gate starts from this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from promptgauge.analysis.stopped import settled_sentence
from promptgauge.model.results.run import Run
from promptgauge.model.results.summary import Summary
from promptgauge.model.wording import count

# In order of precedence. `incomplete` reached its end with errors or results missing; `partial` ran some of the suite.
State = Literal["queued", "running", "failed", "cancelled", "incomplete", "partial", "ungraded", "whole"]
Tone = Literal["passed", "failed", "incomplete", "note"]

_LABELS: dict[State, str] = {"ungraded": "Nothing graded", "whole": "Completed"}


@dataclass(frozen=True)
class Standing:
    run: Run
    state: State
    # Only a whole run in which every graded result passed is `passed`.
    tone: Tone
    # Why its figures are not the whole story, the gravest first. Empty when it is whole, or only ungraded.
    caveats: list[str]
    # The caveats that are results which should be there and are not. No gate holds over one.
    gaps: list[str]
    # Whether it went through every case that it was given.
    finished: bool

    @property
    def covers_suite(self) -> bool:
        """Whether it went through all of the suite's cases, so that its pass rate can be set beside another run's."""
        return self.finished and not self.run.partial

    @property
    def resumable(self) -> bool:
        """Whether a resume would have anything to do."""
        run, summary = self.run, self.run.summary
        if run.status != "completed" or summary is None:
            return run.ended
        if run.stopped_early and not run.regrade_of:
            return True
        # A regrade calls no model, so only the run that made its outputs can fill their gaps.
        errors = summary.errors - (summary.unanswered if run.regrade_of else 0)
        return bool(errors or summary.pending or summary.judge_errors)

    @property
    def label(self) -> str:
        return _LABELS.get(self.state, self.state.capitalize())


def standing_of(run: Run) -> Standing:
    summary = run.summary
    if not run.ended:
        going = f"Still going, with {run.progress.done:,} of {run.progress.total:,} done."
        return Standing(run, "queued" if run.status == "queued" else "running", "note", [going], [going], False)
    short = list(_stopped_short(run))
    gaps = short + (list(_unsettled(summary)) if summary else [])
    narrowed = list(_narrowed(run))
    state: State = "whole"
    if run.status in ("failed", "cancelled"):
        state = "failed" if run.status == "failed" else "cancelled"
    elif gaps:
        state = "incomplete"
    elif narrowed:
        state = "partial"
    elif not (summary and summary.passed + summary.failed):
        state = "ungraded"
    return Standing(run, state, _tone(state, summary), gaps + narrowed, gaps, finished=not short)


def previous_of(run: Run, earlier: Iterable[Run]) -> Run | None:
    """What to compare a run with, of its suite's earlier runs, newest first: for a regrade, its source."""
    if run.regrade_of:
        return next((other for other in earlier if other.id == run.regrade_of), None)
    return next((other for other in earlier if standing_of(other).covers_suite), None)


def newest_baseline(runs: Iterable[Run]) -> Run | None:
    """Of a suite's runs, newest first, the one that `--baseline latest` means. A regrade is as old as its outputs."""
    chosen, made_by = None, ""
    for run in runs:
        if run.id < made_by:  # ids sort by time
            break
        if run.id == made_by or (may_be_baseline(run) and not (chosen and run.regrade_of)):
            chosen = chosen if run.id == made_by else run
            if not (made_by := run.regrade_of or ""):
                break
    return chosen


def may_be_baseline(run: Run) -> bool:
    """Whether `--baseline latest` may mean this run."""
    return standing_of(run).covers_suite and run.held_to_baseline is not False


def deletion_caveat(deleted: int, run_name: str) -> str:
    were, them = ("was", "it") if deleted == 1 else ("were", "them")
    return f"{count(deleted, 'case')} {were} deleted after {run_name}, and its figures leave {them} out."


def _stopped_short(run: Run) -> Iterator[str]:
    results = run.summary.total if run.summary else run.progress.generated
    made = f"{results:,} of {run.progress.total:,}"
    if run.status != "completed":
        yield f"{run.status.capitalize()} after {made}."
    elif run.regrade_of and results < run.progress.total and not run.stopped_early:
        short = count(run.progress.total - results, "result")
        yield f"Regraded {made}: the run that made the outputs had stopped {short} short."


def _unsettled(summary: Summary) -> Iterator[str]:
    if summary.errors:
        yield f"{summary.errors:,} of {count(summary.total, 'result')} ended in an error."
    if summary.paused:
        yield f"{count(summary.paused, 'conversation')} stopped between turns."
    if waiting := summary.pending - summary.paused:
        yield f"{count(waiting, 'result')} never reached the judge."
    # Beside checks the judge's score is only a signal. Without them, it is all that the run measures.
    if unjudged := sum(variant.judge_errors for variant in summary.variants if not variant.graded):
        has_checks = summary.errors > summary.unanswered or summary.pending
        ending = "." if has_checks else ", and there are no checks."
        yield f"The judge gave no score for {count(unjudged, 'result')}{ending}"


def _narrowed(run: Run) -> Iterator[str]:
    if run.stopped_early and not run.regrade_of:
        yield settled_sentence(run.stopped_early)
    if run.partial:
        yield f"A partial run: only {run.partial.description}."
    if run.deleted_cases:
        yield deletion_caveat(run.deleted_cases, "this run")


def _tone(state: State, summary: Summary | None) -> Tone:
    if state == "failed" or (summary and (summary.failed or 0 < summary.errors == summary.total)):
        return "failed"
    if state in ("cancelled", "incomplete") or (summary and summary.judge_errors):
        return "incomplete"
    return "passed" if state == "whole" else "note"
