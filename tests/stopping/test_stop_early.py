import json
import signal
from pathlib import Path

import pytest

import promptgauge
from tests.support.deployments import served
from tests.support.waiting import until

CASES = 200


def suite(cli, rates, *, cases=CASES, **more):
    """A prompt for each rate. The fake provider echoes, so each case holds every prompt's answer. Sorted by outcome."""
    answers = [{f"v{v}": "yes" if n < rate * cases else "no" for v, rate in enumerate(rates)} for n in range(cases)]
    tests = [{"description": f"c{n}", "vars": {"n": n, **each}} for n, each in enumerate(answers)]
    prompts = [{"label": f"p{v}", "raw": f"<{{{{n}}}}> {{{{v{v}}}}}"} for v in range(len(rates))]
    cli.suite(tests, prompts=prompts, defaultTest={"assert": [{"type": "contains", "value": "yes"}]}, **more)


def run(cli, *flags, name="results.json"):
    done = cli("eval", "--no-cache", "-o", name, *flags)
    return done, cli.read(name)


def test_a_clear_difference_stops_with_no_call_past_the_stop_and_reads_the_same_later(cli, fake):
    priced = {"id": "openai:small", "config": {"inputCost": 0.001, "outputCost": 0.001}}
    suite(cli, [0.9, 0.5], providers=[priced])
    done, document = run(cli, "--stop-early", "--seed", 1)

    stop, verdict = document["stoppedEarly"], document["summary"]["comparison"]["comparisons"][0]
    assert (document["status"], done.exit_code, verdict["verdict"]) == ("completed", 100, "worse")
    assert (stop["reason"], stop["of"], stop["seed"]) == ("verdict", CASES, 1)
    assert len(fake.requests) == 2 * stop["cases"] == 2 * CASES - stop["callsSaved"] <= 80
    assert stop["savedUsd"] == pytest.approx(document["spentUsd"] * (CASES / stop["cases"] - 1))
    assert f"Settled after {stop['cases']} of 200 cases: {stop['callsSaved']} calls and $" in done.stdout
    assert verdict["interval"][0] < -0.4 < verdict["interval"][1] < 0
    for reference in ("latest", "results.json"):
        later = json.loads(cli("compare", reference, "--json").stdout)["comparisons"][0]
        assert (later["pValue"], later["interval"]) == (verdict["pValue"], verdict["interval"])


def test_the_stop_depends_on_the_seed_and_not_on_the_file_s_order_or_the_pace(cli, fake):
    suite(cli, [0.9, 0.6])
    _, first = run(cli, "--stop-early", "--seed", 3)
    written = cli.read("promptgauge.yaml")
    cli.suite(**written | {"tests": written["tests"][::-1]})
    fake.script({"content": "no", "delay_ms": 20}, contains=" no")
    _, second = run(cli, "--stop-early", "--seed", 3, "-j", 64)
    _, other = run(cli, "--stop-early", "--seed", 4)

    def names(document):
        return [result["caseName"] for result in document["results"]]

    assert (first["stoppedEarly"], names(first)) == (second["stoppedEarly"], names(second))
    assert names(first)[:16] != names(other)[:16]


def test_a_stopped_run_is_no_baseline_until_a_resume_has_run_the_rest(cli, fake):
    suite(cli, [0.5], cases=60)
    done, stopped = run(cli, "--stop-early", "--min-pass-rate", 0.9, "--seed", 0)
    assert (done.exit_code, stopped["stoppedEarly"]["reason"], bool(stopped["partial"])) == (100, "gate", True)
    for baseline in ("latest", stopped["id"], "results.json"):
        assert cli("eval", "--baseline", baseline).exit_code == 1

    _, whole = run(cli, "--resume")

    assert (whole["id"], whole["stoppedEarly"], whole["partial"]) == (stopped["id"], None, None)
    assert (len(fake.requests), whole["summary"]["passed"], whole["progress"]["total"]) == (60, 30, 60)
    assert cli("eval", "--baseline", "latest").exit_code == 0


