import json
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.cases import case, passing, refusal, statuses, verdict
from tests.support.waiting import until

HELD = {"content": "late", "delay_ms": 120_000}


def stored_results(cli):
    runs = json.loads(cli("runs", "--json").stdout)
    return runs[0]["progress"]["generated"] if runs else 0


def prompts(fake):
    return [request["body"]["messages"][-1]["content"] for request in fake.requests]


@pytest.mark.parametrize(("sign", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_resume_sends_only_what_is_left_even_if_the_suite_was_edited(cli, fake, sign, code):
    fake.script(HELD, "<c7>", contains="<c7>")
    cli.suite(passing(10))
    first = cli.start("eval", "-j", 1, "--no-cache")
    until(lambda: stored_results(cli) == 6)
    assert cli("eval", "--resume").exit_code == 1  # its first process still has it

    first.send_signal(sign)
    _, errors = first.communicate(timeout=20)
    cli.suite([case("new", "new"), *reversed(passing(9))], prompts=["edited {{text}}"])
    resumed = cli("eval", "--resume", "-o", "results.json")

    assert (first.returncode, "Traceback" in errors, resumed.exit_code) == (code, False, 0)
    assert prompts(fake)[7:] == ["<c7>", "<c8>", "<c9>", "<c10>"]
    assert [result["output"] for result in cli.read()["results"]] == [f"<c{n}>" for n in range(1, 11)]


def test_a_killed_run_reads_as_failed_and_keeps_what_it_finished(cli, fake):
    fake.script(HELD, contains="<c3>")
    cli.suite(passing(5))
    process = cli.start("eval", "-j", 1)
    until(lambda: stored_results(cli) == 2)

    process.kill()
    process.wait()

    cli("show", "-o", "results.json")
    document = cli.read()
    assert (document["status"], document["error"]) == ("failed", "Evaluation run failed")
    assert statuses(document) == ["passed", "passed"]


def test_killed_again_and_again_a_judged_run_ends_with_each_result_once(cli, fake):
    fake.options.latency_ms = 20
    fake.script(verdict(True, 1), model="acme/judge")
    rows = [{"input": f"<c{n}>"} for n in range(300)]
    cli.lines("cases.jsonl", rows)
    start = ("-t", "cases.jsonl", "-r", "acme/small", "--check", "llm-rubric:Fine", "--judge", "acme/judge")

    for flags, calls in [((*start, "-j", 4, "--no-cache"), 90), (("--resume",), 330), (("--resume",), 540)]:
        process = cli.start("eval", *flags)
        until(lambda calls=calls: fake.stats.requests >= calls)
        process.kill()
        process.wait()
    resumed = cli("eval", "--resume", "-o", "results.json")

    document = cli.read()
    assert (resumed.exit_code, document["summary"]["passed"]) == (0, 300)
    assert [result["output"] for result in document["results"]] == [row["input"] for row in rows]
    # For each kill: the 4 in flight, and those of the last few tenths of a second.
    assert fake.stats.requests <= 600 + 3 * 60


def test_resume_retries_errors_and_pays_for_no_output_twice(cli, fake):
    fake.script(verdict(True, 1), model="acme/judge")
    fake.script("Seems fine.", verdict(True, 1), model="acme/judge", contains="<c1>")
    fake.script(refusal(400, "No."), "<c2>", model="acme/small", contains="<c2>")
    cli.suite(passing(3), defaultTest={"assert": [{"type": "llm-rubric", "value": "Fine", "provider": "acme/judge"}]})
    cli("eval", "--no-cache", "-o", "results.json")
    assert (statuses(cli.read()), fake.stats.requests) == (["error", "error", "passed"], 5)

    resumed = cli("eval", "--resume", "-o", "results.json")

    assert (resumed.exit_code, statuses(cli.read()), fake.stats.requests) == (0, ["passed"] * 3, 8)


def test_two_evals_and_a_server_share_one_data_folder(cli):
    server = cli.start("serve", "--port", 0)
    runs = []
    for name in "ab":
        cli.suite(passing(400), name=f"{name}.yaml")
        runs.append(cli.start("eval", "-c", f"{name}.yaml", "-o", f"{name}.json", "-j", 16))

    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0), ("", 0)]
    assert [cli.read(f"{name}.json")["summary"]["passed"] for name in "ab"] == [400, 400]
    assert server.poll() is None


