"""Finds an account's sweeps. A read never shows a sweep as going when nothing is behind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned
from promptgauge.model.results.sweep import MAX_ITERATIONS, Iteration, Sweep, SweepSpec
from promptgauge.model.shape import Page
from promptgauge.storage.repositories.sweeps import SweepRecord, SweepStore

SWEEPS_A_PAGE = 25


@dataclass
class StoredSweep:
    record: SweepRecord
    _store: SweepStore

    @property
    def sweep(self) -> Sweep:
        return self.record.sweep

    @cached_property
    def spec(self) -> SweepSpec:
        return self._store.spec(self.sweep.id)

    def iterations(self) -> Iterator[Iteration]:
        return self._store.iterations(self.sweep.id)

    def iteration(self, number: int) -> Iteration:
        return self._store.iteration(self.sweep.id, number)

    def page(self, cursor: str | None = None, limit: int = MAX_ITERATIONS) -> Page[Iteration]:
        return self._store.page(self.sweep.id, cursor, limit)


class SweepReader:
    def __init__(self, backend: Backend, account_id: str) -> None:
        self._backend, self._store = backend, SweepStore(backend.table, account_id)

    def view(self, sweep_id: str) -> StoredSweep:
        return self._view(self._store.records.get(sweep_id))

    def page(self, cursor: str | None = None) -> Page[Sweep]:
        """Newest first."""
        page = self._store.records.page(cursor, newest_first=True, limit=SWEEPS_A_PAGE)
        return Page(items=[self._view(record).sweep for record in page.items], next_cursor=page.next_cursor)

    def all(self) -> Iterator[StoredSweep]:
        return map(self._view, self._store.records.all())

    def _view(self, record: SweepRecord) -> StoredSweep:
        return StoredSweep(fail_if_abandoned(self._backend, self._store.records, record), self._store)
