"""The search's calls, to the model and to the writer, all under one budget."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptgauge.analysis.pairs import measure
from promptgauge.checks.secrets import without_secrets
from promptgauge.engine.budget import Budget, BudgetStopped
from promptgauge.engine.evaluate import evaluate
from promptgauge.model.inputs.call import Call
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Prompt
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, Slot
from promptgauge.model.results.score import score_of
from promptgauge.providers.caller import Caller


class Graded(NamedTuple):
    """One case under one prompt. `value` is None after an error, and `result` is the worst of its repeats."""

    value: float | None
    result: Result
    cost_usd: float


@dataclass
class SearchCalls:
    """Its methods raise `BudgetStopped` once the search's share is spent."""

    # It has one variant, whose prompt each trial replaces.
    spec: RunSpec
    metric: Metric
    local: LocalAccess
    budget: Budget
    caller: Caller
    writer: Model
    writer_caller: Caller
    on_result: Callable[[], None]

    async def grade(self, prompt: Prompt, cases: Sequence[Case]) -> dict[str, Graded]:
        spec = self.spec.model_copy(update={"variants": [self.spec.variants[0].model_copy(update={"prompt": prompt})]})
        results: defaultdict[str, dict[int, Result]] = defaultdict(dict)

        async def keep(case: Case, result: Result) -> None:
            results[case.id][result.position] = result
            self.on_result()

        def unfinished() -> Iterator[Slot]:
            for slot in (slot for index, case in enumerate(cases) for slot in spec.slots(index, case)):
                result = results[slot.case.id].get(slot.position)
                if result is None or result.status == "pending":
                    yield slot.holding(result)

        while not await evaluate(unfinished(), spec, self.caller, self.budget, keep, local=self.local):
            if self.budget.exhausted:
                raise BudgetStopped
            await self.budget.clock.sleep(1)  # for the next minute's allowance
        graded = {}
        for case in cases:
            measured = measure([score_of(result, case) for result in results[case.id].values()], self.metric)
            cost_usd = sum((one.cost_usd or 0) + (one.judge_cost_usd or 0) for one in results[case.id].values())
            graded[case.id] = Graded(measured.value, results[case.id][measured.lowest], cost_usd)
        return graded

    async def ask_writer(self, request: str, number: int) -> str:
        text = without_secrets(request, self.local)
        # The round's number keeps the cache from answering a request that is repeated with the same prompt.
        call = Call(self.writer, [{"role": "user", "content": text}], text, repeat=number)
        return (await self.writer_caller.complete(call)).text
