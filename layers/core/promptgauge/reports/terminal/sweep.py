"""A sweep in the terminal."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from rich.text import Text

from promptgauge.checks.judged.criteria import band
from promptgauge.model.results.sweep import Iteration, Sweep
from promptgauge.model.wording import ABSENT, cost, count, percent, points
from promptgauge.reports.sweep import banded, judge_sentence, output_name, sweep_verdict
from promptgauge.reports.terminal.screen import COLOURS, DOUBTFUL, QUIET, Cell, Screen, text

_BAR_CELLS = 20
_OUTPUT_CHARS = 120


def print_sweep(sweep: Sweep, iterations: Iterable[Iteration], folder: Path | None, file: TextIO | None = None) -> None:
    screen, made = Screen(file), list(iterations)
    screen.say(sweep.title, "bold")
    spent = f" · {cost(sweep.spent_usd)}" if sweep.spent_usd else ""
    screen.say(f"Sweep {sweep.id} · {sweep.model} · up to {count(sweep.max_iterations, 'iteration')}{spent}", QUIET)
    if sentence := judge_sentence(sweep):
        screen.say(sentence, DOUBTFUL if sweep.self_evaluated else QUIET)
    for iteration in made:
        _print_iteration(screen, iteration)
    if len(made) > 1 and sweep.best_score is not None:
        screen.heading("Trend")
        screen.table(["Iteration", "Overall", "", "Band", "Change"], _trend(made), "rrllr")
    screen.heading(sweep_verdict(sweep), COLOURS[sweep.outcome])
    if sweep.errors:
        screen.say(f"{count(sweep.errors, 'iteration')} met an error.", DOUBTFUL)
    if sweep.error or sweep.status == "cancelled":
        screen.say(f"Stopped early. {sweep.error or 'It was cancelled.'}", DOUBTFUL)
    screen.notes(sweep.notes)
    if made and made[-1].changes and sweep.best_iteration not in (None, len(made)):
        screen.notes(["The checkout is as the last iteration left it, and not as the best did."])
    if folder:
        best = sweep.best_iteration
        screen.say(f"Best output: {folder / output_name(best)}" if best else f"Files: {folder}")


def _print_iteration(screen: Screen, iteration: Iteration) -> None:
    name = f"Iteration {iteration.iteration}{' (cut off)' if iteration.finish_reason == 'length' else ''}"
    if iteration.overall_score is None:
        state = {"error": "error", "pending": "not scored"}.get(iteration.status, "done")
        screen.heading(f"{name}: {state}", COLOURS.get(iteration.status, ""))
        if iteration.error:
            screen.say(iteration.error)
        else:
            screen.details([("Output", text(iteration.output or "", limit=_OUTPUT_CHARS))], 6)
        return
    screen.heading(f"{name}: {banded(iteration.overall_score)}, {iteration.status}", COLOURS[iteration.status])
    rows = [(one.name, percent(one.score), band(one.score)) for one in iteration.criteria]
    screen.table(["Criterion", "Score", "Band"], rows, "wrl")
    if iteration.feedback:
        screen.say(f"Feedback: {iteration.feedback}")


def _trend(iterations: list[Iteration]) -> Iterable[list[Cell]]:
    before = None
    for one in iterations:
        score = one.overall_score
        if score is None:
            yield [str(one.iteration), ABSENT, "", text("not scored", DOUBTFUL), ""]
            continue
        filled = round(score * _BAR_CELLS)
        bar = Text.assemble(("█" * filled, COLOURS[one.status]), ("░" * (_BAR_CELLS - filled), QUIET))
        yield [str(one.iteration), percent(score), bar, band(score), "" if before is None else points(score - before)]
        before = score
