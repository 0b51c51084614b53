"""The table on a laptop: one SQLite file that several processes can share."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from promptgauge.model.errors import StorageError
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.storage.backends.table import ABSENT, LAST, Add, ConditionFailed, Delete, Item, Key, Put, Write
from promptgauge.storage.migrations.history import MIGRATIONS
from promptgauge.storage.migrations.upgrade import kind_of, upgraded

_PAGE_BYTES = 1 << 20
_ROWS_A_STATEMENT = 500
_DELETE = "DELETE FROM items WHERE partition = ? AND sort = ?"
_ROW = f"(?,?,?,?,?,?,{FORMAT_VERSION})"


class SqliteTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        # One connection under a lock: SQLite has one writer anyway.
        self._lock = threading.RLock()
        with self._faults():
            # A cached statement keeps the rows that it last wrote, and each size of batch has its own.
            self._db = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False, cached_statements=16
            )
            weakref.finalize(self, self._db.close)
            self._db.execute("PRAGMA synchronous = NORMAL")
            if self._db.execute("PRAGMA user_version").fetchone() != (FORMAT_VERSION,):
                self._migrate()

    def get(self, key: Key) -> Item | None:
        return next(self.query(key.partition, key.sort, key.sort, limit=1), None)

    def query(
        self, partition: str, first: str = "", last: str = LAST, *, descending: bool = False, limit: int | None = None
    ) -> Iterator[Item]:
        above, below, left = ">=", "<=", -1 if limit is None else limit
        while left:
            page, size = [], 0
            statement = (
                "SELECT sort, body, version, total, expires_at FROM items WHERE partition = ? "
                f"AND sort {above} ? AND sort {below} ? ORDER BY sort {'DESC' if descending else 'ASC'} LIMIT ?"
            )
            with self._faults(), closing(self._db.execute(statement, (partition, first, last, left))) as rows:
                for sort, body, version, total, expires_at in rows:
                    page.append(Item(Key(partition, sort), body, version, total, expires_at))
                    size += len(body) + 100
                    if size >= _PAGE_BYTES:
                        break
            yield from page
            if size < _PAGE_BYTES:
                return
            left -= len(page)
            if descending:
                below, last = "<", page[-1].key.sort
            else:
                above, first = ">", page[-1].key.sort

    def put_all(self, items: Sequence[Item]) -> None:
        # Many rows a statement: `executemany` would fight the event loop for the interpreter once for each row.
        for start in range(0, len(items), _ROWS_A_STATEMENT):
            batch = items[start : start + _ROWS_A_STATEMENT]
            values = [value for item in batch for value in (*item.key, *item[1:])]
            with self._faults():
                self._db.execute(f"REPLACE INTO items VALUES {','.join([_ROW] * len(batch))}", values)

    def delete_all(self, keys: Sequence[Key]) -> None:
        with self._transaction():
            self._db.executemany(_DELETE, keys)

    def write(self, *writes: Write) -> None:
        with self._transaction():
            for write in writes:
                self._apply(write)

    def remove_expired(self, now: float) -> None:
        with self._faults():
            # Look first, so that reading a store never waits for, or needs room for, a write.
            if self._db.execute("SELECT 1 FROM items WHERE expires_at < ? LIMIT 1", (now,)).fetchone():
                self._db.execute("DELETE FROM items WHERE expires_at < ?", (now,))

    def _migrate(self) -> None:
        """Each migration is one transaction with its number, so a process that dies leaves the format before."""
        from filelock import FileLock  # slow to import, and needed once

        db = self._db
        # Entering WAL mode fails at once, without the usual wait, if another process is doing the same.
        with FileLock(self._path.with_suffix(".lock")):
            (found,) = db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT_VERSION:
                raise StorageError(
                    f"{self._path} was written by a newer promptgauge (format {found}). Upgrade to open it."
                )
            db.execute("PRAGMA journal_mode = WAL")
            for number in range(found + 1, FORMAT_VERSION + 1):
                schema, upgrades = MIGRATIONS[number]
                with self._transaction():
                    for statement in schema:
                        db.execute(statement)
                    keys = db.execute("SELECT rowid, sort FROM items")
                    for row, kind in [(row, kind) for row, sort in keys if (kind := kind_of(sort)) in upgrades]:
                        (body,) = db.execute("SELECT body FROM items WHERE rowid = ?", (row,)).fetchone()
                        body = upgraded(kind, body, number - 1, number)
                        db.execute("UPDATE items SET body = ?, format = ? WHERE rowid = ?", (body, number, row))
                    db.execute(f"PRAGMA user_version = {number}")

    def _apply(self, write: Write) -> None:
        key = write.item.key if isinstance(write, Put) else write.key
        stored = self.get(key)
        if isinstance(write, Add):
            total = (stored.total if stored else 0) + write.amount
            if write.at_most is not None and total > write.at_most:
                raise ConditionFailed(write)
            self.put_all([Item(key, total=total, expires_at=write.expires_at)])
        elif write.if_version not in (None, stored.version if stored else ABSENT):
            raise ConditionFailed(write)
        elif isinstance(write, Put):
            self.put_all([write.item])
        elif isinstance(write, Delete):
            self._db.execute(_DELETE, key)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._faults(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as fault:
            raise StorageError(f"Cannot use {self._path}: {fault}") from fault
