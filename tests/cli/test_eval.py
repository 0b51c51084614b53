import socket

import pytest

from tests.support.cases import case, passing, refusal, statuses, verdict

RUBRIC = {"assert": [{"type": "llm-rubric", "value": "Is polite"}], "options": {"provider": "acme/judge"}}
PRICED = [{"id": "acme/small", "config": {"inputCost": 0.001, "outputCost": 0.001}}]


def test_the_run_document_lists_results_in_case_prompt_model_repeat_order(cli):
    cli.suite([case("a", "a"), case("b", "z")], prompts=["1{{text}}", "2{{text}}"], providers=["acme/x", "acme/y"])

    ran = cli("eval", "--repeat", 2, "-o", "results.json")

    document = cli.read()
    assert ran.exit_code == 100
    assert [(r["output"], r["model"], r["repeat"]) for r in document["results"]] == [
        (prompt + text, model, repeat)
        for text in "ab"
        for prompt in "12"
        for model in ("acme/x", "acme/y")
        for repeat in (0, 1)
    ]
    summary = document["summary"]
    assert (document["status"], summary["total"], summary["passed"], summary["failed"]) == ("completed", 16, 8, 8)
    assert [variant["passRate"] for variant in summary["variants"]] == [0.5] * 4
    first = document["results"][0]
    assert (first["answeredBy"], first["totalTokens"], first["costUsd"], first["cached"]) == ("acme/x", 2, None, False)


def test_a_dataset_needs_no_suite_file(cli, fake):
    cli.lines("cases.jsonl", [{"input": " Paris ", "expected": "paris", "metadata": {"topic": "cities"}}])

    ran = cli(
        "eval",
        "--dataset",
        "cases.jsonl",
        "--model",
        "acme/x",
        "--system",
        "Be brief",
        "--check",
        "exact",
        "-o",
        "r.json",
    )

    assert ran.exit_code == 0
    assert fake.requests[0]["body"]["messages"] == [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": " Paris "},
    ]
    assert "temperature" not in fake.requests[0]["body"]
    assert cli.read("r.json")["results"][0]["termCoverage"] == 1.0


@pytest.mark.parametrize(
    ("flags", "code"), [((), 100), (("--min-pass-rate", 0.5), 0), (("--min-pass-rate", 0.51), 100)]
)
def test_the_gate_decides_the_exit_code(cli, flags, code):
    cli.suite([case("apple", "apple"), case("pear", "apple")])

    assert cli("eval", *flags).exit_code == code


def test_one_failed_call_costs_one_result_and_is_not_cached(cli, fake):
    fake.script(refusal(400, "That prompt is too long."), "<c2>", contains="<c2>")
    cli.suite(passing(3))

    first = cli("eval", "-o", "results.json")
    document = cli.read()
    second = cli("eval", "-o", "results.json")

    assert (first.exit_code, statuses(document)) == (101, ["passed", "error", "passed"])
    assert "That prompt is too long." in document["results"][1]["error"]
    assert (document["results"][1]["score"], document["summary"]["variants"][0]["graded"]) == (None, 2)
    assert (second.exit_code, [r["cached"] for r in cli.read()["results"]]) == (0, [True, False, True])


def test_no_cache_calls_again(cli, fake):
    cli.suite(passing(2))

    cli("eval")
    cli("eval")
    assert fake.stats.requests == 2
    cli("eval", "--no-cache")
    assert fake.stats.requests == 4


def test_a_recording_replays_with_no_key_and_says_so(cli, fake, monkeypatch):
    fake.script(verdict(True, 0.9), model="acme/judge")
    cli.suite(passing(2), defaultTest=RUBRIC)
    cli("eval", "--record", "replies.jsonl")
    for name in fake.env:
        monkeypatch.delenv(name)

    replayed = cli("eval", "--replay", "replies.jsonl")

    assert (replayed.exit_code, fake.stats.requests) == (0, 4)
    assert "Replayed from replies.jsonl" in replayed.stdout


def test_the_rubric_judge_scores_without_changing_status(cli, fake):
    fake.script('{"score": 20, "reason": "Thin."}', "No idea.", model="acme/judge")
    cli.suite(passing(2))

    ran = cli("eval", "--judge", "acme/judge", "--rubric", "Is it thorough?", "-j", 1, "-o", "results.json")

    good, bad = cli.read()["results"]
    assert (ran.exit_code, good["status"], good["judgeScore"], good["judgeReason"]) == (0, "passed", 0.2, "Thin.")
    assert (bad["status"], bad["judgeScore"]) == ("passed", None)
    assert bad["judgeError"] == "Judge returned an invalid scoring payload."
    assert fake.requests[-1]["body"]["temperature"] == 0


