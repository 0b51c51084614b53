"""A list of runs in a terminal."""

from collections.abc import Iterable
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.standing import standing_of
from promptgauge.model.results.run import Run
from promptgauge.model.wording import ABSENT, cost, interval, percent
from promptgauge.reports.terminal.screen import COLOURS, QUIET, Cell, Screen, text

_BRANCH_CHARS = 16


def print_runs(runs: Iterable[Run], *, file: TextIO | None = None) -> None:
    screen = Screen(file)
    rows: list[list[Cell]] = [
        [
            _above(run.id, _commit(run), 40),
            _above(f"{run.created_at.astimezone():%b %d %H:%M}", run.author and run.author.partition("@")[0], 12),
            _above(run.suite_name, run.label, 120),
            *(_status(run), _pass_range(run), cost(run.spent_usd or None)),
        ]
        for run in runs
    ]
    if rows:
        screen.table(["Run", "Started", "Suite", "Status", "Passed", "Spent"], rows, "llwlrr")
    else:
        screen.say("No runs yet. Start one with: promptgauge eval")


def _above(first: str, second: str | None, limit: int) -> Text:
    return Text("\n").join([text(first, limit=40), *([text(second, QUIET, limit=limit)] if second else [])])


def _commit(run: Run) -> str | None:
    """A long branch is cut, so that the commit is not."""
    git = run.git
    if git and git.branch and len(git.branch) > _BRANCH_CHARS:
        git = git.model_copy(update={"branch": git.branch[: _BRANCH_CHARS - 1] + "…"})
    return git.short if git else None


def _status(run: Run) -> Text:
    standing = standing_of(run)
    return text(standing.label.lower(), COLOURS[standing.tone])


def _pass_range(run: Run) -> str:
    rates = [one.pass_rate for one in run.summary.variants if one.pass_rate is not None] if run.summary else []
    if not rates:
        return ABSENT
    return percent(rates[0]) if min(rates) == max(rates) else interval((min(rates), max(rates)))
