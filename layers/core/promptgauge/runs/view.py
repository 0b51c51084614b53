"""Reads a stored run, leaving out the cases that have been deleted."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from promptgauge.analysis.metrics import BOUNDED
from promptgauge.analysis.stopped import look_of
from promptgauge.analysis.summary import summarise
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Run, RunSpec
from promptgauge.model.results.score import score_of
from promptgauge.model.results.summary import Summary
from promptgauge.model.shape import Page
from promptgauge.storage.repositories.attachments import AttachmentStore
from promptgauge.storage.repositories.frozen import Frozen
from promptgauge.storage.repositories.runs import ResultStore, RunRecord
from promptgauge.storage.repositories.tombstones import Tombstones

RESULTS_A_PAGE = 1000


class StoredRun:
    """A `RunView`."""

    def __init__(self, backend: Backend, record: RunRecord) -> None:
        self._backend = backend
        self.record = record
        self.frozen = Frozen(backend.blobs, record.job)
        self.store = ResultStore(backend.table, backend.blobs, record.job)
        self.attachments = AttachmentStore(backend.blobs, record.job.account_id, record.job.suite_id)

    @property
    def run(self) -> Run:
        return self.record.run

    @property
    def spec(self) -> RunSpec:
        return self.frozen.manifest.spec

    @property
    def windows(self) -> int:
        """How many it is to run."""
        stopping = self.record.stopping
        return (stopping.windows if stopping else None) or self.frozen.manifest.windows

    @cached_property
    def gone(self) -> set[str]:
        return Tombstones(self._backend.table, self.record.job.account_id).cases(self.record.job.suite_id)

    def cases(self) -> Iterator[Case]:
        return (case for case in self.frozen.cases() if case.id not in self.gone)

    def results(self) -> Iterator[Result]:
        return (result for result in self.store.between() if result.case_id not in self.gone)

    def thumbnail(self, reference: str) -> bytes | None:
        return self.attachments.thumbnail(reference)

    def case_lines(self) -> Iterator[bytes]:
        if not self.gone:
            return self.frozen.lines()
        return (case.model_dump_json(exclude_defaults=True).encode() for case in self.cases())

    def result_lines(self) -> Iterator[bytes]:
        if not self.gone:
            return self.store.lines()
        return (result.model_dump_json().encode() for result in self.results())

    def page(self, cursor: str | None, limit: int = RESULTS_A_PAGE) -> Page[Result]:
        page = self.store.page(cursor, limit)
        page.items = [result for result in page.items if result.case_id not in self.gone]
        return page

    def scores(self) -> Iterator[Score]:
        for window in range(min(self.record.reached + 1, self.frozen.manifest.windows)):
            scores = self.store.scores(window)
            if scores is None:
                yield from (score_of(result, case) for case, result in self.between(self.positions(window)))
            else:
                yield from (score for score in scores if score.case_id not in self.gone)

    def summarise(self) -> Summary:
        settled_by = self.run.stop_rule.metric if self.run.stop_rule else None
        summary = summarise(
            self.scores(),
            self.spec.variants,
            self.run.partial,
            look_of(self.run),
            settled_by if settled_by in BOUNDED else "pass",
        )
        if self.run.pick:  # its variants ran different numbers of cases, and the first is no baseline
            summary.comparison = None
        return summary

    def at(self, positions: Iterable[int]) -> Iterator[tuple[Case, Result]]:
        """Neighbours are fetched together."""
        span = range(0)
        for position in positions:
            if position != span.stop:
                yield from self.between(span)
                span = range(position, position)
            span = range(span.start, position + 1)
        yield from self.between(span)

    def one(self, position: int) -> tuple[Case, Result]:
        for found in self.between(range(position, position + 1)):
            return found
        raise NotFound(f"This run has no result at position {position}.")

    def between(self, positions: range) -> Iterator[tuple[Case, Result]]:
        for result in self.store.between(positions.start, positions.stop) if positions else ():
            if case := self.case(result.position // self.frozen.manifest.results_a_case):
                yield case, result

    def case(self, index: int) -> Case | None:
        case = self.frozen.case(index)
        return None if case is None or case.id in self.gone else case

    def indexes(self, window: int) -> range:
        return self.frozen.manifest.indexes(window)

    def positions(self, window: int) -> range:
        indexes, each = self.indexes(window), self.frozen.manifest.results_a_case
        return range(indexes.start * each, indexes.stop * each)
