"""The API's own replies, and how each is kept far below the 6 MB that a Lambda can return."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import Field
from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import CheckResult, Result
from promptgauge.model.results.run import Run, RunSpec
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.repositories.documents import PAGE_BYTES

T = TypeVar("T")

_PAGE_ITEMS = 1000
_WHOLE_RESULT_BYTES = 3_200_000
_CLIPPED_CHARS = 100_000
_PART_CHARS = 700_000
_MOVED_CASES = 4000


class Health(Shape):
    status: str = "ok"


class SuiteCase(Case):
    input: str | None = Field(default=None, description="The variable named `input`, which `variables` leaves out.")


class CaseIds(Shape):
    ids: list[str]


class SuiteDetail(Suite):
    cases: list[SuiteCase]
    cases_cursor: str | None = Field(description="The cursor of the next page of cases.")
    runs: list[Run]


class SpecPage(RunSpec):
    next_cursor: str | None = Field(default=None, description="Set when there are more `variants`.")


class ResultPage(Shape):
    items: list[Result]
    next_cursor: str | None
    clipped: list[int] = Field(description="Positions of results that were too large to send whole.")


class TextPart(Shape):
    text: str
    next_cursor: str | None


def suite_case(case: Case) -> SuiteCase:
    shown = SuiteCase(**dict(case))
    if isinstance(shown.variables.get("input"), str):
        shown.input = shown.variables.pop("input")
    return shown


def suite_detail(suite: Suite, cases: Page[Case], runs: list[Run]) -> SuiteDetail:
    if len(to_json(cases)) > 2 * PAGE_BYTES:  # one case, which must come alone
        cases = Page(items=[], next_cursor=cases.items[0].id)
    summaries = [run.summary for run in runs if run.summary]
    if len(to_json(summaries)) > PAGE_BYTES:
        for summary in summaries:
            summary.comparison = None
            for variant in summary.variants:
                variant.slices, variant.flaky, variant.metrics = [], [], {}
                variant.fields, variant.classes = [], None
    if len(to_json(summaries)) > PAGE_BYTES:
        for summary in summaries:
            summary.variants = []
    return SuiteDetail(
        **dict(suite), cases=list(map(suite_case, cases.items)), cases_cursor=cases.next_cursor, runs=runs
    )


def numbered_page(item_at: Callable[[int], T | None], count: int, cursor: str | None) -> tuple[list[T], str | None]:
    items: list[T] = []
    size = 0
    for index in range(_offset(cursor), count):
        if (item := item_at(index)) is not None:
            size += len(to_json(item))
            if items and (len(items) == _PAGE_ITEMS or size > PAGE_BYTES):
                return items, str(index)
            items.append(item)
    return items, None


def result_page(page: Page[Result]) -> ResultPage:
    """A result larger than a page is alone on its own."""
    clipped = [result for result in page.items[:1] if len(to_json(result)) > _WHOLE_RESULT_BYTES]
    for result in clipped:
        result.output = result.output and result.output[:_CLIPPED_CHARS]
        result.raw_output = result.tool_calls = result.metrics = result.reply_metadata = None
        result.turns = result.prompt = result.reasoning = result.transcript = result.spans = None
        for field in ("case_name", "answered_by", "error", "judge_reason", "judge_error"):
            setattr(result, field, (text := getattr(result, field)) and text[:1000])
        _clip(result.checks)
    return ResultPage(**dict(page), clipped=[result.position for result in clipped])


def text_part(text: str, cursor: str | None) -> TextPart:
    start = _offset(cursor)
    stop = start + _PART_CHARS
    return TextPart(text=text[start:stop], next_cursor=str(stop) if stop < len(text) else None)


def abridged(comparison: Comparison) -> Comparison:
    comparison.keep_largest(_MOVED_CASES // (2 * len(comparison.comparisons)))
    return comparison


def _clip(checks: list[CheckResult]) -> None:
    for check in checks:
        check.reason, check.error = check.reason[:500], check.error and check.error[:500]
        check.metrics = None
        _clip(check.checks or [])


def _offset(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 12):
        raise InvalidInput("cursor: send the `nextCursor` of the previous page, unchanged.")
    return int(cursor or 0)
