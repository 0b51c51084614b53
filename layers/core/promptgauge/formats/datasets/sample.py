"""Draws cases from production logs, holding only the sample in memory."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from promptgauge.formats.datasets.rows import file_rows
from promptgauge.formats.datasets.tables import MAX_COLUMNS
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Fault, Problems, choices, described
from promptgauge.model.errors import InvalidInput


@dataclass(frozen=True)
class LogColumns:
    input: str = "prompt"
    expected: str = "validated_response"
    date: str = "date"
    model: str = "model"
    # More columns to keep as metadata.
    metadata: Sequence[str] = ()


@dataclass
class Sampled:
    rows: int = 0
    # Rows that were left out.
    unvalidated: int = 0
    without_input: int = 0
    written: int = 0


def sample_logs(logs: Path, output: Path, n: int, seed: int = 0, columns: LogColumns | None = None) -> Sampled:
    """Writes `n` validated rows, or all if there are fewer, as JSONL in the order of the logs."""
    if n < 1:
        raise InvalidInput("The sample's size must be at least 1.")
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise Fault("a sample is written as JSONL, so its name must end in .jsonl", shown(output))
    if output.exists() and logs.exists() and output.samefile(logs):
        raise Fault("the sample would replace the logs; choose another name", shown(output))
    counts, draw = Sampled(), random.Random(seed)
    reservoir: list[tuple[int, dict[str, Any]]] = []
    for seen, case in enumerate(_validated(logs, columns or LogColumns(), counts)):
        if seen < n:
            reservoir.append((seen, case))
        # Only `random()` gives the same numbers in every version of Python.
        elif (slot := int(draw.random() * (seen + 1))) < n:
            reservoir[slot] = (seen, case)
    if not reservoir:
        raise Fault(f"none of its {counts.rows:,} rows has both an input and a validated response", shown(logs))
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(b"".join(to_json(case) + b"\n" for _, case in sorted(reservoir)))
    except OSError as error:
        raise Fault(f"cannot be written: {error.strerror}", shown(output)) from None
    counts.written = len(reservoir)
    return counts


def _validated(logs: Path, columns: LogColumns, counts: Sampled) -> Iterator[dict[str, Any]]:
    problems, name = Problems(), shown(logs)
    kept = {"date": columns.date, "original_model": columns.model} | {each: each for each in columns.metadata}
    required = [columns.input, columns.expected, *columns.metadata]
    keys: dict[str, str] = {}
    for line, row in file_rows(logs, {each.casefold() for each in required}, problems):
        if not isinstance(row, dict):
            problems.add(f"{name}:{line}", f"a row must be a mapping of names to values, not {described(row)}")
            continue
        counts.rows += 1
        cells = {key.casefold(): value for key, value in row.items() if not _is_blank(value)}
        if len(keys) < MAX_COLUMNS:
            keys.update(zip(map(str.casefold, row), row, strict=True))
        given, expected = cells.get(columns.input.casefold()), cells.get(columns.expected.casefold())
        if expected is None:
            counts.unvalidated += 1
        elif given is None:
            counts.without_input += 1
        else:
            metadata = {label: cells[key.casefold()] for label, key in kept.items() if key.casefold() in cells}
            yield {"input": given, "expected": expected, "metadata": {"source": logs.name, **metadata}}
    for column in required:
        if keys and column.casefold() not in keys:
            problems.add(name, f"has no column {column!r}{choices(column, keys.values())}")
    problems.raise_any()


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
