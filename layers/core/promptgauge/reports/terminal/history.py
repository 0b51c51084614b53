"""A list of runs in a terminal."""

from collections.abc import Iterable
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.standing import standing_of
from promptgauge.model.results.run import Run
from promptgauge.model.wording import ABSENT, cost, interval, percent
from promptgauge.reports.terminal.screen import COLOURS, QUIET, Cell, Screen, text


def print_runs(runs: Iterable[Run], *, file: TextIO | None = None) -> None:
    screen = Screen(file)
    rows: list[list[Cell]] = [
        [
            *(run.id, f"{run.created_at.astimezone():%b %d %H:%M}", _name(run)),
            *(_status(run), _pass_range(run), cost(run.spent_usd or None)),
        ]
        for run in runs
    ]
    if rows:
        screen.table(["Run", "Started", "Suite", "Status", "Passed", "Spent"], rows, "llwlrr")
    else:
        screen.say("No runs yet. Start one with: promptgauge eval")


def _name(run: Run) -> Text:
    return Text("\n").join([text(run.suite_name, limit=40), *(text(tag, QUIET, limit=60) for tag in run.tags)])


def _status(run: Run) -> Text:
    standing = standing_of(run)
    return text(standing.label.lower(), COLOURS[standing.tone])


def _pass_range(run: Run) -> str:
    rates = [one.pass_rate for one in run.summary.variants if one.pass_rate is not None] if run.summary else []
    if not rates:
        return ABSENT
    return percent(rates[0]) if min(rates) == max(rates) else interval((min(rates), max(rates)))
