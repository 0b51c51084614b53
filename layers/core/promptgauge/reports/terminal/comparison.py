"""A comparison in a terminal: alone, or as part of a run."""

from typing import TextIO

from rich.text import Text

from promptgauge.analysis.gate import comparison_gate, comparison_tone
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.model.wording import count
from promptgauge.reports import highlights
from promptgauge.reports.changes import change_figures, change_heading, change_sentence, measured_by
from promptgauge.reports.edits import edits_between
from promptgauge.reports.parting import Parting, parting_of
from promptgauge.reports.terminal.edits import print_edits
from promptgauge.reports.terminal.screen import BAD, COLOURS, GOOD, QUIET, Cell, Screen, text

_REGRESSIONS = 5
_EDITS = 40


def print_comparison(
    comparison: Comparison, baseline: RunView, candidate: RunView, *, file: TextIO | None = None
) -> None:
    """For the variants of one run, give that run twice."""
    screen = Screen(file)
    screen.say(comparison.sentence, f"bold {COLOURS[comparison_tone(comparison)]}")
    old, new = (f"{run.id} ({', '.join(run.tags)})" if run.tags else run.id for run in (baseline.run, candidate.run))
    screen.say(f"Baseline {old} · candidate {new}", QUIET)
    screen.notes(reason for reason in comparison_gate(comparison).reasons if reason != comparison.sentence)
    if edits := edits_between(baseline, candidate):
        screen.heading("What changed")
        print_edits(screen, edits, _EDITS)
    print_changes(screen, comparison, "Against the baseline")
    print_regressions(screen, comparison, baseline, candidate)


def print_changes(screen: Screen, comparison: Comparison, title: str, limit: int | None = None) -> None:
    screen.heading(f"{title}, by {measured_by(comparison)}")
    screen.table(
        ["Variant", "Verdict", change_heading(comparison), "95% interval", "Down", "Up", "Paired"],
        (
            [
                *(one.candidate, text(one.verdict, COLOURS[one.verdict]), text(figures.change, "bold")),
                *(figures.interval, f"{one.regressed_count:,}", f"{one.improved_count:,}"),
                f"{one.cases:,}",
            ]
            for one in comparison.comparisons[:limit]
            for figures in [change_figures(one, comparison)]
        ),
        "wlrrrrr",
    )
    if limit and (more := comparison.comparisons[limit:]):
        screen.lines([text(f"and {count(len(more), 'more variant')}", QUIET)])
    for one in comparison.comparisons[:limit] if comparison.win_rate is not None else ():
        screen.say(f"{one.candidate}: {change_sentence(one, comparison)}")
    screen.notes(highlights.comparison_notes(comparison)[:limit])


def print_regressions(screen: Screen, comparison: Comparison, baseline: RunView | None, candidate: RunView) -> None:
    for one in comparison.comparisons:
        if not (fallen := highlights.regressions(candidate, one, 2 * _REGRESSIONS if baseline else _REGRESSIONS)):
            continue
        earlier = highlights.fetch(baseline, (position for position, _ in fallen)) if baseline else {}
        screen.heading(f"Regressed in {one.candidate} ({len(fallen)} of {one.regressed_count:,})")
        for position, result in fallen:
            screen.say(result.case_name)
            lines: list[tuple[Cell, Cell]] = []
            if position in earlier:
                lines.append(("was", output_text(earlier[position], GOOD)))
            lines.append(("now", output_text(result, BAD)))
            if reason := (one.reasons or {}).get(result.case_id) or highlights.reason_of(result):
                lines.append(("why", text(reason, QUIET)))
            if position in earlier and (parting := parting_of(earlier[position], result)):
                lines += parting_lines(parting)
            screen.details(lines, 3)


def parting_lines(parting: Parting) -> list[tuple[Cell, Cell]]:
    return [
        ("", text(f"step {parting.number} was {parting.before}", QUIET)),
        ("", text(f"step {parting.number} now {parting.after}", QUIET)),
    ]


def output_text(result: Result, style: str = "") -> Text:
    return text(highlights.marked_output(result), style) or text("(empty)", QUIET)
