"""The engine on its own: no store, lease or data folder."""

import asyncio

from promptgauge.engine.budget import Budget
from promptgauge.engine.evaluate import evaluate
from promptgauge.model.clock import Clock
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.variant import Model, Prompt, variants_of
from promptgauge.model.results.run import RunSpec
from promptgauge.providers.caller import Caller
from tests.support.cases import verdict

SPEC = RunSpec(
    variants=variants_of([Prompt(template="{{input}}")], [Model(id="acme/small")]), judge=Model(id="acme/judge")
)
CHECKS = [CheckSpec(type="contains", value="q"), CheckSpec(type="llm-rubric", value="Fine")]


def slots(count):
    cases = (Case(id=f"c{n}", name=f"c{n}", variables={"input": f"q{n}"}, checks=CHECKS) for n in range(count))
    return [slot for index, case in enumerate(cases) for slot in SPEC.slots(index, case)]


def evaluated(fake, batches, **limits):
    """Whether each batch was finished, and every status that was reported, in order."""
    seen = []

    async def note(case, result):
        seen.append(result.status)

    async def run():
        budget = Budget(Clock(), **limits)
        metering = {"clock": budget.clock, "permit": budget.permit, "on_spend": budget.spend}
        async with Caller(
            fake.env, None, deadline_s=30, retries=0, provider_state=ProviderState(), **metering
        ) as caller:
            return [await evaluate(batch, SPEC, caller, budget, note) for batch in batches]

    return asyncio.run(run()), seen


def test_an_output_is_reported_before_it_is_judged_and_again_after(fake, home):
    fake.script(verdict(True, 1), model="acme/judge")

    assert evaluated(fake, [slots(2)]) == ([True], ["pending", "passed"] * 2)
    assert not home.exists()


def test_several_evaluations_share_one_cost_cap(fake):
    fake.script({"content": "q", "cost": 1})
    fake.script({"content": verdict(True, 1), "cost": 1}, model="acme/judge")

    finished, seen = evaluated(fake, [slots(1), slots(1), slots(1)], max_cost_usd=3)

    assert (finished, seen, fake.stats.requests) == (
        [True, False, False],
        ["pending", "passed", "pending", "pending"],
        3,
    )
