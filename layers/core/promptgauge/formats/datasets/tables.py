"""CSV, TSV and spreadsheet rows as mappings, under a header that may have a title above it."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO

from promptgauge.formats.files import MAX_CHARS
from promptgauge.formats.problems import Fault, Problems
from promptgauge.model.wording import clipped

# A row's first line, and its cells.
Cells = tuple[int, list[str]]
MAX_COLUMNS = 1000
_SAMPLE_ROWS = 12
_SAMPLE_CHARS = 2**19
# In one row, quoted or not. Each may cost a cell's memory before the row's width is known.
_MAX_SEPARATORS = 2_000_000


@dataclass
class Findings:
    """What reading a dataset showed beside its rows. It is filled in as they are read."""

    # What was skipped, or read differently from how it looks.
    notes: list[str] = field(default_factory=list)
    # A workbook's visible sheets, and the one that was read.
    sheets: list[str] = field(default_factory=list)
    sheet: str = ""


def variable_name(column: str) -> str:
    """`Customer question` as a template can name it: `customer_question`."""
    name = re.sub(r"\W+", "_", column.casefold()).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def delimited_rows(text: IO[str], name: str, known: Collection[str], problems: Problems) -> Iterator[Cells]:
    csv.field_size_limit(MAX_CHARS)
    head = text.read(_SAMPLE_CHARS)
    declared = re.match(r'"?sep=(.)"?[,;]*\n', head)
    if declared:
        head = head[declared.end() - 1 :]
    delimiters = declared[1] if declared else "\t,;|" if ".tsv" in name.lower() else ",;\t|"
    delimiter = max(delimiters, key=lambda each: _fit(_sample(head, each), known))
    sample = _sample(head, delimiter)
    header = sample[_header_index(sample, known)][1] if sample else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    line, size, separators = 1, 0, 0

    def lines() -> Iterator[str]:
        nonlocal size, separators
        whole, newline, begun = head.rpartition("\n")
        rest = iter(lambda: text.readline(MAX_CHARS), "")
        for source in chain(io.StringIO(whole + newline), [begun + next(rest, "")], rest):
            size += len(source)
            if size > _MAX_SEPARATORS:
                separators += source.count(delimiter)
                if size >= MAX_CHARS or separators > _MAX_SEPARATORS:
                    limit = f"{MAX_CHARS >> 20} MB" if size >= MAX_CHARS else f"{_MAX_SEPARATORS:,} separators"
                    raise Fault(f"this row has more than {limit}; shorten it, or close its quote", f"{name}:{line}")
            yield source

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line, size, separators = reader.line_num + 1, 0, 0
    except csv.Error as error:
        advice = 'a cell that starts with " must end with one, and each " inside it is written ""'
        problems.add(f"{name}:{line}", f"not valid CSV ({error}); {advice}")


def _sample(head: str, delimiter: str) -> list[Cells]:
    return _first_filled(enumerate(csv.reader(io.StringIO(head), delimiter=delimiter)))


def _first_filled(rows: Iterable[Cells]) -> list[Cells]:
    return list(islice((row for row in rows if _filled(row[1])), _SAMPLE_ROWS))


def _fit(rows: list[Cells], known: Collection[str]) -> tuple[int, float]:
    """How well a delimiter explains a sample: by the names that it reveals, then by the rows that fit their header."""
    if not rows:
        return 0, 0
    header, *body = (cells for _, cells in rows[_header_index(rows, known) :])
    names = _known_names(header, known)
    if len(header) == 1 and not names:
        return 0, 0.5 * all(len(cells) == 1 for _, cells in rows)
    return names, (1 + sum(len(row) == len(header) for row in body)) / (1 + len(body))


def has_known_header(rows: Iterable[Cells], known: Collection[str]) -> bool:
    sample = _first_filled(rows)
    return bool(sample and _known_names(sample[_header_index(sample, known)][1], known))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _known_names(cells: list[str], known: Collection[str]) -> int:
    names = (cell.strip().casefold()[:200] for cell in cells[:MAX_COLUMNS])
    return sum(name in known or variable_name(name) in known or name.startswith("__expected") for name in names)


def _header_index(rows: list[Cells], known: Collection[str]) -> int:
    """The first row, unless a later one looks like a header and all above that looks like a title."""
    named = (n for n, (_, cells) in enumerate(rows) if _known_names(cells, known))
    wide = (n for n, (_, cells) in enumerate(rows) if _filled(cells) > 1)
    candidates = chain(islice(named, 1), islice(wide, 1))
    return next((n for n in candidates if n == 0 or _is_under_title(rows, n, known)), 0)


def _is_under_title(rows: list[Cells], n: int, known: Collection[str]) -> bool:
    line, header = rows[n]
    width, names, after_blank = _filled(header), _known_names(header, known), line > rows[n - 1][0] + 1
    if width == 1:
        return (n == 1 or after_blank) and all(_filled(cells) == 1 for _, cells in rows[:n])
    as_wide = sum(len(cells) >= width and _filled(cells) > max(1, width // 2) for _, cells in rows[:n])
    if names or after_blank:
        return as_wide <= (names > 1)
    # Without a name to go by, it could be a row of one column, with a comma in its text or a remark beside it.
    below = [_filled(cells) > 1 for _, cells in rows[n + 1 :]]
    return 2 * sum(below) > len(below) and not header[1].startswith(" ")


def records(
    rows: Iterable[Cells], name: str, known: Collection[str], problems: Problems, notes: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    rows = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    start = _header_index(sample, known)
    header_line, header = sample[start]
    names = _names(header, f"{name}:{header_line}")
    if start:
        title = " / ".join(" ".join(" ".join(cells)[:200].split()) for _, cells in sample[:start])
        notes.append(f"{name}: the header is on line {header_line}. Skipped as a title: {clipped(title, 200)!r}.")
    width = len(names)
    for line, cells in chain(sample[start + 1 :], rows):
        if len(cells) < width:
            if len(cells) == 1 and cells[0].startswith("```"):
                problems.add(f"{name}:{line}", "is a Markdown code fence; remove it")
                continue
            cells += [""] * (width - len(cells))
        elif len(cells) > width and _filled(cells[width:]):
            cause = f"has more cells than the {width} named on line {header_line}"
            problems.add(f"{name}:{line}", f"{cause}; name every column, and quote a cell that holds the separator")
            continue
        record = dict(zip(names, cells, strict=False))
        record.pop("", None)
        # Files that were joined end to end repeat their header.
        if cells != header or width == 1:
            yield line, record


def _names(header: list[str], place: str) -> list[str]:
    names = [cell.strip() for cell in header]
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise Fault(f"has more than {MAX_COLUMNS:,} columns", place)
    if any("\0" in name for name in names):
        raise Fault('is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")', place)
    for n, name in enumerate(names):
        if name and name in names[:n]:
            raise Fault(f"two columns are named {name!r}", place)
    return names