@pytest.mark.parametrize(
    ("rate", "flags", "code", "most"),
    [(0.3, [], 100, 40), (1.0, [], 0, 60), (0.3, ["--max-drop", 0.02], 100, 40), (0.7, ["--max-drop", 0.1], 0, 130)],
)
def test_against_a_baseline_only_the_candidate_is_called(cli, fake, rate, flags, code, most):
    suite(cli, [0.7])
    run(cli, name="baseline.json")
    written = cli.read("promptgauge.yaml")
    for n in range(CASES):
        if (n < rate * CASES) != (n < 0.7 * CASES):
            fake.script("yes" if rate > 0.7 else "no", contains=f"<{n}>")
    cli.suite(**written)

    done, document = run(cli, "--stop-early", "--baseline", "baseline.json", "--seed", 0, *flags)

    assert done.exit_code == code
    assert len(fake.requests) - CASES == document["stoppedEarly"]["cases"] <= most
    assert "could not be paired" not in done.stdout


def test_a_gate_that_every_result_must_pass_is_never_settled_by_passes(cli, fake):
    suite(cli, [1.0, 1.0], cases=40)
    done, document = run(cli, "--stop-early")
    assert (done.exit_code, document["stoppedEarly"], document["partial"], len(fake.requests)) == (0, None, None, 80)


def test_a_regrade_cannot_clear_a_bar_that_the_stopped_run_left_open(cli):
    suite(cli, [1.0])
    done, stopped = run(cli, "--stop-early", "--min-pass-rate", 0.5)
    lower, higher = (cli("regrade", stopped["id"], "--min-pass-rate", bar) for bar in (0.4, 0.95))
    assert (done.exit_code, lower.exit_code, higher.exit_code) == (0, 0, 100)
    assert "may be as low as" in higher.stdout


def test_errors_are_left_out_of_the_verdict_and_keep_the_gate_from_holding(cli, fake):
    suite(cli, [1.0])
    fake.script({"status": 400, "body": {"error": "No"}}, contains="<1")
    done, document = run(cli, "--stop-early", "--min-pass-rate", 0.5, "--seed", 0)
    assert (done.exit_code, document["summary"]["failed"], document["stoppedEarly"]["reason"]) == (101, 0, "gate")


def test_a_killed_run_resumes_to_the_same_stop(cli, fake):
    suite(cli, [0.9, 0.6])
    _, unbroken = run(cli, "--stop-early", "--seed", 2)
    calls, held = len(fake.requests), unbroken["results"][20]["output"]
    fake.script({"content": held, "delay_ms": 120_000}, held, contains=held)
    process = cli.start("eval", "--no-cache", "--stop-early", "--seed", 2)
    until(lambda: len(fake.requests) == calls + 24)
    process.send_signal(signal.SIGKILL)
    process.wait()

    assert cli("eval", "--resume", "--min-pass-rate", 0.1).exit_code == 1
    _, resumed = run(cli, "--resume")

    assert resumed["id"] != unbroken["id"]
    assert resumed["stoppedEarly"] == unbroken["stoppedEarly"]
    assert resumed["summary"]["comparison"] == unbroken["summary"]["comparison"]


