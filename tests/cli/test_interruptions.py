import json
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.cases import case, passing, statuses, verdict
from tests.support.data_folder import files, stored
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


def test_sigterm_keeps_the_recording_and_a_resume_completes_it(cli, fake):
    fake.script(HELD, "<c3>", contains="<c3>")
    cli.suite(passing(4))
    process = cli.start("eval", "-j", 1, "--no-cache", "--record", "replies.jsonl")
    until(lambda: fake.stats.requests == 3)

    process.terminate()

    assert "2 of 4 results kept" in process.communicate(timeout=30)[1]
    assert (process.returncode, cli("eval", "--resume").exit_code) == (130, 0)
    assert (cli("eval", "--replay", "replies.jsonl").exit_code, fake.stats.requests) == (0, 5)


def test_a_killed_run_remembers_the_cost_of_every_result_that_it_kept(cli, fake, home):
    fake.script({"content": "ok", "cost": 0.1})
    fake.script(HELD, contains="c3")
    cli.suite([case(f"c{n}", "ok") for n in range(5)])
    process = cli.start("eval", "-j", 1)
    until(lambda: fake.stats.requests == 4 and "0000000002" in stored(home))

    process.kill()
    process.wait()

    assert json.loads(cli("runs", "--json").stdout)[0]["spentUsd"] == pytest.approx(0.3)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_a_run_stopped_while_it_reads_its_cases_is_cleared_away(cli, home, sign):
    cli.lines("big.jsonl", [{"input": f"{n}" * 40} for n in range(90_000)])
    process = cli.start("eval", "-t", "big.jsonl", "-r", "echo")
    until(lambda: list(home.glob("blobs/**/cases/0")))
    process.send_signal(sign)
    assert "Traceback" not in process.communicate(timeout=30)[1]

    cli.suite(passing(1))
    assert cli("eval").exit_code == 0

    assert sum(key.startswith("suite/") for key in stored(home)) == 1
    assert (len(list(home.glob("blobs/**/cases"))), files(home / "locks")) == (1, [])


def test_a_burst_of_signals_stops_the_run_once(cli, fake):
    cli.lines("cases.jsonl", [{"input": f"<c{n}>"} for n in range(5000)])
    process = cli.start("eval", "-t", "cases.jsonl", "-r", "acme/small")
    until(lambda: fake.stats.requests > 50)

    for sign in [signal.SIGINT, signal.SIGTERM] * 20:
        process.send_signal(sign)

    errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors.count("\n"), errors.startswith("Interrupted with")) == (130, 1, True)
