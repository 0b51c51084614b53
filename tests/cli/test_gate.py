"""A gate holds only on evidence that could have failed it."""

import json
import os
import random
from pathlib import Path

import pytest

import promptgauge
from tests.support.cases import case, refusal, statuses

GOOD, BROKEN = ("-p", "{{input}}"), ("-p", "wrong {{input}}")


def write_cases(cli, count=40, row=lambda n: {}):
    cli.lines("cases.jsonl", [{"input": f"q{n}", "expected": f"q{n}", **row(n)} for n in range(count)])


@pytest.fixture
def run(cli):
    write_cases(cli)
    cli.suite("file://cases.jsonl", providers=["echo"], defaultTest={"assert": [{"type": "exact"}]})
    return lambda *options: cli("eval", *options)


def test_a_filtered_run_says_so_and_is_no_baseline(cli, run):
    write_cases(cli, row=lambda n: {} if n else {"expected": "other"})
    run(*GOOD)
    narrow = run(*GOOD, "--filter-failing", "latest", "-o", "results.json")

    broken = run(*BROKEN, "--baseline", "latest")

    assert cli.read()["partial"] == {"description": "the cases that had failed", "byOutcome": True}
    assert "A partial run: only the cases that had failed." in narrow.stdout
    assert (broken.exit_code, broken.stdout.partition(" and")[0]) == (100, "Worse: 39 cases regressed")
    assert [line.split()[-2] for line in cli("runs").stdout.splitlines()[1:]] == ["0%", "0%", "97.5%"]
    assert "partial" in cli("runs").stdout.splitlines()[2]


def test_compare_skips_a_partial_baseline(cli, run):
    run(*GOOD)
    run(*GOOD, "-n", 1)
    run(*BROKEN)

    assert cli("compare", "previous", "latest").stdout.startswith("Worse: 40 cases regressed")


def test_a_run_that_failed_against_its_baseline_never_replaces_it(cli, run):
    run(*GOOD, "-o", "baseline.json")
    before = Path("baseline.json").read_bytes()

    codes = [run(*BROKEN, "--baseline", "latest").exit_code for _ in range(2)]
    cli("regrade", "latest")
    codes += [run(*BROKEN, "--baseline", "latest").exit_code]
    codes += [run(*BROKEN, "--baseline", "baseline.json", "-o", "baseline.json").exit_code for _ in range(2)]

    assert codes == [100] * 5
    assert Path("baseline.json").read_bytes() == before


def test_a_regrade_is_a_baseline_only_if_its_outputs_are_the_newest(cli, run):
    run(*BROKEN, "-o", "old.json")
    run(*GOOD, "--baseline", "latest", "-o", "new.json")
    cli("regrade", cli.read("old.json")["id"])
    cli("regrade", "latest")
    assert run(*BROKEN, "--baseline", "latest").exit_code == 100

    cli("regrade", cli.read("new.json")["id"], "--check", "contains:1")

    assert run(*GOOD, "--baseline", "latest").stdout.startswith("Better")


def test_a_partial_run_leaves_the_baselines_file_alone(cli, run):
    run(*GOOD, "-o", "baseline.json")

    assert run(*GOOD, "-n", 2, "--baseline", "baseline.json", "-o", "baseline.json").exit_code == 0

    assert len(cli.read("baseline.json")["results"]) == 40


def test_a_run_that_held_against_its_baseline_becomes_the_next(cli, run):
    run(*BROKEN)
    assert run(*GOOD, "--baseline", "latest", "-o", "results.json").exit_code == 0

    assert cli.read()["heldToBaseline"] is True
    assert run(*BROKEN, "--baseline", "latest").exit_code == 100


def test_cases_chosen_by_their_outcome_give_no_verdict(cli, run):
    def answer(right):
        return "yes" if right else "no"

    write_cases(cli, 200, lambda n: {"expected": "yes", "v1": answer(n >= 35), "v2": answer(n < 18 or n >= 93)})
    run("-p", "{{v1}}", "-o", "v1.json")

    ran = run("-p", "{{v2}}", "--filter-failing", "latest", "--baseline", "latest")
    compared = cli("compare", "v1.json", "latest", "--json")

    assert (ran.exit_code, compared.exit_code, json.loads(compared.stdout)["verdict"]) == (101, 101, "inconclusive")
    assert "18 of 35 now pass. Run the rest to know." in ran.stdout
    assert "Better" not in run("-p", "{{v1}}", "-p", "{{v2}}", "--filter-failing", "v1.json").stdout


@pytest.mark.parametrize(
    ("minimum", "code"), [((), 101), (("--min-pass-rate", 0), 101), (("--min-pass-rate", 0.5), 100)]
)
def test_a_baseline_that_pairs_with_few_cases_holds_nothing(cli, run, minimum, code):
    run(*GOOD)
    write_cases(cli, row=lambda n: {"input": f"edited {n}"} if n else {})

    ran = run(*GOOD, "--baseline", "latest", *minimum)

    assert ran.exit_code == code
    assert ("To make a new baseline" in ran.stdout) == (code == 101)
    assert cli("compare", "previous", "latest").exit_code == 101


def test_a_minimum_holds_new_cases_to_a_standard(cli, run):
    write_cases(cli, 5)
    run(*GOOD)
    write_cases(cli, 40)

    assert run(*GOOD, "--baseline", "latest", "--min-pass-rate", 0.9).exit_code == 0