def test_a_whole_run_says_when_it_could_have_stopped(cli):
    suite(cli, [0.9, 0.5], providers=["echo"])
    assert "--stop-early would have settled this after about 24 of 200 cases." in run(cli)[0].stdout
    suite(cli, [0.9, 0.89], providers=["echo"])
    assert "--stop-early" not in run(cli)[0].stdout


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["eval", "--stop-early", "--metric", "latency"], "no known bounds"),
        (["eval", "--stop-early", "--metric", "judge"], "needs a rubric"),
        (["eval", "--seed", 1], "--seed needs"),
        (["pick", "--margin", 3], "--margin"),
        (["pick", "-p", "{{n}}"], "only one variant"),
        (["pick", "--margin", 0.1, "--min-pass-rate", 0.5], "drop --margin"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused_before_any_call(cli, fake, command, says):
    suite(cli, [0.9, 0.5], cases=10)
    done = cli(*command)
    assert (done.exit_code, says in done.stderr, fake.requests) == (1, True, [])


def test_a_suite_with_nothing_to_settle_is_refused():
    with pytest.raises(promptgauge.PromptgaugeError, match="nothing to settle"):
        promptgauge.evaluate(cases=["a", "b"], models="echo", stop_early=True)


def test_a_sample_is_random_repeatable_and_partial(cli, fake):
    suite(cli, [0.5])
    _, first = run(cli, "--sample", 40)
    _, again = run(cli, "--sample", 40, "--seed", first["seed"])
    _, fixed = run(cli, "--sample", 40, "--seed", 5)

    assert (len(fake.requests), first["cases"]) == (120, again["cases"])
    assert 12 <= fixed["summary"]["passed"] <= 28
    assert fixed["partial"]["description"] == "a random 40 of 200 cases (seed 5)"
    assert "40 calls for 40 cases" in cli("eval", "--sample", 40, "--dry-run").stdout
    assert run(cli, "--sample", 500, "-r", "echo")[1]["partial"] is None


def test_pick_drops_the_weak_early_and_a_resume_runs_them_after_all(cli, fake):
    suite(cli, [0.2, 0.8, 0.9, 0.5], cases=100)
    done = cli("pick", "--no-cache", "--seed", 1, "--json", "-o", "results.json", "-o", "report.html")

    found, variants = json.loads(done.stdout), cli.read()["summary"]["variants"]
    assert (done.exit_code, found["winner"], found["runId"]) == (0, variants[2]["name"], cli.read()["id"])
    assert (found["calls"], found["fullCalls"]) == (len(fake.requests), 400)
    assert variants[0]["total"] < variants[2]["total"] < 100
    assert "Passed by median latency" in (cli.path / "report.html").read_text()

    resumed = cli("pick", "--resume")
    assert len(fake.requests) == 400
    assert resumed.stdout.splitlines()[-1].endswith("is the best of 4, to within 3 points: it passed 90% on 100 cases.")


def priced_model(name, rate, cost):
    def answer(prompt):
        return {"output": "yes" if int(prompt) < rate * CASES else "no", **({} if cost is None else {"cost": cost})}

    answer.__name__ = answer.__qualname__ = name
    return answer


@pytest.mark.parametrize(
    ("models", "winner", "says"),
    [
        ([("dear", 1, 0.1), ("fair", 0.9, 0.01), ("weak", 0.4, 0.001), ("mystery", 1, None)], "fair", "price unknown"),
        ([("dear", 1, 0.1), ("close", 0.69, 0.01)], "dear", "is the cheapest that reaches"),
        ([("weak", 0.4, 0.001), ("mystery", 1, None)], None, "No variant with a known price reaches"),
        ([("one", 1, None), ("two", 1, None)], None, "No variant has a known price"),
    ],
)
def test_pick_names_the_cheapest_that_clears_the_bar_and_never_one_with_no_price(models, winner, says):
    outcome = promptgauge.pick(
        cases=[str(n) for n in range(CASES)],
        models=[priced_model(*model) for model in models],
        checks="equals:yes",
        min_pass_rate=0.7,
        seed=0,
    )
    assert (outcome.winner and outcome.winner.split(":")[-1], outcome.gate.exit_code) == (winner, 0 if winner else 100)
    assert says in outcome.run.pick.reason


def test_pick_leaves_out_a_variant_that_only_errors(cli, fake):
    suite(cli, [0.9], providers=["acme/small", "acme/broken"])
    fake.script({"status": 400, "body": {"error": "No"}}, model="acme/broken")
    done = cli("pick", "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, "acme/small" in found["winner"], "too many errors" in found["reason"]) == (101, True, True)


def test_a_deployment_stops_where_this_machine_does(cli, fake, tmp_path, monkeypatch):
    suite(cli, [0.9, 0.5], cases=60)
    _, here = run(cli, "--stop-early", "--seed", 1, name="here.json")
    with served(tmp_path / "deployment", fake) as deployment:
        owner = deployment.user("owner")
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", owner.key)
        _, there = run(cli, "--stop-early", "--seed", 1, "--remote", owner.http.base_url)
    assert there["stoppedEarly"] == here["stoppedEarly"]
    assert len(fake.requests) == 4 * here["stoppedEarly"]["cases"]


def test_a_race_cut_short_by_its_cost_cap_picks_nothing_and_resumes_to_the_same_end(cli, fake):
    priced = {"id": "openai:small", "config": {"inputCost": 0.001, "outputCost": 0.001}}
    suite(cli, [0.2, 0.8, 0.9], cases=100, providers=[priced])
    cli("pick", "--no-cache", "--seed", 1, "-o", "unbroken.json")
    unbroken = cli.read("unbroken.json")

    capped = cli("pick", "--no-cache", "--seed", 1, "--json", "--max-cost", unbroken["spentUsd"] * 0.7)
    cli("pick", "--resume", "--max-cost", 100, "-o", "results.json")

    assert (capped.exit_code, json.loads(capped.stdout)["winner"]) == (101, None)
    assert (cli.read()["pick"], len(fake.requests)) == (unbroken["pick"], 2 * unbroken["pick"]["calls"])


@pytest.mark.parametrize("metric", ["score", "judge"])
def test_scores_and_repeats_settle_with_the_judge_s_calls_counted(cli, fake, metric):
    tests = [{"vars": {"n": n}} for n in range(80)]
    graded = {"defaultTest": {"assert": [{"type": "llm-rubric", "value": "Fine"}]}}
    how = graded if metric == "score" else {"rubric": "Fine"}
    cli.suite(tests, prompts=["plain {{n}}", "fancy {{n}}"], judge="acme/judge", **how)
    for word, score in (("plain", 0.3), ("fancy", 0.8)):
        reply = {"pass": True, "reason": "So.", "score": score if metric == "score" else score * 100}
        fake.script(json.dumps(reply), model="acme/judge", contains=word)
    bar = ["--min-pass-rate", 0.5] if metric == "score" else []

    done, document = run(cli, "--stop-early", "--repeat", 2, "--metric", metric, *bar)

    stop, comparison = document["stoppedEarly"], document["summary"]["comparison"]
    assert (done.exit_code, comparison["metric"], comparison["verdict"], stop["cases"]) == (0, metric, "better", 16)
    assert (len(fake.requests), stop["callsSaved"]) == (128, 512)


@pytest.mark.parametrize("options", [{}, {"min_pass_rate": 0.8}])
def test_a_variant_cannot_win_a_pick_by_ending_its_hard_cases_in_errors(options):
    def steady(prompt):
        return {"output": "yes" if int(prompt) < 90 else "no", "cost": 0.002}

    def flaky(prompt):
        return {"output": "yes", "cost": 0.001} if int(prompt) < 65 else {"error": "Timed out"}

    cases = [str(n) for n in range(100)]
    outcome = promptgauge.pick(cases=cases, models=[flaky, steady], checks="contains:yes", seed=0, **options)

    assert (outcome.winner, outcome.gate.exit_code) == ("steady", 101)
    assert outcome.run.pick.outcomes["flaky"] == "out, with errors"


def test_a_cached_reply_keeps_its_price_in_a_pick_and_the_comment_shows_it(cli, fake):
    prices = {"openai:dear": 0.01, "openai:cheap": 0.001}
    providers = [{"id": name, "config": {"inputCost": price, "outputCost": price}} for name, price in prices.items()]
    suite(cli, [1.0], cases=40, providers=providers[:1])
    cli("eval")
    suite(cli, [1.0], cases=40, providers=providers)

    done = cli("pick", "--min-pass-rate", 0.5, "--json", "-o", "comment.md")

    assert json.loads(done.stdout)["winner"] == "openai:cheap"
    assert "| `openai:cheap` | picked | 100% |" in Path("comment.md").read_text()
