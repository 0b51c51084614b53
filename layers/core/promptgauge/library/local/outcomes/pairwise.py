"""Compares by preference in this process. The cache keeps a pair from being paid for twice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from promptgauge.analysis.preference import compare_preferences, matchups
from promptgauge.engine.budget import Budget
from promptgauge.engine.evaluate import evaluate
from promptgauge.engine.preferences import PairSlots, settle_judge
from promptgauge.jobs.quota import Quota, QuotaAllowance
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.interrupts import wait_for
from promptgauge.model.clock import Clock
from promptgauge.model.errors import NotFound
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import EXTENSIONS
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.preference import DEFAULT_PAIRWISE_RUBRIC, Positions, Preference
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Progress, RunView
from promptgauge.model.wording import cost
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.providers.caller import Caller


class PairwiseJudge:
    """Takes over the evaluation's rubric, which then scores no output on its own."""

    def __init__(
        self,
        data: DataFolder,
        evaluation: Evaluation,
        open_cache: Callable[[], ReplyCache],
        on_progress: Callable[[Progress], None] | None,
        *,
        need_keys: bool,
    ) -> None:
        self._data, self._local, self._open_cache = data, evaluation.local, open_cache
        self._rubric, evaluation.spec.rubric = evaluation.spec.rubric or DEFAULT_PAIRWISE_RUBRIC, None
        self._spec = evaluation.spec.model_copy()
        self._judge = settle_judge(self._spec, self._local.env, self._local, need_keys=need_keys)
        self._on_progress, self.spent_usd = on_progress, 0.0
        # A run that may stop early asks at every look, and even with no cache a pair is judged once.
        self._found: dict[Positions, Preference] = {}

    @property
    def preferences(self) -> list[Preference]:
        return list(self._found.values())

    def compare(self, baseline: RunView | None, candidate: RunView, already_spent_usd: float = 0.0) -> Comparison:
        with self._open_cache() as cache:
            finished = wait_for(self.judge(baseline, candidate, cache, already_spent_usd, self._on_progress))
        comparison = compare_preferences(baseline, candidate, self.preferences)
        comparison.notes.append(
            f"Judged by {self._judge.name}{f', for {cost(self.spent_usd)}' * bool(self.spent_usd)}."
        )
        comparison.notes += [] if finished else ["Stopped at the cost cap. Compare again with a higher cap to finish."]
        return comparison

    async def judge(
        self,
        baseline: RunView | None,
        candidate: RunView,
        cache: ReplyCache | None,
        spent_usd: float,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> bool:
        """Adds the pairs that have no preference yet. False if the cost cap left some out."""
        data, spec, local, plan, found = self._data, self._spec, self._local, self._data.plan, self._found
        pairs = [one.positions for one in matchups(baseline, candidate) if one.positions not in found]
        # A results file is read from its start for each batch, so there are only so many.
        slots = PairSlots(baseline or candidate, candidate, pairs, self._rubric, max(200, len(pairs) // 20))
        total = len(found) + len(pairs)
        # A suite's hooks are for its own results, and not for pairs of them.
        unhooked = replace(local, bound={name: one for name, one in local.bound.items() if name != EXTENSIONS})

        async def keep(_: Case, result: Result) -> None:
            if preference := slots.preference(result):
                found[preference.positions] = preference
                if on_progress:
                    on_progress(Progress(total=total, generated=len(found), done=len(found)))

        in_flight = plan.calls_in_flight(spec)
        allowance = QuotaAllowance(Quota(data.backend, data.account.id, plan), in_flight) if data.rpm else None
        budget = Budget(
            Clock(), in_flight=in_flight, spent_usd=spent_usd, max_cost_usd=spec.max_cost_usd, allowance=allowance
        )

        def spend(cost_usd: float) -> None:
            budget.spend(cost_usd)
            self.spent_usd += cost_usd

        async with Caller(
            local.env,
            local,
            clock=budget.clock,
            deadline_s=spec.timeout_s or plan.deadline_s,
            flex_deadline_s=plan.flex_deadline_s(spec),
            retries=plan.retries,
            provider_state=ProviderState(),
            cache=cache,
            permit=budget.permit,
            on_spend=spend,
            read_attachment=partial(self._attachment, candidate),
        ) as caller:
            while True:
                left = (slot for slot in slots if pairs[slot.position] not in found)
                finished = await evaluate(left, spec, caller, budget, keep, local=unhooked)
                if finished or budget.exhausted or allowance is None:
                    return finished
                await budget.clock.sleep(allowance.wait_s())

    def _attachment(self, view: RunView, reference: str) -> bytes | None:
        """A results file holds no images, but the store may still have its run."""
        with suppress(NotFound):
            return self._data.reader.find(view.run.id).attachments.content(reference)
        return None
