"""A race in a terminal: a table, a chart of quality against cost and latency, and one sentence."""

from typing import TextIO

from rich.text import Text

from promptgauge.analysis.gate import Gate
from promptgauge.model.results.run import RunView
from promptgauge.model.wording import percent
from promptgauge.reports.highlights import highlights_of
from promptgauge.reports.pick import Axis, Race, race_of
from promptgauge.reports.terminal.run import print_errors
from promptgauge.reports.terminal.screen import COLOURS, GOOD, QUIET, Screen, text

_ROWS, _COLUMNS, _GUTTER = 7, 30, 7


def print_pick(view: RunView, gate: Gate, file: TextIO | None = None) -> None:
    screen, found = Screen(file), highlights_of(view)
    screen.say(f"{view.run.suite_name} · run {view.run.id}", "bold")
    screen.say(found.tally)
    screen.notes(found.notes)
    if race := race_of(view.run):
        screen.gap()
        styled = (
            [text(cell, GOOD if one.outcome == "picked" else "") for cell in one.cells()] for one in race.entrants
        )
        screen.table(race.header, styled, "rwlrrrrr")
        if charts := [_chart(race, axis) for axis in race.axes]:
            screen.gap()
            screen.lines([Text("  ").join(parts) for parts in zip(*charts, strict=True)])
    print_errors(screen, found.errors, limit=3)
    screen.heading(" ".join(gate.reasons), COLOURS[gate.outcome])


def _chart(race: Race, axis: Axis) -> list[Text]:
    qualities = [one.quality for one in race.entrants if one.quality is not None]
    low, high, most = min(qualities), max(qualities), max(along for _, along, _ in axis.points)
    grid = [[Text(" ") for _ in range(_COLUMNS + 1)] for _ in range(_ROWS)]
    for one, along, quality in axis.points:
        row = grid[round((high - quality) / (high - low or 1) * (_ROWS - 1))]
        mark, wanted = str(one.number), round(along / (most or 1) * (_COLUMNS - 1))
        # Marks that would touch move apart, or 1 and 2 would read as 12.
        free = (at for at in range(_COLUMNS) if all(cell.plain == " " for cell in row[max(at - 1, 0) : at + 3]))
        at = min(free, key=lambda at: abs(at - wanted), default=wanted)
        row[at : at + len(mark)] = [Text(digit, f"bold {GOOD}" if one.outcome == "picked" else "") for digit in mark]
    ticks = {0: percent(high), _ROWS - 1: percent(low)}
    lines = [
        Text(f"{race.quality} by {axis.title}", QUIET),
        *(Text.assemble((f"{ticks.get(n, ''):>{_GUTTER - 1}}│", QUIET), *row) for n, row in enumerate(grid)),
        Text(f"{'└':>{_GUTTER}}{'─' * _COLUMNS}", QUIET),
        Text(f"{'0':>{_GUTTER + 1}}{axis.label(most):>{_COLUMNS - 1}}", QUIET),
    ]
    for line in lines:
        line.truncate(_GUTTER + _COLUMNS + 1, pad=True)
    return lines
