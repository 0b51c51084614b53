"""The terminal's table of cases by variants."""

from collections import defaultdict

from rich.text import Text

from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case
from promptgauge.model.results.summary import Summary
from promptgauge.reports.highlights import marked_output, reason_of
from promptgauge.reports.repeats import SEVERITY, passed_and_graded
from promptgauge.reports.terminal.screen import BAD, DOUBTFUL, GOOD, QUIET, Screen, text

MAX_CASES = 20
_MIN_COLUMN = 7
_MARKS = {
    "failed": ("FAIL", BAD),
    "error": ("ERROR", DOUBTFUL),
    "pending": ("WAIT", DOUBTFUL),
    "passed": ("PASS", GOOD),
    "ungraded": ("", ""),
}


def print_grid(screen: Screen, view: RunView, summary: Summary) -> None:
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
        cells[index][result.variant] = _fit(_cell(result, repeats), width)

    screen.heading(f"Cases (the first {len(rows)}, failures and errors first)" if more else "Cases")
    screen.table(
        ["Case", *(_shortened(name, width) for name in variants)],
        (
            [_fit(text(names[index]), name_width), *(cells[index].get(name, "") for name in variants)]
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
        elif len(fine) < MAX_CASES:
            fine.append(case)
        if seen > MAX_CASES and (left <= 0 or len(troubled) >= MAX_CASES):
            break
    return (troubled + fine)[:MAX_CASES], seen > MAX_CASES


def _cell(result: Result, repeats: list[Score]) -> Text:
    mark, style = _MARKS[result.status]
    passed, graded = passed_and_graded(repeats)
    if len(repeats) > 1 and graded:
        mark = f"{passed}/{graded}"
    content = reason_of(result) if result.status == "error" else marked_output(result)
    return Text(" ").join(part for part in (text(mark, style), text(content)) if part)


def _fit(cell: Text, width: int) -> Text:
    cell.truncate(width, overflow="ellipsis")
    return cell


def _shortened(name: str, width: int) -> str:
    """Variants' names tend to differ at their ends, so the middle goes."""
    head = (width - 1) // 2
    return name if len(name) <= width else f"{name[:head]}…{name[head + 1 - width :]}"
