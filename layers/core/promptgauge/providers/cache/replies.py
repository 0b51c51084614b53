"""Replies that have been paid for once: the cache on disk, and the recording that a run writes or replays."""

import os
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from promptgauge.model.clock import Clock
from promptgauge.model.errors import InvalidInput, StorageError

if TYPE_CHECKING:
    from promptgauge.providers.cache.recording import Recording

KEEP_S = 14 * 24 * 3600
_BUSY_TIMEOUT_S = 2.0
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS replies_1 (key BLOB PRIMARY KEY, made REAL, reply BLOB);
CREATE INDEX IF NOT EXISTS replies_1_by_age ON replies_1 (made);
"""


class ReplyKey(NamedTuple):
    # Of the request alone, so that a recording replays anywhere.
    recorded: str
    # Of the request and where it goes. None for the code under test, which is never cached.
    cached: bytes | None
    model: str


class ReplyCache:
    """Close it, or use it in a `with`: that is when the recording is put in order.

    `path` is the cache's own SQLite file. Without `use`, as for `--no-cache`, it gives and keeps no reply, and loses
    those that are asked for afresh. With `replay`, it is left alone. With `extend`, as for a resumed run, the lines
    already in `record` are kept.
    """

    def __init__(
        self,
        path: Path | None,
        *,
        use: bool = True,
        record: Path | None = None,
        replay: Path | None = None,
        extend: bool = False,
        clock: Clock | None = None,
    ) -> None:
        if path and not use and not os.path.exists(path):  # noqa: PTH110 - never raises
            path = None
        self.replay = replay
        self._use = use
        # True if nothing is read or kept, so that callers can skip making keys.
        self.idle = not (path or record or replay)
        self._path = None if replay else path
        self._record = record
        self._extend = extend
        self._clock = clock or Clock()
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        # None retires a reply.
        self._unwritten: dict[bytes, bytes | None] = {}
        self._recording_fault: Exception | None = None
        if record:
            _check_recordable(record)
        self._replayed = _recording(replay) if replay else None
        self._recorded = _recording(None) if record else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Part of a run must not take the place of a whole one.
        self._extend |= kind is not None
        self.close()

    def get(self, key: ReplyKey, *, fresh: bool = False) -> bytes | None:
        """Asking for a `fresh` reply retires the cached one, even if the model then fails. A replay still answers."""
        with self._lock:
            if self._replayed:
                return self._replayed.get(key.recorded)
            if key.cached is None or not (db := self._open()):
                return None
            if fresh or not self._use:
                self._unwritten[key.cached] = None
            if key.cached in self._unwritten:
                return self._unwritten[key.cached]
            try:
                recent = (key.cached, self._clock.now() - KEEP_S)
                row = db.execute("SELECT reply FROM replies_1 WHERE key = ? AND made > ?", recent).fetchone()
            except sqlite3.Error:
                return None
            return row[0] if row else None

    def put(self, key: ReplyKey, reply: bytes) -> None:
        """Held in memory until `flush`."""
        with self._lock:
            if self._path and self._use and key.cached:
                self._unwritten[key.cached] = reply
            self.used(key, reply)

    def used(self, key: ReplyKey, reply: bytes) -> None:
        if self._recorded and self._record:
            with self._lock:
                try:
                    self._recorded.add(key.recorded, key.model, reply, self._record)
                except (OSError, sqlite3.Error) as problem:
                    self._recording_fault = problem

    def flush(self) -> None:
        """Never raises: the run has the replies already, and a cache that cannot be written costs only later calls."""
        with self._lock:
            replies, self._unwritten = self._unwritten, {}
            if replies and (db := self._open()):
                now = self._clock.now()
                rows = [(key, now, reply) for key, reply in replies.items() if reply]
                retired = [(key,) for key, reply in replies.items() if not reply]
                with suppress(sqlite3.Error), db:
                    db.executemany("INSERT OR REPLACE INTO replies_1 VALUES (?, ?, ?)", rows)
                    db.executemany("DELETE FROM replies_1 WHERE key = ?", retired)

    def close(self) -> None:
        with self._lock:
            self.flush()
            recorded = self._recorded
            try:
                if recorded and self._record:
                    self._write(recorded, self._record)
            finally:
                for opened in (self._db, self._replayed, recorded):
                    if opened:
                        opened.close()
                self._path = self._db = self._recorded = self._replayed = None

    def _write(self, recorded: "Recording", path: Path) -> None:
        if self._recording_fault:
            raise StorageError(f"Cannot write the recording {path}: {self._recording_fault}")
        if path.exists() and (self._extend or recorded.is_empty()):
            recorded.read(path)
        recorded.write(path)

    def _open(self) -> sqlite3.Connection | None:
        if self._db is None and self._path:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    self._path.touch(mode=0o600, exist_ok=False)
                self._db = sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_S, check_same_thread=False)
                self._db.executescript(_SCHEMA)
                with self._db:
                    self._db.execute("DELETE FROM replies_1 WHERE made <= ?", (self._clock.now() - KEEP_S,))
            except OSError:
                self._path = None
            except sqlite3.Error:
                pass  # another process is setting it up, or the disk is full; what can be read still serves
        return self._db


def _recording(path: Path | None) -> "Recording":
    from promptgauge.providers.cache.recording import Recording

    recording = Recording()
    try:
        if path:
            recording.read(path)
    except InvalidInput:
        recording.close()
        raise
    return recording


def _check_recordable(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as problem:
        raise InvalidInput(f"Cannot write the recording {path}: {problem.strerror}.") from None
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InvalidInput(f"Cannot write the recording {path}: it is a folder, or its folder is read-only.")
    if path.exists():
        try:
            with closing(_recording(path)) as recording:
                if recording.ends_mid_line:
                    recording.write(path)
        except InvalidInput:
            raise InvalidInput(f"{path} exists and is not a recording. Remove it, or record to another file.") from None
