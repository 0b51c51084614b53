"""A judge's calibration in a terminal."""

from collections.abc import Iterator
from typing import TextIO

from promptgauge.model.results.calibration import Calibration
from promptgauge.model.wording import interval, percent
from promptgauge.reports.terminal.screen import BAD, GOOD, Cell, Screen, joined, text


def print_calibration(calibration: Calibration, *, file: TextIO | None = None) -> None:
    screen, cells = Screen(file), calibration.confusion
    screen.say(calibration.sentence, "bold")
    screen.notes(calibration.notes)
    screen.gap()
    screen.details(_agreement(calibration), 14)
    screen.gap()
    screen.table(
        ["", "Judge passed", "Judge failed"],
        [
            ["Should pass", text(f"{cells.true_pass:,}", GOOD), text(f"{cells.false_fail:,}", BAD)],
            ["Should fail", text(f"{cells.false_pass:,}", BAD), text(f"{cells.true_fail:,}", GOOD)],
        ],
        "lrr",
    )
    if shown := calibration.disagreements[:10]:
        screen.heading(f"Disagreements ({len(shown)} of {len(calibration.disagreements):,})")
    for row in shown:
        verdicts = f"should {'pass' if row.label else 'fail'}" + (
            "" if row.score is None else f", scored {percent(row.score)}"
        )
        lines: list[tuple[Cell, Cell]] = [("case", joined(text(row.id, "bold", 40), text(verdicts, BAD)))]
        screen.details(lines + [line for line in (("output", row.output), ("judge", row.reason)) if line[1]], 6)


def _agreement(calibration: Calibration) -> Iterator[tuple[Cell, Cell]]:
    yield "Agreement", f"{percent(calibration.agreement)} (95% interval {interval(calibration.agreement_interval)})"
    if calibration.kappa is not None and calibration.kappa_interval:
        low, high = calibration.kappa_interval
        yield "Cohen's kappa", f"{calibration.kappa:.2f} (95% interval {low:.2f} to {high:.2f})"
    yield "Compared", f"{calibration.compared:,} of {calibration.total:,}"
    if best := calibration.best_threshold:
        yield "Best threshold", f"{best.value:g}, which agrees on {percent(best.agreement)} of these outputs"
