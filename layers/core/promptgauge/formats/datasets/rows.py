"""Streams the rows of a dataset in any of its formats."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from pydantic_core import from_json

from promptgauge.formats.datasets.tables import Findings, delimited_rows, records
from promptgauge.formats.files import MAX_CHARS, decoded, open_bytes, parse_yaml, shown, within_depth
from promptgauge.formats.problems import Fault, Problems
from promptgauge.sandbox.yaml import MAX_DEPTH, TOO_DEEP

TABLES = (".csv", ".tsv", ".xlsx")
FORMATS = (*TABLES, ".json", ".jsonl", ".ndjson", ".yaml", ".yml")
MAX_WORKBOOK_BYTES = 2**30
# Keys under which a document may hold its list of rows.
_WRAPPERS = ("tests", "cases", "data", "rows", "items", "examples", "records")
_CHUNK = 2**18
_SPACE = re.compile(r"[\s\ufeff]*")
Row = tuple[int, Any]


def format_of(name: str) -> str:
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if suffix not in FORMATS:
        raise Fault(f"{name} is not a dataset; its name must end in one of {', '.join(FORMATS)}")
    return suffix


def file_rows(
    path: Path, known: Collection[str], problems: Problems, sheet: str | None = None, notes: list[str] | None = None
) -> Iterator[Row]:
    name, findings = shown(path), Findings([] if notes is None else notes)
    with open_bytes(path) as stream:
        if path.suffix.lower() != ".gz":
            yield from stream_rows(stream, name, known, problems, findings, sheet)
            if len(findings.sheets) > 1 and not sheet:
                cause = f"read the sheet {findings.sheet!r}, one of {len(findings.sheets)}"
                findings.notes.append(f"{name}: {cause}. Write {name}#SHEET to choose.")
            return
        import gzip
        import zlib

        try:
            yield from stream_rows(gzip.open(stream), name, known, problems, findings, sheet)  # type: ignore[arg-type]  # noqa: SIM115
        except (EOFError, zlib.error) as error:
            raise Fault(f"is cut off or damaged: {error}", name) from None


def stream_rows(
    stream: IO[bytes],
    name: str,
    known: Collection[str],
    problems: Problems,
    findings: Findings,
    sheet: str | None = None,
    max_workbook_bytes: int = MAX_WORKBOOK_BYTES,
) -> Iterator[Row]:
    """Each row with its line. `known` holds column names, in lower case, that tell a header from a title."""
    suffix = format_of(name)
    if suffix == ".xlsx":
        from promptgauge.formats.datasets.workbooks import sheet_rows

        cells = sheet_rows(stream, name, sheet, known, max_workbook_bytes, findings)
        yield from records(cells, name, known, problems, findings.notes)
        return
    with decoded(stream, name) as text:
        if suffix in TABLES:
            yield from records(delimited_rows(text, name, known, problems), name, known, problems, findings.notes)
        elif suffix in (".yaml", ".yml"):
            yield from document_rows(parse_yaml(text.read(), name))
        else:
            yield from _json_rows(text, name, problems, by_line=suffix != ".json")


def document_rows(document: Any) -> Iterator[Row]:
    rows = _unwrapped(document)
    lines = getattr(rows, "lines", {})
    return ((lines.get(n, 1), row) for n, row in enumerate(rows))


def _unwrapped(document: Any) -> list[Any]:
    if isinstance(document, dict) and not {"input", "vars"} & document.keys():
        for key in _WRAPPERS:
            if isinstance(document.get(key), list) and all(isinstance(row, dict) for row in document[key]):
                return document[key]  # type: ignore[no-any-return]
    return document if isinstance(document, list) else [] if document is None else [document]


def _json_rows(text: IO[str], name: str, problems: Problems, *, by_line: bool) -> Iterator[Row]:
    head = text.read(_CHUNK)
    text.seek(0)
    # People save one JSON array, or indented objects, as .jsonl too.
    if by_line and not re.match(r"\s*(\[|\{\s*\n)", head):
        return _json_lines(text, name, problems)
    return _JsonStream(text, name).rows(unwrap=not by_line)


def _json_lines(text: IO[str], name: str, problems: Problems) -> Iterator[Row]:
    for line, source in enumerate(iter(lambda: text.readline(MAX_CHARS), ""), 1):
        if len(source) == MAX_CHARS:
            raise Fault(f"is longer than {MAX_CHARS >> 20} MB", f"{name}:{line}")
        if source := source.strip().lstrip("\ufeff"):
            try:
                row = _parsed(source.removesuffix(","))
            except Fault as fault:
                problems.note(f"{name}:{line}", fault)
            else:
                yield line, row


def _parsed(source: str) -> Any:
    try:
        value = from_json(source, allow_inf_nan=False)
    except ValueError as error:
        raise Fault(f"not valid JSON: {str(error).replace('line 1 ', '')}") from None
    return within_depth(value) if source.count("{") + source.count("[") > MAX_DEPTH else value


class _JsonStream:
    """The entries of one array, or values one after another, a chunk at a time."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text = text
        self._name = name
        self._buffer = ""
        self._at = 0
        self._line = 1
        self._decoder = json.JSONDecoder()

    def rows(self, *, unwrap: bool) -> Iterator[Row]:
        while self._peek():
            if self._take("["):
                yield from self._entries()
                continue
            line, value = self._value()
            rows = _unwrapped(value) if unwrap and not self._peek() else [value]
            yield from ((line, row) for row in rows)
            unwrap = False

    def _entries(self) -> Iterator[Row]:
        while not self._take("]"):
            yield self._value()
            if not self._take(",") and self._peek() != "]":
                raise self._fault(
                    "not valid JSON: expected ',' or ']'" if self._peek() else "ends before its list does"
                )

    def _value(self) -> Row:
        while True:
            try:
                end = self._decoder.raw_decode(self._buffer, self._at)[1]
            except RecursionError:
                raise self._fault(TOO_DEEP) from None
            except ValueError as error:
                if self._read():
                    continue
                self._advance(getattr(error, "pos", self._at))
                raise self._fault(f"not valid JSON: {getattr(error, 'msg', error)}") from None
            if end < len(self._buffer) or not self._read():
                break
        try:
            row = self._line, _parsed(self._buffer[self._at : end])
        except Fault as fault:
            raise self._fault(fault.cause) from None
        self._advance(end)
        return row

    def _peek(self) -> str:
        while True:
            self._advance(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read():
                return self._buffer[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._at, end)
        self._at = end

    def _read(self) -> bool:
        held = len(self._buffer) - self._at
        if held > MAX_CHARS:
            raise self._fault(f"the value that starts here is not valid JSON, or is longer than {MAX_CHARS >> 20} MB")
        more = self._text.read(max(_CHUNK, held))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _fault(self, cause: str) -> Fault:
        return Fault(cause, f"{self._name}:{self._line}")
