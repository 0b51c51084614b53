"""How to read a run that was allowed to stop early. Every reader does the same, so a second look is no second test."""

from typing import Literal

from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.run import Run
from promptgauge.model.results.stopping import StoppedEarly
from promptgauge.model.wording import cost, count

# `early` allows for a stop anywhere. `final` is for a run that could have stopped, and went through all of its cases.
Look = Literal["early", "final"]


def look_of(run: Run, baseline: Run | None = None) -> Look | None:
    if run.stopped_early or (baseline and baseline.stopped_early):
        return "early"
    return "final" if run.stop_rule else None


def check_baseline(run: Run) -> None:
    if run.stopped_early:
        raise InvalidInput(f"Run {run.id} stopped early, so it is no baseline until a resume has run the rest.")


def settled_sentence(stop: StoppedEarly) -> str:
    saved = count(stop.calls_saved, "call") + (f" and {cost(stop.saved_usd)}" if stop.saved_usd else "")
    return f"Settled after {stop.cases:,} of {count(stop.of, 'case')}: {saved} saved."
