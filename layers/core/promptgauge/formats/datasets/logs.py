"""Reads the rows of production logs as cases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from promptgauge.formats.datasets.rows import file_rows
from promptgauge.formats.datasets.tables import MAX_COLUMNS
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Problems, choices, described

_REVIEWED = "validated_response"
_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_NOWHERE = object()


@dataclass(frozen=True)
class LogColumns:
    """A name may be a path into a nested value, as `request.messages[-1].content` is."""

    input: str = "prompt"
    # One that is named must exist. The usual one need not.
    expected: str | None = None
    date: str = "date"
    model: str = "model"
    # More columns to keep as metadata.
    metadata: Sequence[str] = ()
    stratify: str | None = None


def log_cases(logs: Path, columns: LogColumns) -> Iterator[dict[str, Any]]:
    """One for each row, whose `input` and `expected` may be None. Raises after the last, if any row was bad."""
    problems, name = Problems(), shown(logs)
    extra = [*columns.metadata, *filter(None, [columns.stratify])]
    kept = {"date": columns.date, "original_model": columns.model} | {each: each for each in extra}
    missing = dict.fromkeys([columns.input, *filter(None, [columns.expected]), *extra])
    keys: dict[str, None] = {}
    for line, row in file_rows(logs, {each.casefold() for each in (*missing, _REVIEWED)}, problems):
        if not isinstance(row, dict):
            problems.add(f"{name}:{line}", f"a row must be a mapping of names to values, not {described(row)}")
            continue
        cells = {key.casefold(): value for key, value in row.items()}
        if missing:
            missing = {column: None for column in missing if _at(cells, column) is _NOWHERE}
            keys |= dict.fromkeys(_paths(row)) if len(keys) < MAX_COLUMNS else {}
        metadata = {label: value for label, column in kept.items() if (value := _value(cells, column)) is not None}
        yield {
            "input": _value(cells, columns.input),
            "expected": _value(cells, columns.expected or _reviewed_among(tuple(cells))),
            "metadata": {"source": logs.name, **metadata},
        }
    for column in missing if keys else ():
        problems.add(name, f"has no column {column!r}{choices(column, keys)}")
    problems.raise_any()


@lru_cache(maxsize=64)
def _reviewed_among(names: tuple[str, ...]) -> str:
    """A spreadsheet may head it `Validated Response`, and would otherwise pass for raw logs."""
    alike = (name for name in names if re.sub(r"[\W_]", "", name) == _REVIEWED.replace("_", ""))
    return _REVIEWED if _REVIEWED in names else next(alike, _REVIEWED)


def _value(cells: Mapping[str, Any], column: str) -> Any:
    value = _at(cells, column)
    return None if value is _NOWHERE or (isinstance(value, str) and not value.strip()) else value


def _at(cells: Mapping[str, Any], column: str) -> Any:
    if (value := cells.get(column.casefold(), _NOWHERE)) is not _NOWHERE or not ("." in column or "[" in column):
        return value
    value = cells
    for step in _STEP.findall(column.casefold()):
        if isinstance(value, str):  # as a spreadsheet holds a request
            with suppress(ValueError):
                value = from_json(value, allow_inf_nan=False)
        if isinstance(value, Mapping):
            value = next((inner for key, inner in value.items() if str(key).casefold() == step), _NOWHERE)
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return _NOWHERE
    return value


def _paths(row: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in row.items():
        yield str(key)
        if depth > 1 and isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _paths(value, depth - 1))
