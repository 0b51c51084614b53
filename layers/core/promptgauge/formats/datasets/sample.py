"""Draws cases from production logs, holding only the sample in memory."""

import random
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from promptgauge.formats.datasets.logs import LogColumns, log_cases
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Fault
from promptgauge.model.errors import InvalidInput
from promptgauge.templates.prompts import is_chat
from promptgauge.templates.render import as_text

MAX_STRATA = 1000
# A case, after the number of its row.
_Drawn = tuple[int, dict[str, Any]]


@dataclass
class Sampled:
    rows: int = 0
    # Rows that were left out.
    unvalidated: int = 0
    without_input: int = 0
    written: int = 0
    repeats: int = 0
    # Whether no row had a validated answer, so that the cases have none.
    raw: bool = False


class _Reservoir:
    """Every case of a stratum is as likely to be kept."""

    def __init__(self, size: int, seed: int, stratify: str | None) -> None:
        self._size, self._draw, self._stratify = size, random.Random(seed), stratify
        self._kept: defaultdict[str, list[_Drawn]] = defaultdict(list)
        self._seen: defaultdict[str, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._kept)

    def add(self, row: int, case: dict[str, Any]) -> None:
        stratum = as_text(case["metadata"].get(self._stratify))
        self._seen[stratum] += 1
        if len(self._seen) > MAX_STRATA:
            raise InvalidInput(f"{self._stratify!r} has over {MAX_STRATA:,} values, which is too many to stratify by.")
        if len(kept := self._kept[stratum]) < self._size:
            kept.append((row, case))
        # Only `random()` gives the same numbers in every version of Python.
        elif (slot := int(self._draw.random() * self._seen[stratum])) < self._size:
            kept[slot] = (row, case)

    def drawn(self) -> list[_Drawn]:
        """Each stratum has its share of the sample, and at least one case."""
        seen = self._seen
        if len(seen) > self._size:
            raise InvalidInput(f"{self._stratify!r} has {len(seen):,} values, so the sample needs at least that many.")
        shares = dict.fromkeys(seen, 1)
        # Sainte-Laguë's method, as for seats in a parliament.
        claims = ((-seen[key] / (2 * n + 1), key) for key, kept in self._kept.items() for n in range(1, len(kept)))
        for _, stratum in sorted(claims)[: self._size - len(seen)]:
            shares[stratum] += 1
        shuffled = {key: sorted(kept, key=lambda _: self._draw.random()) for key, kept in self._kept.items()}
        return sorted(one for key, kept in shuffled.items() for one in kept[: shares[key]])


def sample_logs(logs: Path, output: Path, n: int, seed: int = 0, columns: LogColumns | None = None) -> Sampled:
    """Writes `n` cases, or all if there are fewer, as JSONL in the order of the logs.

    They are the validated rows. If there is none, they are the distinct inputs, with no expected answer.
    """
    if n < 1:
        raise InvalidInput("The sample's size must be at least 1.")
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise Fault("a sample is written as JSONL, so its name must end in .jsonl", shown(output))
    if output.exists() and logs.exists() and output.samefile(logs):
        raise Fault("the sample would replace the logs; choose another name", shown(output))
    reservoir, counts = _fill(logs, n, seed, columns or LogColumns())
    if not reservoir:
        raise Fault(f"none of its {counts.rows:,} rows has an input", shown(logs))
    drawn = reservoir.drawn()
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(b"".join(to_json(case) + b"\n" for _, case in drawn))
    except OSError as error:
        raise Fault(f"cannot be written: {error.strerror}", shown(output)) from None
    counts.written = len(drawn)
    return counts


def _fill(logs: Path, n: int, seed: int, columns: LogColumns) -> tuple[_Reservoir, Sampled]:
    validated, inputs = (_Reservoir(n, seed, columns.stratify) for _ in range(2))
    counts, raw = Sampled(), Sampled(raw=True)
    # With no name, SQLite keeps in a temporary file what outgrows its cache.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE inputs (digest BLOB PRIMARY KEY) WITHOUT ROWID")
        for row, case in enumerate(log_cases(logs, columns), 1):
            counts.rows = raw.rows = row
            if case["expected"] is None:
                counts.unvalidated += 1
            elif case["input"] is None:
                counts.without_input += 1
            else:
                validated.add(row, case)
            if validated:
                continue
            if (asked := _without_reply(case["input"])) is None:
                raw.without_input += 1
            elif seen.execute("INSERT OR IGNORE INTO inputs VALUES (?)", [_digest(asked)]).rowcount:
                inputs.add(row, {"input": asked, "metadata": case["metadata"]})
            else:
                raw.repeats += 1
    return (validated, counts) if validated else (inputs, raw)


def _without_reply(asked: Any) -> Any:
    """A logged chat often ends with the model's reply, which is no part of what it was asked."""
    if isinstance(asked, str) and asked.lstrip().startswith("["):  # as a spreadsheet holds a chat
        with suppress(ValueError):
            asked = chat if is_chat(chat := from_json(asked, allow_inf_nan=False)) else asked
    if not is_chat(asked):
        return None if asked in ([], {}) else asked
    last = max((n for n, message in enumerate(asked, 1) if message["role"] == "user"), default=0)
    return asked[:last] or None


def _digest(asked: Any) -> bytes:
    return blake2b(" ".join(as_text(asked).split()).encode(errors="replace"), digest_size=12).digest()