def test_a_full_disk_is_one_message_and_the_run_can_be_finished_later(cli, fake, home):
    fake.script("x" * 20_000)
    cli.suite([case(f"c{n}", "x") for n in range(200)])

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    full = cli.start("eval", "--no-cache", preexec_fn=small_disk)
    _, errors = full.communicate()

    assert (full.returncode, errors.count("\n")) == (1, 1)
    assert "store.sqlite" in errors
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert cli("eval", "--resume", "-o", "results.json").exit_code == 0
    assert cli.read()["summary"]["passed"] == 200


def test_a_reply_that_drips_for_ever_costs_one_result(cli, fake):
    fake.script({"content": "late", "drip_s": 3600}, contains="<c2>")
    providers = [{"id": "acme/small", "config": {"maxRetries": 0}}]
    cli.suite(passing(3), providers=providers, evaluateOptions={"timeoutMs": 3000})

    ran = cli("eval", "-o", "results.json")

    assert (ran.exit_code, statuses(cli.read())) == (101, ["passed", "error", "passed"])
    assert "3 s" in cli.read()["results"][1]["error"]


def test_a_resume_keeps_its_runs_gate_and_reports_unless_flags_replace_them(cli, fake):
    fake.script(refusal(400, "No."), refusal(400, "No."), "<c2>", contains="<c2>")
    cli.suite([*passing(39), case("a", "z")])
    assert cli("eval", "--min-pass-rate", 0.9, "-o", "r.json").exit_code == 101
    assert cli("eval", "--resume", "-o", "other.json").exit_code == 101

    resumed = cli("eval", "--resume")
    again = cli("eval", "--resume")

    assert (resumed.exit_code, cli.read("other.json")["summary"]["passed"]) == (0, 39)
    assert cli.read("r.json")["summary"]["errors"] == 1
    assert (again.exit_code, "nothing to resume" in again.stderr) == (1, True)


def test_a_resume_keeps_its_baseline_and_its_largest_drop(cli, fake):
    cli.suite(passing(5))
    cli("eval", "--no-cache")
    fake.script(refusal(400, "No."), "<c2>", contains="<c2>")
    cli("eval", "--no-cache", "--baseline", "latest", "--max-drop", 0.02)

    resumed = cli("eval", "--resume")

    assert (resumed.exit_code, "a drop of more than 2 points is not ruled out" in resumed.stdout.lower()) == (100, True)


@pytest.mark.parametrize(
    ("provider", "edited"),
    [("file://provider.py", "provider.py"), ("file://provider.py", "app/logic.py"), ("exec:sh run.sh", "run.sh")],
)
def test_a_resume_refuses_code_that_has_changed(cli, provider, edited):
    (cli.path / "app").mkdir()
    (cli.path / "app/logic.py").write_text("def answer(prompt):\n    return {'error': 'Down'}\n")
    (cli.path / "provider.py").write_text(
        "from app import logic\ndef call_api(prompt, options, context):\n    return logic.answer(prompt)\n"
    )
    (cli.path / "run.sh").write_text("exit 1\n")
    cli.suite(passing(1), providers=[provider])
    cli("eval")
    assert cli("eval", "--resume").exit_code == 100

    with (cli.path / edited).open("a") as file:
        file.write("# changed\n")
    refused = cli("eval", "--resume")

    assert refused.exit_code == 1
    assert "The code under test has changed" in refused.stderr
    assert edited in refused.stderr


def test_a_resume_refuses_a_cost_cap_that_it_cannot_keep(cli, fake):
    fake.script(refusal(400, "No."))
    cli.suite(passing(1))
    cli("eval")

    refused = cli("eval", "--resume", "--max-cost", 1)

    assert (refused.exit_code, fake.stats.requests) == (1, 1)
    assert "the price of acme/small is unknown" in refused.stderr
