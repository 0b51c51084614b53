"""A recording: one reply a line, sorted by key, so that recording again changes only the lines that differ."""

import re
import sqlite3
from pathlib import Path

from pydantic import Field, ValidationError

from promptgauge.model.atomic import write_whole
from promptgauge.model.errors import InvalidInput, StorageError
from promptgauge.model.shape import Shape
from promptgauge.model.transcript import Span, Step
from promptgauge.providers.encoding import decode, encode

_LINE = b'{"key":%b,"model":%b,"reply":%b}\n'
_OUR_START = re.compile(rb'\{"key":"[0-9a-f]{32}"')


class _Reply(Shape):
    text: str = ""
    answered_by: str | None = None
    latency_ms: int = 0
    total_tokens: int | None = None
    cost_usd: float | None = None
    tool_calls: list[dict[str, object]] | None = None
    structured: bool | None = None
    metadata: dict[str, object] | None = None
    finish_reason: str | None = None
    reasoning: str | None = None
    transcript: list[Step] | None = None
    metrics: dict[str, float] | None = None
    spans: list[Span] | None = None
    vectors: list[list[float]] | None = None
    dropped: list[str] = Field(default_factory=list)


class _Line(Shape):
    key: str
    model: str
    reply: _Reply


class Recording:
    def __init__(self) -> None:
        # A nameless database spills to a temporary file, so memory stays flat however much is recorded.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE lines (key TEXT PRIMARY KEY, model TEXT, reply BLOB)")
        self.ends_mid_line = False

    def get(self, key: str) -> bytes | None:
        row = self._db.execute("SELECT reply FROM lines WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def add(self, key: str, model: str, reply: bytes, path: Path) -> None:
        """A new reply also goes on the end of the file at once, so that a run that is killed has not lost it."""
        if self._db.execute("INSERT OR IGNORE INTO lines VALUES (?, ?, ?)", (key, model, reply)).rowcount:
            with path.open("ab") as file:
                file.write(_LINE % (encode(key), encode(model), reply))

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM lines LIMIT 1").fetchone() is None

    def read(self, path: Path) -> None:
        """Of two lines with one key, the later wins."""
        try:
            with path.open("rb") as file:
                for number, text in enumerate(file, 1):
                    self.ends_mid_line = not text.endswith(b"\n")
                    if text.strip():
                        self._add_line(text, f"{path}, line {number}")
        except OSError as problem:
            raise InvalidInput(f"Cannot read the recording {path}: {problem.strerror}.") from None

    def write(self, path: Path) -> None:
        try:
            rows = self._db.execute("SELECT * FROM lines ORDER BY key")
            write_whole(path, (_LINE % (encode(key), encode(model), reply) for key, model, reply in rows))
        except (OSError, sqlite3.Error) as problem:
            raise StorageError(f"Cannot write the recording {path}: {problem}") from None

    def close(self) -> None:
        self._db.close()

    def _add_line(self, text: bytes, place: str) -> None:
        try:
            line = _Line.model_validate(decode(text))
        except (ValueError, ValidationError):
            if self.ends_mid_line and _OUR_START.match(text):
                return  # the run was killed as it wrote this
            raise InvalidInput(f"{place}: this is not a recorded reply. Record the run again with --record.") from None
        reply = line.reply.model_dump_json(exclude_unset=True, exclude_none=True).encode()
        self._db.execute("INSERT OR REPLACE INTO lines VALUES (?, ?, ?)", (line.key, line.model, reply))
