"""Reads a dataset that came over the network. Nothing in it can reach a file or the environment."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from promptgauge.checks.catalogue import local_only
from promptgauge.formats.datasets.rows import TABLES, Row, format_of, stream_rows
from promptgauge.formats.datasets.tables import Findings
from promptgauge.formats.problems import Fault
from promptgauge.formats.suite.cases.datasets import Columns, Dataset
from promptgauge.formats.suite.cases.drafts import CaseDraft
from promptgauge.formats.suite.cases.maker import CaseMaker
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.references import Folder
from promptgauge.model.clock import Clock
from promptgauge.model.inputs.case import Case

MAX_UPLOAD_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
# YAML is parsed whole, and far more slowly than the other formats.
MAX_YAML_BYTES = 4 * 2**20
# Inside the 30 s that API Gateway waits.
MAX_SECONDS = 20
MAX_LINES = 2_000_000
MAX_CASES = 100_000
# Over all the cases, since lists and aliases can make far more text than was sent.
MAX_CASE_BYTES = 256 * 2**20
# A value of two or three bytes, or the empty cell that fills out a short row, takes some 70 bytes in memory.
MAX_VALUES = 3_000_000
MAX_YAML_VALUES = 500_000


@dataclass
class UploadFindings(Findings):
    columns: list[str] = field(default_factory=list)
    # Of each case, as `file:line`.
    places: list[str] = field(default_factory=list)


def read_upload(
    name: str,
    content: bytes,
    columns: Columns | None = None,
    max_cases: int = MAX_CASES,
    clock: Clock | None = None,
    *,
    sheet: str | None = None,
    variables: Iterable[str] = (),
    findings: UploadFindings | None = None,
) -> list[Case]:
    """Raises `InvalidInput`. Whether the plan allows JavaScript is for the caller to say."""
    _check_size(name, content)
    columns, found = columns or Columns(), findings or UploadFindings()
    parsing = ParseContext(None, notes=found.notes)
    now = (clock or Clock()).now
    deadline = now() + MAX_SECONDS

    def keep_time() -> None:
        if now() > deadline:
            parsing.problems.stop(f"{name}: takes more than {MAX_SECONDS} s to read; upload it in parts")

    parsing.keep_time = keep_time
    maker = CaseMaker(CaseDraft(name), parsing)
    known, dataset = columns.header_names(variables), Dataset(name, columns, Folder(), parsing)
    rows = stream_rows(io.BytesIO(content), name, known, parsing.problems, found, sheet, MAX_UNPACKED_BYTES)
    cases, size = [], 0
    with parsing.problems.at(None):
        for case in islice(maker.cases(dataset.drafts(_counted(rows, name))), max_cases + 1):
            if names := local_only(case):
                raise Fault(f"only a suite on your own machine may use {names[0]}", name)
            cases.append(case)
            found.places.append(dataset.place)
            size += len(case.model_dump_json(exclude_defaults=True))
            if size > MAX_CASE_BYTES:
                raise Fault(f"makes more than {MAX_CASE_BYTES >> 20} MB of cases", name)
        if len(cases) > max_cases:
            raise Fault(f"holds more than {max_cases:,} cases", name)
    found.columns = list(dataset.keys)
    maker.note_undefined()
    parsing.problems.raise_any()
    if not cases:
        raise Fault("holds no cases", name)
    return cases


def _check_size(name: str, content: bytes) -> None:
    if name.lower().endswith(".gz"):
        raise Fault("must be unpacked before it is uploaded", name)
    is_yaml = format_of(name) in (".yaml", ".yml")
    most_bytes, most_values = (MAX_YAML_BYTES, MAX_YAML_VALUES) if is_yaml else (MAX_UPLOAD_BYTES, MAX_VALUES)
    if len(content) > most_bytes:
        raise Fault(f"is larger than {most_bytes >> 20} MB", name)
    if content.count(b"\n") > MAX_LINES or content.count(b"\r") > MAX_LINES:
        raise Fault(f"has more than {MAX_LINES:,} lines", name)
    # Counted before parsing, which builds a whole document at once. Marks within texts count too, and are far fewer.
    marks = (b"{", b"[", b",", b"- ", b": ") if is_yaml else (b"{", b"[", b",")
    if format_of(name) not in TABLES and sum(map(content.count, marks)) > most_values:
        raise Fault(f"holds more than {most_values:,} values; upload it in parts", name)


def _counted(rows: Iterable[Row], name: str) -> Iterator[Row]:
    cells = 0
    for row in rows:
        cells += len(row[1]) if isinstance(row[1], dict) else 1
        if cells > MAX_VALUES:
            raise Fault(f"has more than {MAX_VALUES:,} cells, counting empty ones; delete unused columns", name)
        yield row
