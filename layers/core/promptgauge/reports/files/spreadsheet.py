"""Results as CSV, one a row, in which no cell runs as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case
from promptgauge.reports.highlights import reason_of
from promptgauge.reports.repeats import passed_and_graded, with_cases
from promptgauge.reports.report import Report

# Beyond this many names, variables or metadata share one column of JSON.
MAX_NAMED_COLUMNS = 100
_LEADING = ("position", "case_id", "case_name", "variant", "model", "answered_by", "repeat", "status", "score")
_TRAILING = (
    *("error", "assertion_score", "term_coverage", "judge_score", "judge_reason", "judge_error"),
    *("latency_ms", "total_tokens", "cost_usd", "cached", "metrics", "finish_reason"),
)
_FORMULA = re.compile(r"[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def csv_rows(report: Report) -> Iterator[bytes]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    buffer.write("\ufeff")  # without it, Excel reads UTF-8 as the local code page
    for row in _rows(report.view):
        writer.writerow(map(_cell, row))
        yield buffer.getvalue().encode(errors="replace")
        buffer.seek(0)
        buffer.truncate()


def _rows(view: RunView) -> Iterator[list[object]]:
    columns = _columns(view.cases())
    named = [group if name is None else f"{group}.{name}" for group, name in columns]
    counted = ["passedRepeats", "gradedRepeats"] if view.spec.repeat > 1 else []
    yield [*map(to_camel, _LEADING), *counted, "output", "expected", "reason", *map(to_camel, _TRAILING), *named]
    pass_counts = _pass_counts(view) if counted else iter(())
    for case, result in with_cases(view):
        yield [
            *(getattr(result, field) for field in _LEADING),
            *next(pass_counts, [None] * len(counted)),
            *(result.output, case.expected, reason_of(result) if result.status in ("failed", "error") else None),
            *(getattr(result, field) for field in _TRAILING),
            *(getattr(case, group) if name is None else getattr(case, group).get(name) for group, name in columns),
        ]


def _pass_counts(view: RunView) -> Iterator[tuple[int, int]]:
    """For each result, how many repeats of its case passed and how many were graded."""
    for _, case in by_case(view.scores()):
        for repeats in case.values():
            yield from [passed_and_graded(repeats)] * len(repeats)


def _columns(cases: Iterable[Case]) -> list[tuple[str, str | None]]:
    groups: dict[str, dict[str, None]] = {"variables": {}, "metadata": {}}
    for case in cases:
        for group, names in groups.items():
            if len(names) <= MAX_NAMED_COLUMNS:
                names.update(dict.fromkeys(getattr(case, group)))
    return [
        (group, name)
        for group, names in groups.items()
        for name in (names if len(names) <= MAX_NAMED_COLUMNS else [None])
    ]


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else to_json(value).decode()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
