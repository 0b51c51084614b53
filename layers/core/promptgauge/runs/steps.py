"""A run's steps. Step Functions takes them on AWS, and a small loop on a laptop."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from promptgauge.engine.budget import BudgetStopped
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.evaluating import EvaluatingSteps
from promptgauge.jobs.lease import DONE
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import InvalidInput, NotFound, SetupError
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RUN_FAILED, Progress, RunView
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.runs.freeze import freeze, own_cases
from promptgauge.runs.reader import RunReader
from promptgauge.runs.regrade import copied_slots, with_todays_checks
from promptgauge.runs.resume import clear_errors
from promptgauge.runs.view import StoredRun
from promptgauge.runs.window import Window
from promptgauge.storage.backends.table import Item
from promptgauge.storage.repositories.runs import RunRecord, run_records
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstones

if TYPE_CHECKING:
    from promptgauge.model.results.preference import Preference
    from promptgauge.runs.stopping.pairwise import Pairwise

_COST_CAP_NOTE = "Stopped at the cost cap. Resume with a higher cap to finish."


class RunSteps(EvaluatingSteps[RunRecord]):
    """`source` is the run that a regrade takes its outputs from, where that is not one of its suite's."""

    failure = RUN_FAILED
    # The run that an early stop is measured against, where that is not in the store.
    baseline: RunView | None = None
    pairwise: "Pairwise | None" = None
    # Of the step being taken.
    _view: StoredRun | None = None
    _window: Window | None = None

    def __init__(
        self,
        backend: Backend,
        job: Job,
        local: LocalAccess | None = None,
        cache: ReplyCache | None = None,
        source: RunView | None = None,
    ) -> None:
        super().__init__(backend, job, run_records(backend.table, job.account_id, job.suite_id), local, cache)
        self._source = source

    async def take(self, step: StepName, time_left_s: float) -> Next:
        self._view = self._window = self.budget = None
        following = await super().take(step, time_left_s)
        if self._window and self.record.ended and self.record.job.attempt == self.job.attempt:
            # The run was ended over this worker's head, and its summary lacks what has been stored since.
            with suppress(NotFound):
                summary = StoredRun(self.backend, self.record).summarise()
                self.records.update(self.job.id, lambda record: record.run.set_summary(summary))
        return following

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        record = self.record
        view = self._view = StoredRun(self.backend, record)
        if step == "summarise" or record.cancelling:
            return await in_thread(partial(self._summarise, view))
        if not record.prepared or record.retrying:
            return await self._prepare(view)
        if record.window >= view.windows:
            return Next("summarise")
        if step == "prepare":
            return Next("generate")
        window = self._window = await in_thread(partial(Window, view, record.window, self._put_all))
        judging = step == "judge"
        slots = window.unfinished_slots() if judging else window.empty_slots()
        wait_s = await window.storing(
            self.evaluate(view.spec, slots, window.add, judging=judging, time_left_s=time_left_s)
        )
        if wait_s is not None:
            return Next("summarise") if self.budget and self.budget.exhausted else Next(step, wait_s)
        if window.unfinished and not judging:
            return Next("judge")
        if judging and any(window.empty_slots()):
            return Next("generate")
        await in_thread(window.seal)
        try:
            decide = await self._look(view, window.number) if record.stopping else None
        except BudgetStopped:  # a resume takes this look again
            return Next("summarise")
        self.save(partial(_advance, window.number, self.progress(), decide))
        view.record = self.record
        return Next("generate" if self.record.window < view.windows else "summarise")

    def conclude(self, ending: Callable[[RunRecord], None]) -> None:
        """A run that has failed ends even if its scores cannot be read."""
        record = self.records.find(self.job.id)
        if record is None or record.ended:
            return
        try:
            summary = StoredRun(self.backend, record).summarise()
        except BaseException:
            ending(record)
            if record.run.status == "failed":
                self.end(ending)
            raise

        def summarised(record: RunRecord) -> None:
            ending(record)
            record.run.set_summary(summary)

        self.end(summarised)

    def progress(self) -> Progress:
        record, window = self.record, self._window
        return window.progress(record.settled) if window and window.number == record.window else record.run.progress

    def checkpoint(self) -> Callable[[RunRecord], object]:
        if self._window is None or self.budget is None:
            return super().checkpoint()
        number, progress, spent_usd = self._window.number, self.progress(), self.budget.spent_usd
        provider_state = self.provider_state.model_copy(deep=True)

        def change(record: RunRecord) -> None:
            record.provider_state, record.run.spent_usd = provider_state, max(spent_usd, record.run.spent_usd)
            if record.window == number:
                record.run.progress = progress

        return change

    def check_deleted(self) -> None:
        super().check_deleted()
        if self._view:
            self._view.gone |= Tombstones(self.backend.table, self.job.account_id).cases(self.job.suite_id)

    async def _prepare(self, view: StoredRun) -> Next:
        """Freezes the cases if the request could not, copies a regrade's outputs, and clears a resume's errors."""
        draft, suites = view.record, SuiteStore(self.backend.table, self.job.account_id)
        try:
            if not draft.prepared:
                source = self._source
                if draft.run.regrade_of and source is None:
                    source = StoredRun(self.backend, self.records.get(draft.run.regrade_of))
                if not draft.settled.total:
                    await in_thread(partial(self._freeze, view, suites, source))
                if source and not await self._copy_outputs(source, view):
                    return Next("summarise")
        except (InvalidInput, SetupError, NotFound) as refusal:
            self.stop("failed", f"{refusal.title}: {refusal.detail}")
            return DONE
        if draft.retrying:
            await in_thread(partial(clear_errors, self.backend, view))

        def begin(record: RunRecord) -> None:
            record.prepared, record.retrying, record.run.status = True, False, "running"
            record.reached, record.run.judge_model, record.run.notes = (
                draft.reached,
                draft.run.judge_model,
                draft.run.notes,
            )
            record.stopping, record.run.partial = draft.stopping, draft.run.partial
            record.run.progress.total = record.settled.total = draft.settled.total

        self.save(begin)
        if draft.upload:
            suites.delete_upload(self.job.suite_id, *draft.upload)
        return Next("generate")

    def _freeze(self, view: StoredRun, suites: SuiteStore, source: RunView | None) -> None:
        record, suite_id = view.record, self.job.suite_id
        cases = suites.uploaded(suite_id, *record.upload) if record.upload else own_cases(suites, record)
        freeze(
            view, view.spec, with_todays_checks(source, cases) if source else cases, self.backend.provider_env(), None
        )

    async def _copy_outputs(self, source: RunView, view: StoredRun) -> bool:
        manifest = view.frozen.manifest
        each = manifest.window_cases * manifest.results_a_case
        for number, slots in groupby(copied_slots(source, view), lambda slot: slot.position // each):
            window = self._window = Window(view, number, self._put_all)
            copying = self.evaluate(view.spec, slots, window.add, judging=False, time_left_s=math.inf, metered=False)
            if await window.storing(copying) is not None:
                return False
            if not window.unfinished:
                window.seal()
        view.record.reached = manifest.windows
        return True

    async def _look(self, view: StoredRun, window: int) -> Callable[[RunRecord], None] | None:
        from promptgauge.runs.stopping.look import is_due, look

        if not is_due(view, window):
            return None
        preferences = await self._preferences(view, self.pairwise) if self.pairwise else []
        reader = RunReader(self.backend, self.job.account_id)
        return await in_thread(
            partial(look, view, window, lambda run_id: self.baseline or reader.find(run_id), preferences)
        )

    async def _preferences(self, view: StoredRun, pairwise: "Pairwise") -> "list[Preference]":
        spent_usd, before = (
            max(self.record.run.spent_usd, self.budget.spent_usd if self.budget else 0),
            pairwise.spent_usd,
        )
        try:
            with suppress(InvalidInput):  # nothing pairs so far
                if not await pairwise.judge(self.baseline, view, self._cache, spent_usd):
                    raise BudgetStopped
        finally:
            self.save(lambda record: setattr(record.run, "spent_usd", spent_usd + pairwise.spent_usd - before))
        return pairwise.preferences

    def _put_all(self, items: list[Item]) -> None:
        self.confirm_lease()
        if self.local and self.budget and (spent_usd := self.budget.spent_usd) > self.record.run.spent_usd:
            # Ahead of the results, so that a killed process cannot keep them and forget their cost.
            self.save(lambda record: setattr(record.run, "spent_usd", max(spent_usd, record.run.spent_usd)))
        self.backend.table.put_all(items)

    def _summarise(self, view: StoredRun) -> Next:
        record, manifest = view.record, view.frozen.manifest
        cap = manifest.spec.max_cost_usd
        if record.prepared and not record.retrying and record.window >= view.windows:
            self.stop("completed")
        elif record.cancelling:
            self.stop("cancelled")
        elif cap is not None and record.run.spent_usd >= cap:
            self.stop("cancelled", notes=[_COST_CAP_NOTE])
        else:
            return Next("generate")
        return DONE


def _advance(number: int, progress: Progress, decide: Callable[[RunRecord], None] | None, record: RunRecord) -> None:
    if decide:
        decide(record)
    record.window = number + 1
    record.reached = max(record.reached, record.window)
    record.settled = record.run.progress = progress
