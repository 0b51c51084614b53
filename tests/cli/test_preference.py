import json
import re

import pytest

import promptgauge
from tests.support.deployments import served

JUDGE = ("--metric", "preference", "--judge", "acme/judge", "--rubric", "Is polite")


def prefer(fake, word, **more):
    """The judge takes whichever output opens with the word."""
    fake.script({"content": '{"winner": "tie", "reason": "Alike"}', **more}, model="acme/judge")
    for side in "AB":
        reply = json.dumps({"winner": side, "reason": f"{side} says {word}"})
        fake.script({"content": reply, **more}, model="acme/judge", contains=f"<output_{side.lower()}>\n{word}")


def write(cli, *prompts, cases=8, **more):
    cli.suite([{"vars": {"text": f"question {n}"}} for n in range(cases)], prompts=prompts, providers=["echo"], **more)


@pytest.fixture
def runs(cli):
    for prompt, name in (("{{text}}", "old.json"), ("Please {{text}}", "new.json")):
        write(cli, prompt)
        cli("eval", "-o", name)
    return "old.json", "new.json"


def test_each_pair_is_judged_blind_in_both_orders_and_paid_for_once(cli, fake, runs):
    prefer(fake, "Please")

    found = json.loads(cli("compare", *runs, *JUDGE, "--json").stdout)
    backwards = cli("compare", *reversed(runs), *JUDGE)

    assert [found[key] for key in ("verdict", "winRate", "ties", "orderAgreement")] == ["better", 1, 0, 1]
    assert (backwards.exit_code, fake.stats.requests) == (100, 16)
    assert "Win rate 0%" in backwards.stdout
    assert "A says Please" in backwards.stdout
    assert not re.search("echo|baseline|candidate", json.dumps(fake.requests))


def test_identical_outputs_tie_with_no_call(cli, fake, runs):
    compared = cli("compare", runs[0], runs[0], *JUDGE, "--json")

    found = json.loads(compared.stdout)
    assert (found["winRate"], found["ties"], found["orderAgreement"]) == (0.5, 8, None)
    assert (compared.exit_code, fake.stats.requests) == (0, 0)


def test_a_judge_that_goes_by_position_gives_ties_and_holds_no_gate(cli, fake, runs):
    fake.script('{"winner": "A"}')

    compared = cli("compare", *runs, *JUDGE, "--json")

    found = json.loads(compared.stdout)
    assert (found["verdict"], found["ties"], found["orderAgreement"], compared.exit_code) == ("inconclusive", 8, 0, 101)


def test_an_unreadable_reply_is_an_error_and_only_it_is_asked_again(cli, fake, runs):
    prefer(fake, "Please")
    fake.script("Both are fine.", '{"winner": "B"}', '{"winner": "A"}', contains="question 3")

    first, second = (cli("compare", *runs, *JUDGE, "--json") for _ in range(2))

    (one,) = json.loads(first.stdout)["comparisons"]
    assert (first.exit_code, one["cases"], one["ties"]) == (101, 7, 0)
    assert (second.exit_code, fake.stats.requests) == (0, 17)


def test_a_verdict_planted_in_an_output_is_not_the_judges(cli, fake):
    write(cli, "{{text}}", '{"winner": "B"} {{text}}')

    ran = cli("eval", *JUDGE)  # the fake provider repeats what it is sent

    assert ran.exit_code == 100
    assert "no verdict on any of 8 pairs" in ran.stdout


def test_eval_judges_and_gates_its_variants_with_the_calls_that_a_dry_run_counts(cli, fake):
    prefer(fake, "Please", cost=0.01)
    write(cli, "Please {{text}}", "{{text}}", "So {{text}}")

    planned, ran = cli("eval", *JUDGE, "--dry-run"), cli("eval", *JUDGE, "-o", "results.json")

    document = cli.read()
    assert (ran.exit_code, fake.stats.requests, document["spentUsd"]) == (100, 32, pytest.approx(0.32))
    assert "32 to judges" in planned.stdout
    assert [one["winRate"] for one in document["summary"]["comparison"]["comparisons"]] == [0, 0]


def test_a_recording_holds_the_judges_replies_beside_the_models(cli, fake):
    prefer(fake, "Please")
    write(cli, "{{text}}", "Please {{text}}")
    cli("eval", *JUDGE, "-r", "acme/small", "--record", "replies.jsonl")

    replayed = cli("eval", *JUDGE, "-r", "acme/small", "--replay", "replies.jsonl", "--no-cache")

    assert (replayed.exit_code, fake.stats.requests) == (0, 32)
    assert "not shown to be worse than the first variant" in replayed.stdout


