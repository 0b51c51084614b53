"""The cells of an XLSX sheet, as the text that Excel would put in a CSV file."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import IO, Any

from promptgauge.formats.datasets.number_formats import formatted_cells
from promptgauge.formats.datasets.tables import Cells, Findings, has_known_header
from promptgauge.formats.problems import Fault, choices

# What a cell costs the library, which holds a sheet as a full rectangle with a copy of each text.
_CELL_BYTES = 32
_REFERENCE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']""")
# A row or cell with no reference follows the one before it.
_UNPLACED = re.compile(rb"<(?:\w+:)?(?:c|row)\b(?![^<>]*\br\s*=)")
_ROW = re.compile(rb"<(?:\w+:)?row\b")
_CELL = re.compile(rb"<(?:\w+:)?c\b")
_SHARED = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v\b[^<>]{0,200}>0*(\d{1,9})""")


def sheet_rows(
    stream: IO[bytes], name: str, sheet: str | None, known: Collection[str], max_bytes: int, findings: Findings
) -> list[Cells]:
    """Of the sheet with this name or number, else of the first visible one with a `known` column, or with anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if _unpacked_size(stream, max_bytes) > max_bytes:
            raise Fault(f"unpacks to more than {max_bytes >> 20} MB; delete stray cells, or save it as CSV", name)
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        names = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        findings.sheets = names
        if sheet:
            by_name = {str(n): each for n, each in enumerate(names, 1)} | {each: each for each in workbook.sheet_names}
            if sheet not in by_name:
                raise Fault(f"has no sheet {sheet!r}{choices(sheet, workbook.sheet_names)}", name)
            names = [by_name[sheet]]
        chosen: list[Cells] = []
        for each in names:
            found = workbook.get_sheet_by_name(each, load_merged_cells=False)
            cells: list[list[Any]] = found.to_python(preserve_errors=True)
            rows = [
                (line, [*map(_text, row)]) for line, row in enumerate(cells, found.start[0] + 1 if found.start else 1)
            ]
            is_known = has_known_header(rows, known)
            if is_known or not chosen:
                chosen, findings.sheet = rows, each
            if is_known:
                break
        if chosen:
            with zipfile.ZipFile(stream) as archive:
                formatted = formatted_cells(archive, workbook.sheet_names.index(findings.sheet))
                findings.notes += (f"{name}: {note}" for note in formatted)
        return chosen
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Fault(f"is not a readable XLSX workbook ({error}); save it as XLSX with no password", name) from None


def _unpacked_size(stream: IO[bytes], max_bytes: int) -> int:
    with zipfile.ZipFile(stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max_bytes:
            return size
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it holds no workbook")
        parts = {member: archive.read(member) for member in archive.namelist()}
    shared = b"".join(part for member, part in parts.items() if member.lower().endswith("sharedstrings.xml"))
    lengths = [len(text) for text in re.split(rb"</(?:\w+:)?si>", shared)]
    held = 0
    for part in parts.values():
        rows = columns = 0
        for match in _REFERENCE.finditer(part):
            rows = max(rows, int(match[2]))
            columns = max(columns, _column_number(match[1]))
        if _UNPLACED.search(part):
            by_row = _ROW.split(part)
            rows, columns = rows + len(by_row), columns + max(len(_CELL.findall(row)) for row in by_row)
        copies = sum(lengths[n] for match in _SHARED.finditer(part) if (n := int(match[1])) < len(lengths))
        held += rows * columns * _CELL_BYTES + copies
    return max(size, held)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = number * 26 + letter - 64
    return number


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e21 else f"{cell:.15g}"
    if isinstance(cell, int | datetime.date | datetime.time | datetime.timedelta):
        return str(cell)
    return str(getattr(cell, "value", ""))
