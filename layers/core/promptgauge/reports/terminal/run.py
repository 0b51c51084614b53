"""A run in a terminal: its verdict, its figures, and a table of its cases."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.gate import Gate
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.model.wording import count, interval, percent
from promptgauge.reports import highlights
from promptgauge.reports.breakdown import breakdowns
from promptgauge.reports.repeats import SEVERITY, passed_and_graded
from promptgauge.reports.terminal.comparison import output_text, print_changes, print_regressions
from promptgauge.reports.terminal.screen import BAD, COLOURS, DOUBTFUL, QUIET, Cell, Screen, joined, text

_BAR_WIDTH = 20
_LABEL_WIDTH = 13
_SHOWN = 5
_MAX_CASES = 20
_MIN_COLUMN = 7
_MARKS = {"failed": "FAIL", "error": "ERROR", "pending": "WAIT", "passed": "PASS", "ungraded": ""}


def print_run(
    view: RunView,
    *,
    comparison: Comparison | None = None,
    gate: Gate | None = None,
    table: bool = True,
    file: TextIO | None = None,
) -> None:
    """`comparison` is against a baseline. `table` adds the cases by variants."""
    screen, found = Screen(file), highlights.highlights_of(view, comparison)
    summary, errors = found.summary, found.errors
    screen.say(found.sentence, f"bold {COLOURS[found.tone]}")
    screen.say(" · ".join(filter(None, [view.run.suite_name, f"run {view.run.id}", *view.run.tags])), QUIET)
    screen.say(found.tally)
    screen.notes(found.notes)
    if view.spec.rubric:
        screen.details([("Rubric", view.spec.rubric)], 6)
    print_pass_rates(screen, summary)
    if comparison:
        print_changes(screen, comparison, "Against the baseline")
        print_regressions(screen, comparison, None, view)
    if summary.comparison:
        print_changes(screen, summary.comparison, f"Against {summary.variants[0].name}")
    for variant in found.variants:
        if details := list(_details(variant, summary)):
            screen.heading(variant.summary.name)
            screen.details(details, _LABEL_WIDTH)
        _breakdowns(screen, variant.summary)
    if summary.unsliced_keys:
        screen.gap()
        screen.say(f"Too many values to slice by: {', '.join(summary.unsliced_keys)}", QUIET)
    if table:
        _cases(screen, view, summary)
    print_errors(screen, errors)
    if gate:
        screen.heading(gate.headline, COLOURS[gate.outcome])
        for reason in gate.reasons:
            screen.say(reason)


def print_pass_rates(screen: Screen, summary: Summary, limit: int | None = None) -> None:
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
            for variant in summary.variants[:limit]
        ),
        "wrrlr",
    )
    if limit and (more := summary.variants[limit:]):
        screen.lines([text(f"and {count(len(more), 'more variant')}", QUIET)])


def _bar(variant: VariantSummary) -> Text:
    if variant.pass_rate is None or variant.pass_rate_interval is None:
        return Text()
    last = _BAR_WIDTH - 1
    low, high, at = (round(share * last) for share in (*variant.pass_rate_interval, variant.pass_rate))
    span = "━" * (at - low) + "●" + "━" * (high - at)
    return Text.assemble(("·" * low, QUIET), (span, "cyan"), ("·" * (last - high), QUIET))


def _breakdowns(screen: Screen, variant: VariantSummary) -> None:
    labels = variant.classes.labels if variant.classes else []
    fits = sum(len(one.label) + 2 for one in labels) + 2 * _LABEL_WIDTH + 12 <= screen.width
    for table in breakdowns(variant, _MAX_CASES, matrix=fits):
        screen.heading(table.title, QUIET)
        screen.table(table.header, table.rows, ("w" * table.texts).ljust(len(table.header), "r"))


def _details(found: highlights.VariantHighlights, summary: Summary) -> Iterator[tuple[Cell, Cell]]:
    variant = found.summary
    yield from highlights.variant_figures(variant, summary)
    slices = [
        joined(text(f"{one.key}: {one.value}", limit=44), text(highlights.slice_figure(one), DOUBTFUL))
        for one in highlights.weakest_slices(variant, _SHOWN)
    ]
    flaky = [joined(text(name, limit=44), text(passes, DOUBTFUL)) for name, passes, _ in found.flaky[: 2 * _SHOWN]]
    if variant.flaky_count > len(flaky):
        flaky.append(text(f"and {variant.flaky_count - len(flaky):,} more", QUIET))
    worst = []
    for result in found.worst:
        worst.append(joined(text(percent(highlights.leading_score(result)), BAD), text(result.case_name, "bold")))
        worst.append(Text.assemble("  ", output_text(result)))
        if reason := highlights.reason_of(result):
            worst.append(Text.assemble("  ", text(reason, QUIET)))
        worst += traceback_lines(highlights.traceback_of(result))
    for label, lines in (("Weak slices", slices), ("Flaky cases", flaky), ("Worst outputs", worst)):
        yield from (("" if index else label, line) for index, line in enumerate(lines))


def traceback_lines(traceback: str, frames: int | None = None) -> list[Text]:
    """With `frames`, only the innermost."""
    heading, *lines = traceback.split("\n")
    if frames:
        lines = lines[: 2 * frames] if "first" in heading else lines[-2 * frames :]
    indented = (Text.assemble(" " * (2 + len(line) - len(line.lstrip())), text(line, QUIET)) for line in lines)
    return [Text.assemble("  ", text(heading, QUIET)), *indented] if traceback else []


def print_errors(screen: Screen, errors: highlights.ErrorGroups, limit: int | None = None) -> None:
    if errors.messages:
        screen.heading("Errors", DOUBTFUL)
    for message, number in (shown := errors.messages[:limit]):
        screen.say(f"{number:,} × {message}")
        screen.lines(traceback_lines(errors.tracebacks.get(message, ""), limit))
    if others := errors.others + sum(number for _, number in errors.messages[len(shown) :]):
        screen.say(f"and {count(others, 'other')}", QUIET)


def _cases(screen: Screen, view: RunView, summary: Summary) -> None:
    rows, more = _chosen(view, summary)
    if not rows:
        return
    name_width = min(40, screen.width // 4)
    room = screen.width - 2 - name_width
    variants = [variant.name for variant in summary.variants][: max(room // (_MIN_COLUMN + 2), 1)]
    width = max(room // len(variants) - 2, _MIN_COLUMN)
    # Of a case's repeats, the one shown is the one that went worst.
    shown = {
        min(repeats, key=lambda row: SEVERITY[row.status]).position: (index, repeats)
        for index, case in enumerate(rows)
        for name, repeats in case.items()
        if name in variants
    }
    names: dict[int, str] = {}
    cells: defaultdict[int, dict[str, Text]] = defaultdict(dict)
    for _, result in view.at(sorted(shown)):
        index, repeats = shown[result.position]
        names[index] = result.case_name
        cells[index][result.variant] = fitted(_cell(result, repeats), width)

    screen.heading(f"Cases (the first {len(rows)}, failures and errors first)" if more else "Cases")
    screen.table(
        ["Case", *(_shortened(name, width) for name in variants)],
        (
            [fitted(text(names[index]), name_width), *(cells[index].get(name, "") for name in variants)]
            for index in sorted(names)
        ),
        "l" * (len(variants) + 1),
    )
    if len(variants) < len(summary.variants):
        screen.say(f"{len(variants)} of {len(summary.variants)} variants fit this screen.", QUIET)


def _chosen(view: RunView, summary: Summary) -> tuple[list[dict[str, list[Score]]], bool]:
    """The cases to show, and whether there are more. Reads no further than it must."""
    troubled: list[dict[str, list[Score]]] = []
    fine: list[dict[str, list[Score]]] = []
    left, seen = summary.failed + summary.errors, 0
    for _, case in by_case(view.scores()):
        seen += 1
        trouble = sum(row.status in ("failed", "error") for repeats in case.values() for row in repeats)
        left -= trouble
        if trouble:
            troubled.append(case)
        elif len(fine) < _MAX_CASES:
            fine.append(case)
        if seen > _MAX_CASES and (left <= 0 or len(troubled) >= _MAX_CASES):
            break
    return (troubled + fine)[:_MAX_CASES], seen > _MAX_CASES


def _cell(result: Result, repeats: list[Score]) -> Text:
    mark, style = _MARKS[result.status], COLOURS[result.status]
    if len(repeats) > 1:
        passed, graded = passed_and_graded(repeats)
        mark = f"{passed}/{graded}" if graded else mark
    content = highlights.reason_of(result) if result.status == "error" else highlights.marked_output(result)
    return Text(" ").join(part for part in (text(mark, style), text(content)) if part)


def fitted(cell: Text, width: int) -> Text:
    cell.truncate(width, overflow="ellipsis")
    return cell


def _shortened(name: str, width: int) -> str:
    """Variants' names tend to differ at their ends, so the middle goes."""
    head = (width - 1) // 2
    return name if len(name) <= width else f"{name[:head]}…{name[head + 1 - width :]}"
