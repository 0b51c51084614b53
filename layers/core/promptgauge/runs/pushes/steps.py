"""The job behind a push. The run's record is written last, so nobody sees half of it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from typing import TypeVar

from pydantic import ValidationError

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps
from promptgauge.jobs.tasks import in_parts
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec
from promptgauge.model.results.score import score_of
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.model.shape import Shape
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import Item, Write
from promptgauge.storage.repositories.frozen import Manifest
from promptgauge.storage.repositories.jobs import deactivation
from promptgauge.storage.repositories.layout import run_path
from promptgauge.storage.repositories.pushes import PushParts, PushRecord, push_records
from promptgauge.storage.repositories.runs import run_creation
from promptgauge.storage.repositories.suites import SuiteStore

S = TypeVar("S", bound=Shape)

_WINDOW_RESULTS = 2048
_WRITE_BYTES = 4 << 20
# What a position's ten digits can hold.
_MAX_POSITIONS = 10**10 - 1


class PushSteps(LeasedSteps[PushRecord]):
    """`prepare` is the only step. It works in parts, any of which can be done twice."""

    def __init__(self, backend: Backend, job: Job) -> None:
        super().__init__(backend, job, push_records(backend.table, job.account_id, job.suite_id))

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        return DONE if await in_parts(self._work(), time.monotonic() + time_left_s / 2) is None else Next("prepare")

    def fail(self) -> None:
        """Another attempt removes what was stored. If that fails too, the next push or the suite's purge does."""

        def give_up(record: PushRecord) -> None:
            if record.job.attempt == self.job.attempt and not record.ended and not record.push.error:
                record.push.error = "The deployment stopped before it had stored the run. Push it again."
                record.raise_attempt(self.backend.clock.now())

        with suppress(NotFound):
            record = self.records.update(self.job.id, give_up)
            if record.job.attempt > self.job.attempt and record.push.error:
                self.backend.driver.start(record.job)
            else:
                self.end(_ending)

    def _work(self) -> Iterator[int]:
        record, job = self.record, self.job
        assert record.draft
        view = StoredRun(self.backend, record.draft)
        parts = PushParts(self.backend.table, job.account_id, job.suite_id, record.upload_id)
        writes: list[Write] = []
        try:
            if not record.push.error:
                yield from self._store(view, parts.lines(record.parts))
                _summarise(view)
                counted = SuiteStore(self.backend.table, job.account_id).run_counted(job.suite_id)
                writes = [*run_creation(self.backend.table, view.record), counted]
        except InvalidInput as invalid:
            self.save(partial(_refuse, invalid.detail))
        if not writes:
            yield from self._clear(view)
        self.check_deleted()
        self.save(_ending, deactivation(job), *writes)
        parts.delete(record.parts)

    def _store(self, view: StoredRun, lines: Iterator[bytes]) -> Iterator[int]:
        done, cases = self.record.results_done, self.record.cases
        if not done:
            yield from self._clear(view)
        manifest, indexes = Manifest(spec=_parsed(RunSpec, next(lines, b""), "The spec")), dict[str, int]()
        names = [variant.name for variant in manifest.spec.variants]
        if not names or len(set(names)) < len(names) or cases * manifest.results_a_case > _MAX_POSITIONS:
            raise InvalidInput("The spec needs at least one variant, each with a name of its own.")
        manifest.bounds = view.frozen.put_cases(_cases(islice(lines, cases), indexes))
        if manifest.cases != cases:
            raise InvalidInput(f"The push has {manifest.cases:,} of its {cases:,} cases.")
        manifest.window_cases = max(1, _WINDOW_RESULTS // manifest.results_a_case)
        view.frozen.put_manifest(manifest)
        results = _placed(enumerate(islice(lines, done, None), done + 1), manifest, indexes)
        each = manifest.window_cases * manifest.results_a_case
        for window, within in groupby(results, lambda result: result.position // each):
            done += self._store_window(view, window, within)
            self.save(partial(_note_done, done))
            yield 0

    def _store_window(self, view: StoredRun, window: int, results: Iterable[Result]) -> int:
        scores, items, size = [], list[Item](), 0
        for result in results:
            case = view.frozen.case(result.position // view.frozen.manifest.results_a_case)
            assert case
            scores.append(score_of(result, case))
            if size > _WRITE_BYTES:
                self._put_all(items)
                items, size = [], 0
            items.append(view.store.item(result, case))
            size += len(items[-1].body)
        self._put_all(items)
        view.store.put_scores(window, scores)
        return len(scores)

    def _put_all(self, items: list[Item]) -> None:
        self.confirm_lease()
        self.backend.table.put_all(items)

    def _clear(self, view: StoredRun) -> Iterator[int]:
        stored = self.backend.table.query(run_path(self.job.account_id, self.job.suite_id, view.run.id))
        while keys := [item.key for item in islice(stored, _WINDOW_RESULTS)]:
            self.confirm_lease()
            self.backend.table.delete_all(keys)
            yield 0
        view.frozen.delete()


def _cases(lines: Iterable[bytes], indexes: dict[str, int]) -> Iterator[Case]:
    """Notes each one's index."""
    for index, line in enumerate(lines):
        case = _parsed(Case, line, f"Case {index + 1:,}")
        if indexes.setdefault(case.id, index) != index:
            raise InvalidInput(f"Case {index + 1:,} has the id of an earlier one.")
        yield case


def _placed(lines: Iterable[tuple[int, bytes]], manifest: Manifest, indexes: dict[str, int]) -> Iterator[Result]:
    spec, last = manifest.spec, -1
    numbers = {variant.name: number for number, variant in enumerate(spec.variants)}
    for count, line in lines:
        result = _parsed(Result, line, f"Result {count:,}")
        if result.case_id not in indexes or result.variant not in numbers or not 0 <= result.repeat < spec.repeat:
            raise InvalidInput(f"Result {count:,} is of a case, variant or repeat that the run does not have.")
        result.position = (
            indexes[result.case_id] * len(numbers) + numbers[result.variant]
        ) * spec.repeat + result.repeat
        if result.position <= last:
            raise InvalidInput(f"Result {count:,} is out of order, or is there twice.")
        last = result.position
        yield result


def _summarise(view: StoredRun) -> None:
    """From the results, whatever the sender's summary says."""
    record, manifest, sent = view.record, view.frozen.manifest, view.run.summary
    record.window = record.reached = manifest.windows
    summary = view.summarise()
    if view.run.status == "completed" and summary.total < (sent.total if sent else view.run.progress.generated):
        raise InvalidInput(f"The push has only {summary.total:,} of the run's results.")
    if sent and sent.comparison and (not summary.comparison or sent.comparison.metric != summary.comparison.metric):
        summary.comparison = sent.comparison  # by the metric that its sender chose
    view.run.set_summary(summary)
    record.settled = view.run.progress


def _parsed(shape: type[S], line: bytes, name: str) -> S:
    try:
        return shape.model_validate_json(line, extra="ignore")
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise InvalidInput(f"{name}: {'.'.join(map(str, first['loc']))[:200] or 'line'}: {first['msg']}.") from None


def _note_done(results: int, record: PushRecord) -> None:
    record.results_done = results


def _refuse(why: str, record: PushRecord) -> None:
    record.push.error = why


def _ending(record: PushRecord) -> None:
    record.push.status = "failed" if record.push.error else "completed"
    record.draft, record.ended = None, True
