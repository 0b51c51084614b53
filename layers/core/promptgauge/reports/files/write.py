"""Writes a run in the format that a file's extension names."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from promptgauge.analysis.gate import Gate
from promptgauge.model.atomic import write_whole
from promptgauge.model.errors import InvalidInput, StorageError
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunView
from promptgauge.reports.report import Report


class Format(NamedTuple):
    media_type: str
    render: Callable[[Report], Iterator[bytes]]


def _on_demand(name: str) -> Callable[[Report], Iterator[bytes]]:
    """Most runs write one format or none, so each is imported when it is first written."""
    return lambda report: resolve_name(f"promptgauge.reports.{name}")(report)


FORMATS = {
    ".json": Format("application/json", _on_demand("files.document:json_document")),
    ".jsonl": Format("application/jsonl", _on_demand("files.document:json_lines")),
    ".csv": Format("text/csv; charset=utf-8", _on_demand("files.spreadsheet:csv_rows")),
    ".xml": Format("application/xml", _on_demand("files.junit:junit_xml")),
    ".md": Format("text/markdown; charset=utf-8", _on_demand("files.markdown:markdown_comment")),
    ".html": Format("text/html; charset=utf-8", _on_demand("html.page:html_page")),
}


def report_format(suffix: str) -> Format:
    if found := FORMATS.get(suffix.lower()):
        return found
    raise InvalidInput(f"There is no report format {suffix!r}. Use one of {', '.join(FORMATS)}.")


def check_report_path(path: Path) -> None:
    """Refuses a path that could not be written, so that it can be done before any call. Creates nothing."""
    if path.suffix.lower() not in FORMATS:
        raise InvalidInput(f"{path}: a report's name must end in one of {', '.join(FORMATS)}.")
    check_writable(path, "report")


def check_writable(path: Path, what: str) -> None:
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise InvalidInput(f"{path}: this is not a file, so a {what} cannot replace it.")
        folder = next(parent for parent in target.parents if parent.exists())
    except (OSError, RuntimeError, ValueError) as error:
        raise InvalidInput(f"{path}: cannot write a {what} here: {error}.") from error
    if not folder.is_dir():
        raise InvalidInput(f"{path}: {folder} is not a folder.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InvalidInput(f"{path}: you may not write in {folder}.")


def write_report(
    view: RunView,
    path: Path,
    *,
    comparison: Comparison | None = None,
    gate: Gate | None = None,
    baseline: RunView | None = None,
    url: str | None = None,
) -> None:
    """Replaces the file whole or not at all, so it may be the very baseline or results file being read."""
    check_report_path(path)
    replace_file(path, FORMATS[path.suffix.lower()].render(Report(view, comparison, gate, baseline, url)))


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, chunks)
    except OSError as error:
        raise StorageError(f"{path}: could not be written: {error.strerror or error}.") from error
