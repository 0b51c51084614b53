"""A run's steps. Step Functions takes them on AWS, and a small loop on a laptop."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import DONE, LeasedSteps, Superseded
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import InvalidInput, NotFound, SetupError
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RUN_FAILED, Progress, RunStatus
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.runs.conclusion import notes_of, summarised
from promptgauge.runs.prepare import clear_errors, freeze
from promptgauge.runs.regrade import copy_outputs, with_todays_checks
from promptgauge.runs.shift import Shift
from promptgauge.runs.view import StoredRun
from promptgauge.runs.window import Window
from promptgauge.runs.writer import Writer
from promptgauge.storage.backends.table import Item
from promptgauge.storage.repositories.runs import RunRecord, run_records
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstones

_COST_CAP_NOTE = "Stopped at the cost cap. Resume with a higher cap to finish."


class RunSteps(LeasedSteps[RunRecord]):
    def __init__(
        self, backend: Backend, job: Job, local: LocalAccess | None = None, cache: ReplyCache | None = None
    ) -> None:
        super().__init__(backend, job, run_records(backend.table, job.account_id, job.suite_id))
        self._local, self._cache = local, cache
        self._view: StoredRun | None = None
        self._shift: Shift | None = None

    async def take(self, step: StepName, time_left_s: float) -> Next:
        self._view = self._shift = None
        following = await super().take(step, time_left_s)
        if self._shift and self.record.ended and self.record.job.attempt == self.job.attempt:
            # The run was ended over this worker's head, and its summary lacks what has been stored since.
            with suppress(NotFound):
                self.records.update(self.job.id, summarised(StoredRun(self.backend, self.record)))
        return following

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        view = self._view = StoredRun(self.backend, self.record)
        if step == "summarise" or self.record.cancelling:
            return await in_thread(self._summarise)
        if step == "prepare" or not self.record.prepared or self.record.retrying:
            return await in_thread(lambda: self._prepare(view))
        if self.record.window >= view.frozen.manifest.windows:
            return Next("summarise")
        return await self._work(view, step, time_left_s)

    def fail(self) -> None:
        self.stop("failed", RUN_FAILED)

    def stop(self, status: RunStatus, error: str | None = None, notes: Iterable[str] = ()) -> None:
        """Ends the run with what it has. It ends even if its scores cannot be read."""
        record = self.records.find(self.job.id)
        if record is None or record.ended:
            return
        changes: list[Callable[[RunRecord], None]] = []

        def conclude(record: RunRecord) -> None:
            run = record.run
            run.status, run.error, run.finished_at = status, error, self.backend.clock.stamp()
            run.halted = list(record.provider_state.halted.values())
            run.notes += [*notes_of(record.provider_state), *notes]
            for change in changes:
                change(record)

        try:
            changes.append(summarised(StoredRun(self.backend, record)))
        finally:
            if changes or status == "failed":
                self.end(conclude)

    def progress(self) -> Progress:
        record, shift = self.record, self._shift
        if shift and shift.window.number == record.window:
            return shift.window.progress(record.settled)
        return record.run.progress

    def checkpoint(self) -> Callable[[RunRecord], object]:
        if self._shift is None:
            return super().checkpoint()
        window, calls = self._shift.window.number, self._shift.calls
        progress, provider_state, spent_usd = (
            self.progress(),
            calls.provider_state.model_copy(deep=True),
            calls.spent_usd,
        )

        def change(record: RunRecord) -> None:
            record.provider_state, record.run.spent_usd = provider_state, max(spent_usd, record.run.spent_usd)
            if record.window == window:
                record.run.progress = progress

        return change

    def check_deleted(self) -> None:
        tombstones = Tombstones(self.backend.table, self.job.account_id)
        if tombstones.cover(self.job.suite_id):
            raise Superseded
        if self._view:
            self._view.gone |= tombstones.cases(self.job.suite_id)

    def on_heartbeat(self) -> None:
        if self._shift and self.record.cancelling:
            self._shift.pump.cancel()

    def _prepare(self, view: StoredRun) -> Next:
        draft = view.record
        try:
            if not draft.prepared:
                self._fill(view)
        except (InvalidInput, SetupError, NotFound) as refusal:
            self.stop("failed", f"{refusal.title}: {refusal.detail}")
            return DONE
        if draft.retrying:
            clear_errors(self.backend, view)

        def begin(record: RunRecord) -> None:
            record.prepared, record.retrying, record.run.status = True, False, "running"
            record.reached, record.run.judge_model = draft.reached, draft.run.judge_model
            record.run.notes = draft.run.notes
            record.run.progress.total = record.settled.total = draft.settled.total

        self.save(begin)
        if draft.upload:
            SuiteStore(self.backend.table, self.job.account_id).delete_upload(self.job.suite_id, *draft.upload)
        return Next("generate")

    def _fill(self, view: StoredRun) -> None:
        record, suite_id = view.record, self.job.suite_id
        source = StoredRun(self.backend, self.records.get(record.run.regrade_of)) if record.run.regrade_of else None
        if not record.settled.total:
            suites = SuiteStore(self.backend.table, self.job.account_id)
            cases = suites.cases(suite_id).all(up_to=record.last_case_id)
            if record.upload:
                cases = suites.uploaded(suite_id, *record.upload)
            freeze(self.backend, record, view.spec, with_todays_checks(source, cases) if source else cases, None)
        if source:
            copy_outputs(self.backend, source, StoredRun(self.backend, record), None)

    async def _work(self, view: StoredRun, step: StepName, time_left_s: float) -> Next:
        window = await in_thread(lambda: Window(view, self.record.window))
        shift = Shift(
            self.backend, view, window, Writer(self._put_all), time_left_s, self._local, self._cache, self.is_cancelled
        )
        self._shift = shift
        async with shift.calls as calls:
            if not await (shift.generate() if step == "generate" else shift.judge()):
                if calls.capped or calls.cancelled or self.record.cancelling:
                    return Next("summarise")
                return Next(step, calls.wait_s() if shift.pump.out_of_allowance else 0)
        if step == "generate":
            return Next("judge") if window.unfinished else await self._advance(view, window)
        return Next("generate") if any(window.empty_slots()) else await self._advance(view, window)

    def _put_all(self, items: list[Item]) -> None:
        self.confirm_lease()
        if self._local and self._shift and (spent_usd := self._shift.calls.spent_usd) > self.record.run.spent_usd:
            # Ahead of the results, so that a killed process cannot keep them and forget their cost.
            self.save(lambda record: setattr(record.run, "spent_usd", max(spent_usd, record.run.spent_usd)))
        self.backend.table.put_all(items)

    async def _advance(self, view: StoredRun, window: Window) -> Next:
        await in_thread(window.seal)
        progress = self.progress()

        def advance(record: RunRecord) -> None:
            record.window = window.number + 1
            record.reached = max(record.reached, record.window)
            record.settled = record.run.progress = progress

        self.save(advance)
        return Next("generate" if self.record.window < view.frozen.manifest.windows else "summarise")

    def _summarise(self) -> Next:
        record = self.record
        manifest = StoredRun(self.backend, record).frozen.manifest
        cap = manifest.spec.max_cost_usd
        if record.prepared and not record.retrying and record.window >= manifest.windows:
            self.stop("completed")
        elif record.cancelling:
            self.stop("cancelled")
        elif cap is not None and record.run.spent_usd >= cap:
            self.stop("cancelled", notes=[_COST_CAP_NOTE])
        else:
            return Next("generate")
        return DONE
