"""The run document as JSON, and its results as JSON Lines."""

from collections.abc import Callable, Iterable, Iterator

from pydantic_core import to_json

from promptgauge.model.results.run import RunView
from promptgauge.model.shape import FORMAT_VERSION, Shape
from promptgauge.reports.report import Report


def json_document(report: Report) -> Iterator[bytes]:
    """One case or result a line, so that it can be read back as a stream and a committed baseline diffs well."""
    view = report.view
    yield b'{"formatVersion":%d,%b,\n"spec":%b,\n' % (FORMAT_VERSION, to_json(view.run)[1:-1], to_json(view.spec))
    for opening, lines, closing in (
        (b'"cases":[', _lines(view, "case_lines", view.cases, exclude_defaults=True), b"\n],\n"),
        (b'"results":[', _lines(view, "result_lines", view.results), b"\n]}\n"),
    ):
        yield opening
        for number, line in enumerate(lines):
            yield (b",\n" if number else b"\n") + line
        yield closing


def json_lines(report: Report) -> Iterator[bytes]:
    for line in _lines(report.view, "result_lines", report.view.results):
        yield line + b"\n"


def _lines(
    view: RunView, stored: str, parsed: Callable[[], Iterable[Shape]], *, exclude_defaults: bool = False
) -> Iterator[bytes]:
    """A view that holds JSON already can offer it as it is, which saves parsing every result."""
    if lines := getattr(view, stored, None):
        return (line.rstrip() for line in lines())
    return (item.model_dump_json(exclude_defaults=exclude_defaults).encode() for item in parsed())