def test_a_judge_that_rejects_our_temperature_goes_without_and_the_run_says_so(cli, fake):
    rejected = refusal(400, "Unsupported parameter: 'temperature'", param="temperature")
    fake.script(rejected, verdict(True, 1), model="acme/judge")
    cli.suite(passing(2), defaultTest=RUBRIC)

    ran = cli("eval", "-j", 1)

    assert ran.exit_code == 0
    assert "acme/judge rejected temperature" in ran.stdout


def test_a_judge_that_runs_out_of_credit_leaves_errors_and_not_a_full_mean(cli, fake):
    spent = refusal(429, "Allowance used up.", type="insufficient_quota", code="insufficient_quota")
    fake.script(verdict(True, 1), verdict(True, 1), spent, model="acme/judge")
    cli.suite([case(f"c{n}") for n in range(5)], defaultTest=RUBRIC)

    ran = cli("eval", "-j", 1, "--min-pass-rate", 0.9, "-o", "results.json")

    assert statuses(cli.read()) == ["passed"] * 2 + ["error"] * 3
    assert ran.exit_code == 101
    assert "2 of 5 scored" in ran.stdout
    assert fake.stats.requests == 5 + 3


def test_every_result_arrives_when_a_tenth_of_the_calls_fail(cli, fake):
    fake.options.fault_rate = 0.1
    cli.suite(passing(200))

    ran = cli("eval", "-j", 32, "-o", "results.json")

    assert (ran.exit_code, cli.read()["summary"]["passed"]) == (0, 200)
    assert fake.stats.faults >= 10
    assert fake.stats.repeated_ok == 0


