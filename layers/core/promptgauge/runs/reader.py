"""Finds an account's runs. A read never shows a run as going when nothing is behind it."""

from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned
from promptgauge.model.errors import NotFound
from promptgauge.model.results.run import Run
from promptgauge.model.shape import Page
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.runs import RunRecord, run_records, suite_pointer, suites_of_runs
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstones

RUNS_A_PAGE = 25


class RunReader:
    def __init__(self, backend: Backend, account_id: str) -> None:
        self._backend, self._account_id = backend, account_id

    def view(self, suite_id: str, run_id: str) -> StoredRun:
        return self._views(suite_id, [self._records(suite_id).get(run_id)])[0]

    def find(self, run_id: str) -> StoredRun:
        pointer = self._backend.table.get(suite_pointer(self._account_id, run_id))
        if pointer is None:
            raise NotFound(f"There is no run with the id {run_id}.")
        return self.view(pointer.body.decode(), run_id)

    def page(self, suite_id: str, cursor: str | None = None, limit: int = RUNS_A_PAGE) -> Page[Run]:
        """Newest first."""
        page = self._records(suite_id).page(cursor, newest_first=True, limit=limit)
        return Page(items=[view.run for view in self._views(suite_id, page.items)], next_cursor=page.next_cursor)

    def newest(self, limit: int) -> list[Run]:
        """Of every suite."""
        runs: list[Run] = []
        for run_id, suite_id in suites_of_runs(self._backend.table, self._account_id):
            with suppress(NotFound):  # its suite has been deleted
                runs.append(self.view(suite_id, run_id).run)
            if len(runs) == limit:
                break
        return runs

    def _records(self, suite_id: str) -> Documents[RunRecord]:
        SuiteStore(self._backend.table, self._account_id).require(suite_id)
        return run_records(self._backend.table, self._account_id, suite_id)

    def _views(self, suite_id: str, records: list[RunRecord]) -> list[StoredRun]:
        gone = Tombstones(self._backend.table, self._account_id).cases(suite_id)
        stored = run_records(self._backend.table, self._account_id, suite_id)
        views = [StoredRun(self._backend, fail_if_abandoned(self._backend, stored, record)) for record in records]
        for view in views:
            view.gone = gone
            # Until the purge stores the same.
            if gone and view.run.summary and (indexes := view.frozen.indexes_of(gone)):
                view.run.deleted_cases = view.frozen.erased() + len(indexes)
                view.run.set_summary(view.summarise())
        return views
