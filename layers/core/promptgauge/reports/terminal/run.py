"""Runs, comparisons and calibrations in a terminal. `file` is standard output unless given."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.figures import ABSENT, cost, count, interval, percent, points, points_interval
from promptgauge.analysis.gate import Gate, comparison_gate, comparison_tone
from promptgauge.analysis.standing import standing_of
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.calibration import Calibration
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.reports import highlights
from promptgauge.reports.terminal.grid import print_grid
from promptgauge.reports.terminal.screen import BAD, COLOURS, DOUBTFUL, GOOD, QUIET, Cell, Screen, joined, text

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
        _changes(screen, comparison, "Against the baseline")
        _regressions(screen, comparison, None, view)
    if summary.comparison:
        _changes(screen, summary.comparison, f"Against {summary.variants[0].name}")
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


def print_comparison(
    comparison: Comparison, baseline: RunView, candidate: RunView, *, file: TextIO | None = None
) -> None:
    """For the variants of one run, give that run twice."""
    screen = Screen(file)
    screen.say(comparison.sentence, f"bold {COLOURS[comparison_tone(comparison)]}")
    screen.say(f"Baseline {baseline.run.id} · candidate {candidate.run.id}", QUIET)
    screen.notes(reason for reason in comparison_gate(comparison).reasons if reason != comparison.sentence)
    _changes(screen, comparison, "Against the baseline")
    _regressions(screen, comparison, baseline, candidate)


def print_runs(runs: Iterable[Run], *, file: TextIO | None = None) -> None:
    screen = Screen(file)
    rows: list[list[Cell]] = [
        [
            *(run.id, f"{run.created_at.astimezone():%b %d %H:%M}", text(run.suite_name, limit=40)),
            *(_status(run), _pass_range(run), cost(run.spent_usd or None)),
        ]
        for run in runs
    ]
    if rows:
        screen.table(["Run", "Started", "Suite", "Status", "Passed", "Spent"], rows, "llwlrr")
    else:
        screen.say("No runs yet. Start one with: promptgauge eval")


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


def _status(run: Run) -> Text:
    standing = standing_of(run)
    return text(standing.label.lower(), COLOURS[standing.tone])


def _agreement(calibration: Calibration) -> Iterator[tuple[Cell, Cell]]:
    yield "Agreement", f"{percent(calibration.agreement)} (95% interval {interval(calibration.agreement_interval)})"
    if calibration.kappa is not None and calibration.kappa_interval:
        low, high = calibration.kappa_interval
        yield "Cohen's kappa", f"{calibration.kappa:.2f} (95% interval {low:.2f} to {high:.2f})"
    yield "Compared", f"{calibration.compared:,} of {calibration.total:,}"
    if best := calibration.best_threshold:
        yield "Best threshold", f"{best.value:g}, which agrees on {percent(best.agreement)} of these outputs"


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


def _changes(screen: Screen, comparison: Comparison, title: str) -> None:
    screen.heading(f"{title}, by {highlights.METRIC_NAMES[comparison.metric]}")
    screen.table(
        ["Variant", "Verdict", "Points", "95% interval", "Down", "Up", "Paired"],
        (
            [
                *(one.candidate, text(one.verdict, COLOURS[one.verdict]), text(points(one.delta), "bold")),
                *(points_interval(one.interval), f"{one.regressed_count:,}", f"{one.improved_count:,}"),
                f"{one.cases:,}",
            ]
            for one in comparison.comparisons
        ),
        "wlrrrrr",
    )
    screen.notes(highlights.comparison_notes(comparison))


def _regressions(screen: Screen, comparison: Comparison, baseline: RunView | None, candidate: RunView) -> None:
    for one in comparison.comparisons:
        if not (fallen := highlights.regressions(candidate, one, 2 * _SHOWN if baseline else _SHOWN)):
            continue
        earlier = highlights.fetch(baseline, (position for position, _ in fallen)) if baseline else {}
        screen.heading(f"Regressed in {one.candidate} ({len(fallen)} of {one.regressed_count:,})")
        for position, result in fallen:
            screen.say(result.case_name)
            lines: list[tuple[Cell, Cell]] = []
            if position in earlier:
                lines.append(("was", _output(earlier[position], GOOD)))
            lines.append(("now", _output(result, BAD)))
            if reason := highlights.reason_of(result):
                lines.append(("why", text(reason, QUIET)))
            screen.details(lines, 3)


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
        worst.append(Text.assemble("  ", _output(result)))
        if reason := highlights.reason_of(result):
            worst.append(Text.assemble("  ", text(reason, QUIET)))
    yield from _under("Worst outputs", worst)


def _under(label: str, lines: list[Text]) -> Iterator[tuple[Cell, Cell]]:
    return (("" if index else label, line) for index, line in enumerate(lines))


def _output(result: Result, style: str = "") -> Text:
    return text(highlights.marked_output(result), style) or text("(empty)", QUIET)


def _errors(screen: Screen, errors: highlights.ErrorGroups) -> None:
    if errors.messages:
        screen.heading("Errors", DOUBTFUL)
    for message, number in errors.messages:
        screen.say(f"{number:,} × {message}")
    if errors.others:
        screen.say(f"and {count(errors.others, 'other')}", QUIET)


def _pass_range(run: Run) -> str:
    rates = [one.pass_rate for one in run.summary.variants if one.pass_rate is not None] if run.summary else []
    if not rates:
        return ABSENT
    return percent(rates[0]) if min(rates) == max(rates) else interval((min(rates), max(rates)))