def test_a_rejected_key_stops_the_calls_at_once_with_one_message(cli, fake):
    fake.script(refusal(401, "Bad key sk-or-fake-key"))
    cli.suite(passing(200))

    ran = cli("eval", "-j", 4)

    assert (ran.exit_code, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert "OPENROUTER_API_KEY" in ran.stderr
    assert "sk-or-fake-key" not in ran.stderr
    assert fake.stats.requests <= 4


def test_a_missing_key_is_one_message_and_no_run(cli, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    monkeypatch.delenv("OPENROUTER_BASE_URL")
    cli.suite(passing(2))

    ran = cli("eval")

    assert (ran.exit_code, ran.stderr.count("\n")) == (1, 1)
    assert "OPENROUTER_API_KEY" in ran.stderr
    assert "No runs yet" in cli("runs").stdout


def test_an_unreachable_provider_is_one_message(cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("OPENROUTER_BASE_URL", f"http://{address}/v1")
        cli.suite(passing(100))

        ran = cli("eval")

    assert (ran.exit_code, ran.stderr.count("\n")) == (1, 1)
    assert address in ran.stderr


@pytest.mark.parametrize(
    ("last_test", "flags", "message"),
    [
        ({"vars": {"text": "x"}, "asserts": []}, (), "'assert'"),
        ({"vars": {"text": "x"}, "assert": [{"type": "regex", "value": "(a"}]}, (), "promptgauge.yaml:"),
        (case("x"), ("-o", "results.txt"), "results.txt"),
        (case("x"), ("--baseline", "latest"), "no earlier completed run"),
        (case("x"), ("--min-pass-rate", 90), "give 0.9"),
        (case("x"), ("--max-cost", 1), "price of acme/small is unknown"),
        (case("x"), ("--filter-pattern", "nothing"), "filters leave none"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, fake, last_test, flags, message):
    cli.suite([*passing(3), last_test])

    ran = cli("eval", *flags)

    assert (ran.exit_code, fake.stats.requests) == (1, 0)
    assert message in ran.stderr


def test_wrong_usage_exits_with_2(cli):
    assert cli("eval", "--resume", "--repeat", 2).exit_code == 2


def test_keys_in_a_suite_file_never_reach_the_store_or_a_report(cli, fake, home):
    private = {"id": "openai:chat:m", "config": {"apiBaseUrl": fake.url, "apiKey": "sk-private-4711"}}
    fake.script(verdict(True, 1), contains="Is polite")
    cli.suite(
        [case("a", **{"assert": [{"type": "llm-rubric", "value": "Is polite", "provider": private}]})],
        providers=[private],
    )

    assert cli("eval", "-o", "results.json", "--record", "replies.jsonl").exit_code == 0

    assert {request["authorization"] for request in fake.requests} == {"Bearer sk-private-4711"}
    written = [path for path in [*home.rglob("*"), *cli.path.glob("re*")] if path.is_file()]
    assert [path for path in written if b"sk-private-4711" in path.read_bytes()] == []


def test_a_dry_run_counts_calls_and_makes_none(cli, fake):
    cli.suite(passing(3), providers=PRICED, defaultTest=RUBRIC)

    ran = cli("eval", "--dry-run", "--repeat", 2)

    assert (ran.exit_code, fake.stats.requests) == (0, 0)
    assert "12 calls for 3 cases: 6 to models and 6 to judges" in ran.stdout
    assert "at least $1.81" in ran.stdout


def test_a_cost_cap_stops_the_run_and_a_higher_one_finishes_it(cli, fake):
    fake.script({"content": "ok", "cost": 0.1})
    cli.suite([case(f"c{n}", "ok") for n in range(40)], providers=PRICED)

    capped = cli("eval", "--max-cost", 1, "-j", 4, "-o", "results.json")

    assert (capped.exit_code, cli.read()["status"]) == (101, "cancelled")
    assert 10 <= fake.stats.requests <= 10 + 4
    assert cli("eval", "--resume").exit_code == 1
    assert cli("eval", "--resume", "--max-cost", 5, "-o", "results.json").exit_code == 0
    assert (fake.stats.requests, cli.read()["spentUsd"]) == (40, pytest.approx(4))


def test_a_cost_cap_counts_the_judge(cli, fake):
    fake.script({"content": "ok", "cost": 0.01}, model="acme/small")
    fake.script({"content": verdict(True, 1), "cost": 0.25}, model="acme/judge")
    judge = {**PRICED[0], "id": "acme/judge"}
    cli.suite(
        [case(f"c{n}") for n in range(10)], providers=PRICED, defaultTest=RUBRIC | {"options": {"provider": judge}}
    )

    ran = cli("eval", "--max-cost", 1, "-j", 1, "-o", "results.json")

    assert (ran.exit_code, statuses(cli.read())) == (101, ["passed"] * 4 + ["pending"] * 4)


def test_a_baseline_fails_the_gate_only_on_a_worse_verdict(cli):
    cli.suite(passing(10))
    cli("eval", "-o", "baseline.json")

    same = cli("eval", "--baseline", "baseline.json")
    unproven = cli("eval", "--baseline", "baseline.json", "--max-drop", 0.02)
    worse = cli("eval", "--baseline", "latest", "--prompt", "nothing of the case")

    assert (same.exit_code, unproven.exit_code, worse.exit_code) == (0, 100, 100)
    assert worse.stdout.startswith("Worse: 10 cases regressed")


def test_a_baseline_with_nothing_to_pair_never_passes(cli):
    cli.suite([case("other", "other")])
    cli("eval", "-o", "baseline.json")
    cli.suite(passing(2))

    ran = cli("eval", "--baseline", "baseline.json", "-o", "results.json")

    assert (ran.exit_code, statuses(cli.read())) == (100, ["passed", "passed"])


def test_filter_failing_runs_only_what_failed(cli):
    cli.suite([case("a", "a"), case("b", "z")])
    cli("eval")

    cli("eval", "--filter-failing", "latest", "-o", "results.json")

    assert [result["caseName"] for result in cli.read()["results"]] == ["b"]


def test_a_scripts_object_and_metadata_reach_checks_as_they_were(cli):
    (cli.path / "app.py").write_text(
        "def call_api(prompt, options, context):\n"
        "    return {'output': {'asked': prompt}, 'metadata': {'sources': 2}}\n"
        "def get_prompt(context):\n"
        "    return context['provider']['label']\n"
    )
    script = "output.asked === 'app' && context.providerResponse.metadata.sources === 2"
    tests = [case("a", **{"assert": [{"type": "javascript", "value": script}]})]
    cli.suite(tests, prompts=["file://app.py:get_prompt"], providers=[{"id": "file://app.py", "label": "app"}])

    assert (cli("eval", "--record", "r.jsonl").exit_code, cli("eval", "--replay", "r.jsonl").exit_code) == (0, 0)
    assert cli("regrade", "latest").exit_code == 0
