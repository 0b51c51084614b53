import shutil
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.sweeps import JUDGE, WRITER, passes_second_time, prompts, verdict
from tests.support.waiting import until

SWEEP = ("sweep", "task.md", "--provider", WRITER, "--out", "out")
JUDGED = (*SWEEP, "--eval-provider", JUDGE, "--eval-criteria", "tone")
TASK = "Write {{notes}} {% raw %}.\n"


@pytest.fixture(autouse=True)
def task(cli):
    Path("task.md").write_text(TASK)


def files():
    return sorted(path.name for path in Path("out").iterdir())


def scores(cli):
    return [(one["overallScore"], one["passed"]) for one in cli.read("out/eval-scores.json")["scores"]]


def test_feedback_reaches_the_next_prompt_and_the_first_pass_ends_the_sweep(cli, fake):
    passes_second_time(fake)

    ran = cli(*JUDGED)

    assert ran.exit_code == 0
    first, second = prompts(fake)
    assert first == TASK
    assert all(part in second for part in (TASK, "First draft", "- tone: 0.4", "Mention the API keys."))
    assert files() == ["eval-scores.json", "iteration-1.md", "iteration-2.md", "trend.svg"]
    assert Path("out/iteration-2.md").read_text() == "Second draft"
    document = cli.read("out/eval-scores.json")
    assert (document["passThreshold"], document["status"], document["bestIteration"]) == (0.8, "completed", 2)
    assert document["scores"][0]["criteria"] == [{"name": "tone", "score": 0.4}]
    assert scores(cli) == [(0.4, False), (0.9, True)]
    assert ElementTree.parse("out/trend.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    for said in (
        "40% (below average), failed",
        "Passed at iteration 2 with 90% (excellent)",
        "+50.0",
        "Same vendor",
    ):
        assert said in ran.stdout


def test_with_no_pass_the_best_is_reported_and_only_the_last_attempt_is_passed_on(cli, fake):
    fake.script("Draft A", "Draft B", "Draft C", model=WRITER)
    fake.script(verdict("Note A", tone=0.2), verdict("Note B", tone=0.7), verdict(tone=0.5), model=JUDGE)

    ran = cli(*JUDGED)

    assert ran.exit_code == 100
    assert "The best is iteration 2, with 70% (good)" in ran.stdout
    assert [text in prompts(fake)[2] for text in ("Draft A", "Note A", "Draft B", "Note B")] == [0, 0, 1, 1]


def test_eval_alone_has_the_provider_score_itself_on_three_criteria_at_0_8(cli, fake):
    fake.script("Draft", verdict(correctness=0.7, completeness=0.8, thoroughness=0.9))

    ran = cli(*SWEEP, "--eval")

    assert (ran.exit_code, scores(cli)) == (0, [(0.8, True)])
    assert "scored its own output" in ran.stdout


def test_without_evaluation_every_iteration_is_a_fresh_call_with_the_same_prompt(cli, fake):
    assert [cli(*SWEEP, "-n", 2).exit_code for _ in range(2)] == [0, 0]
    assert prompts(fake) == [TASK] * 4
    assert scores(cli) == []


def test_flags_override_the_front_matter(cli, fake):
    front = "sweep:\n  defaultIterations: 4\n  eval:\n    criteria: [wit]\n    passThreshold: 0.1"
    Path("task.md").write_text(f"---\n{front}\n---\nWrite.")
    fake.script(verdict(tone=0.5), model=JUDGE)

    assert cli(*JUDGED, "-n", 2, "--eval-threshold", 0.6).exit_code == 100
    assert scores(cli) == [(0.5, False)] * 2
    assert (cli(*SWEEP, "--no-eval").exit_code, len(prompts(fake)), len(prompts(fake, JUDGE))) == (0, 6, 2)


def test_the_example_weighs_its_criteria(cli, fake):
    shutil.copy(Path(__file__).parents[2] / "examples/release-notes/release-notes.md", "task.md")
    fake.script("Notes", verdict(correctness=1, completeness=1, tone=0.5))

    assert (cli(*SWEEP).exit_code, scores(cli)) == (0, [(0.9, True)])
    assert "Plain words for customers" in prompts(fake)[1]


