"""Reads outputs that someone has labelled pass or fail, to measure a judge against."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from promptgauge.formats.datasets.rows import file_rows
from promptgauge.formats.datasets.tables import MAX_COLUMNS
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Problems, choices
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.templates.render import as_text

_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "t", "1", "1.0", "correct", "good", *"✓✔✅👍"), True),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "f", "0", "0.0", "incorrect", "bad", *"✗✘❌👎"), False),
}


@dataclass(frozen=True)
class LabelColumns:
    output: str = "output"
    label: str = "label"
    input: str = "input"
    expected: str = "expected"


def labelled_outputs(path: Path, columns: LabelColumns, *, need_labels: bool) -> Iterator[tuple[Case, bool | None]]:
    """Each row as a case that brings its own output. With `need_labels`, rows that nobody labelled are left out."""
    problems, name, found = Problems(), shown(path), 0
    names = [_plain(column) for column in astuple(columns)]
    seen: dict[str, None] = {}
    for line, row in file_rows(path, names, problems):
        cells: dict[str, Any] = {_plain(key): cell for key, cell in row.items()} if isinstance(row, dict) else {}
        if len(seen) < MAX_COLUMNS:
            seen |= dict.fromkeys(cells)
        output, label, asked, expected = (as_text(cells.get(column)) for column in names)
        label = label.strip().removesuffix(".").removesuffix("\ufe0f").lower() if need_labels else ""
        if need_labels and not label:
            continue
        if cells.get(names[0]) is None:
            problems.add(f"{name}:{line}", f"has no {columns.output!r}")
        elif label and label not in _VERDICTS:
            problems.add(
                f"{name}:{line}", f"the label {label[:40]!r} is not pass or fail, yes or no, true or false, 1 or 0"
            )
        else:
            found += 1
            case = Case(id=f"row-{found}", name=f"line {line}", expected=expected or None, provider_output=output)
            case.variables = {"input": asked} if asked else {}
            yield case, _VERDICTS.get(label)
    # A mistyped name would otherwise leave the judge without the input or the reference, and nobody would know.
    named = (column for column, usual in zip(astuple(columns), astuple(LabelColumns()), strict=True) if column != usual)
    for column in (*(columns.output, columns.label)[: 1 + need_labels], *named):
        if seen and _plain(column) not in seen:
            raise InvalidInput(f"{name}: has no column {column!r}{choices(column, seen)}")
    problems.raise_any()
    if not found:
        raise InvalidInput(f"{name}: has no {'labelled ' if need_labels else ''}outputs.")


def _plain(column: object) -> str:
    return str(column).strip().lower()