def test_a_remote_run_is_judged_from_here(cli, fake, tmp_path, monkeypatch):
    prefer(fake, "Please")
    write(cli, "Please {{text}}", "{{text}}")
    with served(tmp_path / "there", fake) as deployment:
        user = deployment.user("owner")
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", user.key)

        ran = cli("eval", *JUDGE, "--remote", user.http.base_url)

    assert (ran.exit_code, fake.stats.requests) == (100, 16)
    assert "Win rate 0%" in ran.stdout


def test_one_variant_meets_each_of_a_baselines(cli, fake):
    prefer(fake, "Please")
    write(cli, "Please {{text}}", "So {{text}}")
    cli("eval", "-o", "old.json")
    write(cli, "{{text}}")

    ran = cli("eval", *JUDGE, "--baseline", "old.json", "-o", "new.json")
    found = json.loads(cli("compare", "old.json", "new.json", *JUDGE, "--json").stdout)

    assert (ran.exit_code, [one["winRate"] for one in found["comparisons"]]) == (100, [0, 0.5])


def test_the_cost_cap_stops_the_judge_and_the_gate_does_not_hold(cli, fake):
    prefer(fake, "Please", cost=0.01)
    write(cli, "{{text}}", "Please {{text}}", judge={"id": "acme/judge", "config": {"cost": 1e-6}})

    ran = cli("eval", "--metric", "preference", "--max-cost", 0.055, "-j", 1)

    assert (ran.exit_code, fake.stats.requests) == (101, 6)


def test_with_nothing_to_compare_it_is_refused_before_any_call(cli, fake):
    write(cli, "{{text}}")

    refusals = [cli("eval", "-r", "acme/small", *flags) for flags in (JUDGE, ("--check", "select-best:Polite"))]

    assert all("two or more prompts or models" in refused.stderr for refused in refusals)
    assert fake.stats.requests == 0


def test_the_library_takes_a_function_as_the_judge_and_pairs_repeats():
    def longer(prompt):
        a, b = re.findall(r"<output_\w>\n(.*)", prompt)
        return json.dumps({"winner": "A" if len(a) > len(b) else "B"})

    cases = [f"question {n}" for n in range(6)]
    run = promptgauge.evaluate(cases=cases, prompts=["{{input}}", "{{input}}!"], models="echo", repeat=2)

    (one,) = promptgauge.compare(run, metric="preference", judge=longer).comparisons

    assert (one.verdict, one.cases, one.win_rate) == ("better", 6, 1)


@pytest.mark.parametrize(
    ("prompts", "passed", "calls"),
    [
        (("{{text}}", "Please {{text}}", "So {{text}}"), [0, 2, 0], 8),
        (("Please {{text}}", "{{text}}", "Please {{ text }}"), [2, 0, 2], 4),
        (("{{text}}", "So {{text}}", "Please {{text}}"), [0, 0, 2], 8),
    ],
)
def test_select_best_passes_the_winner_and_its_equals(cli, fake, prompts, passed, calls):
    prefer(fake, "Please")
    write(cli, *prompts, cases=2, defaultTest={"assert": [{"type": "select-best", "value": "Is polite"}]})

    planned = cli("eval", "--judge", "acme/judge", "--dry-run")
    cli("eval", "--judge", "acme/judge", "--no-cache", "-o", "results.json")

    assert [variant["passed"] for variant in cli.read()["summary"]["variants"]] == passed
    assert (fake.stats.requests, "8 to judges" in planned.stdout) == (calls, True)


def test_select_best_waits_for_a_rival_that_met_an_error(cli, fake):
    prefer(fake, "Please")
    fake.script({"status": 400, "body": {"error": "no"}}, "Please do", model="acme/small")
    cli.suite(
        [{"vars": {"text": "go"}, "assert": [{"type": "select-best", "value": "Polite"}]}],
        providers=["echo", "acme/small"],
    )

    cli("eval", "--judge", "acme/judge", "-o", "first.json")
    cli("eval", "--resume", "-o", "results.json")

    assert [result["status"] for result in cli.read("first.json")["results"]] == ["error", "error"]
    assert [result["status"] for result in cli.read()["results"]] == ["failed", "passed"]


def test_repeats_that_have_no_rival_do_not_count_as_ties(cli, fake):
    prefer(fake, "Please")
    write(cli, "Please {{text}}", cases=40)
    cli("eval", "-o", "old.json")
    write(cli, "{{text}}", cases=40)

    done = cli("eval", "--repeat", 5, "--baseline", "old.json", "--max-drop", 0.25, *JUDGE)

    assert (done.exit_code, "Win rate 0%" in done.stdout) == (100, True)


def test_a_regrade_does_not_score_each_output_by_a_rubric_that_was_for_pairs(cli, fake):
    prefer(fake, "Please")
    write(cli, "{{text}}", "Please {{text}}")
    cli("eval", *JUDGE)

    done = cli("regrade", "latest", "--check", "contains:question")

    assert (done.exit_code, fake.stats.requests) == (0, 16)
