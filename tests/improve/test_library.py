import asyncio
import math
import os

import pytest

import promptgauge
from promptgauge.improve.reader import SweepReader
from promptgauge.improve.starter import SweepStarter
from promptgauge.improve.steps import SweepSteps
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.sweep import SweepSpec
from tests.support.sweeps import JUDGE, WRITER, passes_second_time, prompts, verdict


def test_a_sweep_returns_its_scores_and_writes_no_file_unasked(work, fake):
    (work / "task.md").write_text("Write.")
    passes_second_time(fake)

    outcome = promptgauge.sweep("task.md", provider=WRITER, eval_provider=JUDGE, criteria=["tone"])

    assert [(one.iteration, one.overall_score, one.passed) for one in outcome.eval_scores] == [
        (1, 0.4, False),
        (2, 0.9, True),
    ]
    assert (bool(outcome), outcome.best.output) == (True, "Second draft")
    assert "Mention the API keys." in prompts(fake)[1]
    assert [path.name for path in work.iterdir()] == ["task.md"]


def test_functions_can_write_and_judge_inside_a_running_event_loop():
    async def notebook():
        return promptgauge.sweep(
            text="Write.",
            provider=lambda prompt: "Draft",
            eval_provider=lambda prompt: verdict(tone=1, wit=0),
            criteria=[{"name": "tone", "weight": 3}, "wit"],
            iterations=2,
        )

    outcome = asyncio.run(notebook())

    assert (bool(outcome), outcome.sweep.trend, outcome.best.iteration) == (False, [0.75, 0.75], 1)
    assert outcome.sweep.self_evaluated is False


@pytest.fixture
def stored():
    """A sweep of two iterations that nothing is driving."""
    workspace = DataFolder(dict(os.environ))
    starter = SweepStarter(workspace.backend, workspace.account)
    spec = SweepSpec(title="Notes", prompt="Write.", model=Model(id=WRITER), iterations=2)
    record = starter.draft(spec)
    starter.store.create(record, spec)
    return SweepSteps(workspace.backend, record.job)


def test_steps_taken_twice_or_out_of_turn_make_no_extra_call(stored, fake):
    for step in ("summarise", "prepare", "prepare", "judge", *["generate"] * 4, "summarise", "summarise"):
        asyncio.run(stored.take(step, math.inf))

    sweep = SweepReader(stored.backend, "local").view(stored.job.id).sweep
    assert (sweep.status, len(sweep.trend), len(fake.requests)) == ("completed", 2, 2)


def test_a_call_that_outlasts_its_step_is_an_error(stored, fake):
    fake.script({"content": "Late", "delay_ms": 60_000})
    asyncio.run(stored.take("prepare", math.inf))

    asyncio.run(stored.take("generate", 2))

    assert "did not finish" in SweepReader(stored.backend, "local").view(stored.job.id).iteration(1).error


def test_a_sweep_with_nothing_behind_it_reads_as_failed(stored):
    asyncio.run(stored.take("prepare", math.inf))

    sweep = SweepReader(stored.backend, "local").page().items[0]

    assert (sweep.status, sweep.error) == ("failed", "Sweep failed")
