"""A judging's one step: judge the pairs that have no verdict yet. It is taken until none is left."""

from collections.abc import Callable
from functools import partial

from promptgauge.analysis.preference import matchups
from promptgauge.engine.preferences import PairSlots
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.evaluating import EvaluatingSteps
from promptgauge.jobs.lease import DONE
from promptgauge.jobs.tasks import in_thread
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.preference import Preference
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.runs.pairwise.reader import JudgingReader
from promptgauge.storage.repositories.preferences import JudgingRecord, PreferenceStore

_COST_CAP_NOTE = "Stopped at the cost cap. Judge again with a higher cap to finish."


def pairs_left(backend: Backend, record: JudgingRecord) -> PairSlots:
    """Those with no verdict, but for this round's errors. Also counts them in `record`."""
    job, judging = record.job, record.judging
    old, new = JudgingReader(backend, job.account_id, job.suite_id).sides(judging.baseline, judging.run_id)
    stored = PreferenceStore(backend.table, job).all()
    settled = {one.positions for one in stored if one.winner or one.round == record.round}
    pairs = [one.positions for one in matchups(old, new)]
    left = [pair for pair in pairs if pair not in settled]
    judging.pairs, judging.done = len(pairs), len(pairs) - len(left)
    return PairSlots(old or new, new, left, judging.rubric)


class JudgingSteps(EvaluatingSteps[JudgingRecord]):
    failure = "Judging failed"
    _done = 0

    def __init__(self, backend: Backend, job: Job) -> None:
        super().__init__(backend, job, JudgingReader(backend, job.account_id, job.suite_id).records)
        self._store = PreferenceStore(backend.table, job)

    async def perform(self, step: StepName, time_left_s: float) -> Next:
        record, self.budget = self.record, None
        if record.cancelling:
            self.stop("cancelled")
            return DONE
        try:
            slots = await in_thread(partial(pairs_left, self.backend, record))
        except (InvalidInput, NotFound) as gone:
            self.stop("failed", gone.detail)
            return DONE
        judging, self._done = record.judging, record.judging.done

        async def keep(_: Case, result: Result) -> None:
            if preference := slots.preference(result):
                preference.round = record.round
                await in_thread(partial(self._put, preference))
                self._done += 1

        spec = RunSpec(variants=[], judge=Model(id=judging.judge_model), max_cost_usd=judging.max_cost_usd)
        wait_s = await self.evaluate(spec, slots, keep, judging=True, time_left_s=time_left_s)
        self.save(self.checkpoint())
        if wait_s is None:
            self.stop("completed")
        elif self.budget and self.budget.exhausted:
            self.stop("cancelled", notes=[] if self.record.cancelling else [_COST_CAP_NOTE])
        else:
            return Next("judge", wait_s)
        return DONE

    def checkpoint(self) -> Callable[[JudgingRecord], object]:
        if self.budget is None:
            return super().checkpoint()
        done, spent_usd, provider_state = self._done, self.budget.spent_usd, self.provider_state.model_copy(deep=True)

        def change(record: JudgingRecord) -> None:
            judging, record.provider_state = record.judging, provider_state
            judging.status, judging.done, judging.spent_usd = "running", done, max(spent_usd, judging.spent_usd)

        return lambda record: None if record.ended else change(record)

    def conclude(self, ending: Callable[[JudgingRecord], None]) -> None:
        self.end(ending)

    def _put(self, preference: Preference) -> None:
        self.confirm_lease()
        self._store.put_all([preference])