@pytest.mark.parametrize("reply", [verdict(wit=1), verdict(tone=85), "Looks fine."])
def test_an_unusable_verdict_is_an_error_and_never_a_score(cli, fake, reply):
    fake.script(reply, model=JUDGE)

    ran = cli(*JUDGED, "-n", 2, "--eval-threshold", 0)

    assert (ran.exit_code, scores(cli)) == (101, [(None, None)] * 2)
    assert "Judge returned an invalid scoring payload." in ran.stdout
    assert prompts(fake) == [TASK] * 2


def test_after_an_error_the_next_iteration_gets_the_last_scored_one(cli, fake):
    fake.script("Draft A", {"status": 400, "body": {"error": "too long"}}, "Draft C", model=WRITER)
    fake.script(verdict("Note A", tone=0.2), verdict(tone=1), model=JUDGE)

    assert (cli(*JUDGED).exit_code, scores(cli)) == (0, [(0.2, False), (None, None), (1, True)])
    assert prompts(fake)[2] == prompts(fake)[1] != TASK
    assert "iteration-2.md" not in files()


def test_a_rejected_key_ends_the_sweep_at_once(cli, fake):
    fake.script({"status": 401, "body": {"error": "no"}})

    ran = cli(*JUDGED)

    assert (ran.exit_code, len(fake.requests)) == (1, 1)
    assert "rejected the key" in ran.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--eval-threshold", 80), "For 80%, give 0.8"),
        (("--eval-threshold", "nan"), "from 0 to 1"),
        (("-n", 0), "from 1 to 100"),
        (("--eval-criteria", "a,A"), "listed twice"),
        (("--eval-provider", "exec:no-such-agent"), "not installed"),
        (("--no-eval", "--eval-criteria", "a"), "turned off"),
        (("--out", "task.md"), "not a folder"),
        (("--timeout", 0), "above 0"),
    ],
)
def test_a_bad_flag_is_refused_before_any_call(cli, fake, flags, cause):
    ran = cli(*SWEEP, *flags)

    assert (ran.exit_code, fake.requests, Path("out").exists()) == (1, [], False)
    assert cause in ran.stderr


def test_bad_front_matter_is_refused_before_any_call(cli, fake):
    Path("task.md").write_text("---\nsweep:\n  eval:\n    passThreshold: 1.5\n---\nWrite.")

    ran = cli(*SWEEP)

    assert (ran.exit_code, fake.requests) == (1, [])
    assert "task.md:4: passThreshold must be from 0 to 1" in ran.stderr


def test_a_second_sweep_removes_the_first_ones_files_and_no_others(cli):
    cli(*SWEEP, "-n", 3)
    Path("out/notes.md").write_text("Mine")

    cli(*SWEEP, "-n", 1)

    assert files() == ["eval-scores.json", "iteration-1.md", "notes.md"]


def test_an_output_that_was_edited_is_never_replaced(cli, fake):
    cli(*SWEEP, "-n", 1)
    Path("out/iteration-1.md").write_text("Polished")

    ran = cli(*SWEEP)

    assert (ran.exit_code, len(fake.requests), Path("out/iteration-1.md").read_text()) == (1, 1, "Polished")


def test_by_default_each_sweep_has_its_own_folder(cli):
    for _ in range(2):
        cli("sweep", "task.md", "--provider", "echo", "-n", 1)

    assert [path.read_text() for path in Path("sweeps").glob("task-*/iteration-1.md")] == [TASK] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupted_sweep_keeps_its_scores_and_its_unjudged_output(cli, fake):
    fake.script("Draft A", "Draft B", model=WRITER)
    fake.script(verdict(tone=0.4), {"content": "", "delay_ms": 60_000}, model=JUDGE)
    process = cli.start(*JUDGED)
    until(lambda: len(fake.requests) == 4)
    assert (scores(cli), Path("out/iteration-2.md").read_text()) == ([(0.4, False)], "Draft B")

    process.send_signal(signal.SIGINT)

    assert process.wait() == 130
    assert (scores(cli), cli.read("out/eval-scores.json")["status"]) == ([(0.4, False)], "cancelled")


def test_orchestrate_generates_once_and_scores_once(cli, fake):
    fake.script("Draft", verdict(tone=0.4, wit=0.6))

    ran = cli("orchestrate", "--mode", "eval", "--prompt", *SWEEP[1:], "--criteria", "tone,wit")

    assert (ran.exit_code, len(fake.requests), scores(cli)) == (100, 2, [(0.5, False)])