def test_a_small_suite_in_which_everything_regresses_fails(cli, run):
    write_cases(cli, 5)
    run(*GOOD)

    ran = run(*BROKEN, "--baseline", "latest")

    assert (ran.exit_code, cli("compare", "previous", "latest").exit_code) == (100, 100)
    assert "5 of 5 paired cases regressed, and none improved." in ran.stdout


def test_a_minimum_says_how_few_results_it_rests_on(cli):
    write_cases(cli, row=lambda n: {} if n else {"assert": [{"type": "exact"}]})

    ran = cli("eval", "-t", "cases.jsonl", "-r", "echo", "--min-pass-rate", 0.9)

    assert "meets the minimum of 90%. That rests on the 1 of 40 results that were graded." in ran.stdout


@pytest.mark.parametrize("rubric", [None, "Is it kind?"])
def test_a_run_with_no_checks_exits_0_and_has_not_passed(cli, fake, rubric):
    write_cases(cli, 2)
    fake.script('{"score": 90, "reason": "Kind."}')
    judged = ("--rubric", rubric, "--judge", "acme/judge") if rubric else ()

    ran = cli("eval", "-t", "cases.jsonl", "-r", "echo", *judged)
    outcome = promptgauge.evaluate(cases="cases.jsonl", models="echo", rubric=rubric, judge="acme/judge")

    assert (ran.exit_code, "Gate held" in ran.stdout, bool(outcome)) == (0, False, False)
    assert "Nothing was graded" in ran.stdout
    assert "--check" in ran.stdout


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_of_runs_lets_a_broken_prompt_through(cli, fake, seed):
    """A cost cap interrupts a run at a place that the seed decides, and refusals leave errors in it."""
    draw = random.Random(seed)
    write_cases(cli, 12, lambda n: {} if n else {"expected": "never"})
    cli.suite("file://cases.jsonl", providers=[{"id": "acme/small", "config": {"cost": 0}}], prompts=["{{input}}"])
    common = ("--check", "exact", "--no-cache", "-j", 1)
    broken_runs, history = set(), []

    def play(*command, broken):
        Path("results.json").unlink(missing_ok=True)
        code = cli(*command, "-o", "results.json").exit_code
        history.append((command, code))
        if broken and Path("results.json").exists():
            broken_runs.add(cli.read()["id"])
        assert not (broken and code == 0), history

    def answer(*, refuse=None):
        for n in range(12):
            for prompt in (f"q{n}", f"wrong q{n}"):
                reply = refusal(400, "No.") if n == refuse else {"content": prompt, "cost": 1}
                fake.script(reply, contains=prompt)

    answer()
    play("eval", *common, broken=False)
    for _ in range(14):
        answer(refuse=draw.choice([None, None, draw.randrange(12)]))
        move = draw.choice(["new", "new", "new", "again", "resume", "regrade"])
        earlier = draw.choice(json.loads(cli("runs", "--json").stdout)[:3])["id"]
        if move == "resume":
            play("eval", "--resume", earlier, "--max-cost", draw.choice([9, 99]), broken=earlier in broken_runs)
        elif move == "regrade":
            gate = draw.choice([(), ("--baseline", "latest")])
            play("regrade", earlier, *gate, broken=earlier in broken_runs)
        elif move == "again" and history[-1][0][0] == "eval" and "--resume" not in history[-1][0]:
            play(*history[-1][0], broken=BROKEN[1] in history[-1][0])
        else:
            broken = draw.random() < 0.6
            gate = ("--baseline", "latest") if broken or draw.random() < 0.5 else ()
            narrowed = draw.choice(
                [
                    *[(), (), ("-n", draw.randint(1, 12)), ("--filter-failing", earlier)],
                    *[("--filter-pattern", f"q{draw.randrange(12)}$"), ("--max-cost", draw.randint(1, 8))],
                ]
            )
            play("eval", *common, *(BROKEN if broken else GOOD), *gate, *narrowed, broken=broken)
    play("eval", *common, *BROKEN, "--baseline", "latest", broken=True)


def test_ci_is_green_only_when_tests_ran_and_passed(cli, fake):
    fake.script(refusal(400, "No."))
    ran, document = cli.evaluate([case("apple", "apple"), case("pear", "apple")])
    assert (ran.exit_code, statuses(document)) == (100, ["passed", "failed"])

    assert cli("eval", "--filter-pattern", "apple").exit_code == 0
    assert cli("eval", "--filter-pattern", "plum").exit_code == 1
    assert cli("eval", "--model", "acme/small", "--min-pass-rate", 0).exit_code != 0
    (cli.path / "promptgauge.yaml").write_text("tests: [")
    assert cli("eval", "--min-pass-rate", 0).exit_code == 1


@pytest.mark.parametrize(("wanted", "code"), [("a", 0), ("b", 100)])
def test_the_gate_decides_the_exit_code_when_nobody_reads_the_output(cli, wanted, code):
    cli.suite([case("a", wanted)])
    process = cli.start("eval", "-o", "results.json", preexec_fn=lambda: os.dup2(unread_pipe(), 1))

    assert (process.communicate()[1], process.returncode, len(statuses(cli.read()))) == ("", code, 1)


def unread_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return writing
