"""The stretch of a run that one Generate and one Judge work through. Its results are stored behind the calls."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from pydantic_core import to_json

from promptgauge.checks.catalogue import contest_checks
from promptgauge.checks.scoring import is_unfinished
from promptgauge.jobs.tasks import beside, in_thread
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Contest, Progress, Slot
from promptgauge.model.results.score import score_of
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import Item

T = TypeVar("T")

_FLUSH_EVERY_S = 0.05
# Past this, the calls wait for the store: it bounds memory, and what a crash can lose.
_BACKLOG_RESULTS = 500
_BACKLOG_CHARS = 4 << 20


class Window:
    """Built from what is stored, so that a step taken twice neither repeats nor recounts anything."""

    def __init__(self, view: StoredRun, number: int, put_all: Callable[[list[Item]], None]) -> None:
        self._view, self.number, self._put_all = view, number, put_all
        finished = view.store.scores(number)
        self._sealed = finished is not None
        self._scores: dict[int, Score] = {score.position: score for score in finished or ()}
        self.unfinished: set[int] = set()
        # Conversations that stopped between two turns. Their slots count as empty.
        self._paused: set[int] = set()
        self._backlog: dict[int, tuple[Case, Result]] = {}
        self._backlog_chars = 0
        self._unstored: dict[int, Item] = {}
        self._flushing = asyncio.Lock()
        for case, result in () if self._sealed else view.between(view.positions(number)):
            self._note(case, result)

    def empty_slots(self) -> Iterator[Slot]:
        # A regrade has only the outputs that it was given.
        for index in () if self._sealed or self._view.run.regrade_of else self._view.indexes(self.number):
            if case := self._view.case(index):
                slots = self._slots(index, case)
                if case.is_conversation:
                    slots = self._with_conversations(list(slots))
                yield from (slot for slot in slots if slot.position not in self._scores)

    def unfinished_slots(self) -> Iterator[Slot]:
        variants = {variant.name: variant for variant in self._view.spec.variants}
        span = range(min(self.unfinished, default=0), max(self.unfinished, default=-1) + 1)
        contests: dict[int, Contest] = {}
        last_case = None
        for case, result in self._view.between(span):
            if result.position in self.unfinished:
                if case.id != last_case:
                    last_case, contests = case.id, self._contests(case, result) if contest_checks(case) else {}
                variant, contest = variants[result.variant], contests.get(result.repeat)
                yield Slot(result.position, case, variant, result.repeat, result, contest=contest)

    async def add(self, case: Case, result: Result) -> None:
        """A result that changes before the next flush is stored only once."""
        if result.position not in self._backlog:
            self._backlog_chars += len(result.output or "")
            for message in result.prompt or ():
                self._backlog_chars += len(str(message.get("content")))
            if result.transcript or result.spans:
                self._backlog_chars += len(to_json([result.transcript, result.spans]))
        self._backlog[result.position] = case, result
        if len(self._backlog) > _BACKLOG_RESULTS or self._backlog_chars >= _BACKLOG_CHARS:
            await self._flush()

    async def storing(self, work: Awaitable[T]) -> T:
        """Awaits the work that adds results, and stores all of them however it ends."""

        async def keep_flushing() -> None:
            while True:
                await asyncio.sleep(_FLUSH_EVERY_S)
                await self._flush()

        try:
            return await beside(keep_flushing(), work)
        finally:
            await asyncio.shield(self._flush())

    def seal(self) -> None:
        if not self._sealed:
            self._view.store.put_scores(self.number, [self._scores[position] for position in sorted(self._scores)])

    def progress(self, settled: Progress) -> Progress:
        statuses = Counter([score.status for score in self._scores.values()])
        return Progress(
            total=settled.total,
            generated=settled.generated + len(self._scores),
            done=settled.done + len(self._scores) - len(self.unfinished),
            passed=settled.passed + statuses["passed"],
            failed=settled.failed + statuses["failed"],
            errors=settled.errors + statuses["error"],
        )

    async def _flush(self) -> None:
        async with self._flushing:
            for position, (case, result) in self._backlog.items():
                self._note(case, result)
                self._unstored[position] = self._view.store.item(result, case)
            self._backlog, self._backlog_chars = {}, 0
            if self._unstored:
                await in_thread(partial(self._put_all, [*self._unstored.values()]))
                self._unstored = {}  # not before: a cancelled flush never learns whether they were stored

    def _slots(self, index: int, case: Case) -> Iterator[Slot]:
        slots = self._view.spec.slots(index, case)
        if (stopping := self._view.record.stopping) and stopping.dropped:
            return (slot for slot in slots if stopping.runs(slot.variant.name, index))
        return slots

    def _contests(self, case: Case, one: Result) -> dict[int, Contest]:
        """By repeat."""
        slots = list(self._slots(one.position // self._view.frozen.manifest.results_a_case, case))
        variants = {slot.variant.name: slot.variant for slot in slots}
        contests = {repeat: Contest([*variants], [], {}, variants) for repeat in range(self._view.spec.repeat)}
        for _, result in self._view.at(slot.position for slot in slots):
            contests[result.repeat].results.append(result)
        return contests

    def _with_conversations(self, slots: list[Slot]) -> Iterator[Slot]:
        positions = [slot.position for slot in slots]
        if all(position in self._scores for position in positions):
            return
        begun = [position for position in positions if position in self._scores or position in self._paused]
        stored = [result for _, result in self._view.at(begun)]
        yield from (slot._replace(conversations=stored) for slot in slots)

    def _note(self, case: Case, result: Result) -> None:
        if result.is_paused:
            self._paused.add(result.position)
            return
        self._scores[result.position] = score_of(result, case)
        if is_unfinished(result, self._view.spec.rubric):
            self.unfinished.add(result.position)
        else:
            self.unfinished.discard(result.position)
