"""A run in a terminal: its verdict, its figures, and a table of its cases."""

from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.gate import Gate
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.model.wording import count, interval, percent
from promptgauge.reports import highlights
from promptgauge.reports.terminal.comparison import output_text, print_changes, print_regressions
from promptgauge.reports.terminal.grid import print_grid
from promptgauge.reports.terminal.screen import BAD, COLOURS, DOUBTFUL, QUIET, Cell, Screen, joined, text

_BAR_WIDTH = 20
_LABEL_WIDTH = 13
_SHOWN = 5


def print_run(
    view: RunView,
    *,
    comparison: Comparison | None = None,
    gate: Gate | None = None,
    table: bool = True,
    file: TextIO | None = None,
) -> None:
    """`comparison` is against a baseline. `table` adds the cases by variants."""
    screen, run, summary = Screen(file), view.run, summary_of(view)
    tone = highlights.headline_tone(run, summary, comparison)
    screen.say(highlights.headline(run, summary, comparison), f"bold {COLOURS[tone]}")
    screen.say(" · ".join(filter(None, [run.suite_name, f"run {run.id}"])), QUIET)
    screen.say(highlights.tally(summary))
    screen.notes(highlights.run_notes(run, summary))
    if view.spec.rubric:
        screen.details([("Rubric", view.spec.rubric)], 6)
    _pass_rates(screen, summary)
    if comparison:
        print_changes(screen, comparison, "Against the baseline")
        print_regressions(screen, comparison, None, view)
    if summary.comparison:
        print_changes(screen, summary.comparison, f"Against {summary.variants[0].name}")
    notable = highlights.notable_results(view, summary)
    for variant in summary.variants:
        if details := list(_details(variant, notable)):
            screen.heading(variant.name)
            screen.details(details, _LABEL_WIDTH)
    if summary.unsliced_keys:
        screen.gap()
        screen.say(f"Too many values to slice by: {', '.join(summary.unsliced_keys)}", QUIET)
    if table:
        print_grid(screen, view, summary)
    _errors(screen, highlights.error_groups(view, summary))
    if gate:
        screen.heading(gate.headline, COLOURS[gate.tone])
        for reason in gate.reasons:
            screen.say(reason)


def _pass_rates(screen: Screen, summary: Summary) -> None:
    if not summary.passed + summary.failed:
        return
    # The bars give way to long names.
    barred = screen.width - max(len(variant.name) for variant in summary.variants) >= _BAR_WIDTH + 40
    screen.gap()
    screen.table(
        ["Variant", "Passed", "95% interval", "", "Graded"],
        (
            [
                *(variant.name, text(percent(variant.pass_rate), "bold"), interval(variant.pass_rate_interval)),
                _bar(variant) if barred else "",
                text(f"{variant.graded:,} of {variant.total:,}", DOUBTFUL if variant.errors else ""),
            ]
            for variant in summary.variants
        ),
        "wrrlr",
    )


def _bar(variant: VariantSummary) -> Text:
    if variant.pass_rate is None or variant.pass_rate_interval is None:
        return Text()
    last = _BAR_WIDTH - 1
    low, high, at = (round(share * last) for share in (*variant.pass_rate_interval, variant.pass_rate))
    span = "━" * (at - low) + "●" + "━" * (high - at)
    return Text.assemble(("·" * low, QUIET), (span, "cyan"), ("·" * (last - high), QUIET))


def _details(variant: VariantSummary, notable: dict[int, Result]) -> Iterator[tuple[Cell, Cell]]:
    yield from highlights.variant_figures(variant)
    slices = [
        joined(text(f"{one.key}: {one.value}", limit=44), text(highlights.slice_figure(one), DOUBTFUL))
        for one in highlights.weakest_slices(variant, _SHOWN)
    ]
    yield from _under("Weak slices", slices)
    flaky = [
        joined(text(name, limit=44), text(passes, DOUBTFUL))
        for name, passes in islice(highlights.flaky_cases(variant, notable), 2 * _SHOWN)
    ]
    if variant.flaky_count > len(flaky):
        flaky.append(text(f"and {variant.flaky_count - len(flaky):,} more", QUIET))
    yield from _under("Flaky cases", flaky)
    worst = []
    for result in highlights.worst_results(variant, notable):
        worst.append(joined(text(percent(highlights.leading_score(result)), BAD), text(result.case_name, "bold")))
        worst.append(Text.assemble("  ", output_text(result)))
        if reason := highlights.reason_of(result):
            worst.append(Text.assemble("  ", text(reason, QUIET)))
    yield from _under("Worst outputs", worst)


def _under(label: str, lines: list[Text]) -> Iterator[tuple[Cell, Cell]]:
    return (("" if index else label, line) for index, line in enumerate(lines))


def _errors(screen: Screen, errors: highlights.ErrorGroups) -> None:
    if errors.messages:
        screen.heading("Errors", DOUBTFUL)
    for message, number in errors.messages:
        screen.say(f"{number:,} × {message}")
    if errors.others:
        screen.say(f"and {count(errors.others, 'other')}", QUIET)
