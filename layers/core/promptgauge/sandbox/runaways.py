"""Stops trying code that keeps running away, so that 10,000 cases do not cost 10,000 timeouts."""

import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from promptgauge.sandbox.errors import Runaway

MAX_IN_A_ROW = 3
# A script with a variable filled in is a new source for every case.
MAX_IN_ALL = 10
# Code that seldom runs away is still worth trying.
FINISHES_A_RUNAWAY = 20
FORGET_AFTER_S = 60


@dataclass
class _Record:
    """Kept for one thread and event loop, so that one account's run cannot bar code from another's."""

    loop: object
    last_at: float = 0.0
    detail: str = ""
    in_a_row: Counter[int] = field(default_factory=Counter)
    in_all: Counter[int] = field(default_factory=Counter)
    finished: Counter[int] = field(default_factory=Counter)


class _Records(threading.local):
    current: _Record | None = None


_records = _Records()


class RunawayGuard:
    """Wraps one run of `source`, and raises `Runaway` at once if it is not worth another try."""

    __slots__ = ("_key",)

    def __init__(self, source: str) -> None:
        self._key = hash(source)

    def __enter__(self) -> None:
        if record := _record():
            trusted = record.finished[self._key] > FINISHES_A_RUNAWAY * record.in_all[self._key]
            if record.in_a_row[self._key] >= MAX_IN_A_ROW or (not trusted and record.in_all.total() >= MAX_IN_ALL):
                raise Runaway(f"Not tried, after repeated runaways. The last one: {record.detail}")

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        record = _record()
        if isinstance(error, Runaway):
            _records.current = record = record or _Record(_loop())
            record.last_at, record.detail = time.monotonic(), error.detail
            record.in_a_row[self._key] += 1
            record.in_all[self._key] += 1
        elif record:
            record.in_a_row.pop(self._key, None)
            record.finished[self._key] += 1


def _record() -> _Record | None:
    record = _records.current
    if record and (record.loop is not _loop() or time.monotonic() - record.last_at > FORGET_AFTER_S):
        _records.current = record = None
    return record


def _loop() -> object:
    try:
        return sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None
