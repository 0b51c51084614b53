"""Runs that are stopped, refused or starved at an awkward moment."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.cases import case, passing, refusal, statuses
from tests.support.waiting import until

HELD = {"content": "late", "delay_ms": 120_000}
PRICED = [{"id": "acme/small", "config": {"inputCost": 0.01, "outputCost": 0.01}}]


def stored(home, column="sort"):
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        return [value for (value,) in store.execute(f"SELECT {column} FROM items ORDER BY rowid")]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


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


def test_a_cost_cap_holds_when_the_provider_reports_no_usage(cli, fake):
    fake.script({"status": 200, "body": {"choices": [{"message": {"content": "ok" * 16}}]}})
    cli.suite([case(f"c{n}", "ok") for n in range(20)], providers=PRICED)

    ran = cli("eval", "--max-cost", 0.45, "-j", 1)

    assert (ran.exit_code, fake.stats.requests) == (101, 5)


def test_a_refused_run_leaves_nothing_behind(cli, home, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    cli.suite(passing(2))
    assert cli("eval").exit_code == 1
    cli.suite([*passing(2), {"assert": [{"type": "nonsense"}]}], providers=["echo"])
    assert cli("eval").exit_code == 1

    assert (stored(home), files(home / "blobs"), files(home / "locks")) == ([], [], [])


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


def test_a_resume_keeps_to_the_runs_rate_limit_and_needs_no_dataset(cli, fake, home):
    fake.script({"status": 400, "body": {"error": "No."}}, "a")
    cli.lines("cases.jsonl", [{"input": "a", "expected": "a"}])
    cli("eval", "-t", "cases.jsonl", "-r", "acme/small", "--check", "exact", "--rpm", 50)
    (cli.path / "cases.jsonl").unlink()

    assert cli("eval", "--resume").exit_code == 0
    assert sum(total for key, total in zip(stored(home), stored(home, "total"), strict=True) if "quota" in key) == 2


def test_a_resume_may_repeat_its_command_but_not_change_it(cli, fake):
    fake.script(refusal(400, "No."), "<c1>")
    cli.suite(passing(1))
    cli("eval", "-r", "acme/large")

    changed = cli("eval", "--resume", "-r", "acme/other")

    assert (changed.exit_code, "--model differs" in changed.stderr) == (1, True)
    assert cli("eval", "--resume", "-r", "acme/large").exit_code == 0


@pytest.mark.parametrize(("wanted", "code"), [("a", 0), ("b", 100)])
def test_the_gate_decides_the_exit_code_when_nobody_reads_the_output(cli, wanted, code):
    cli.suite([case("a", wanted)])
    process = cli.start("eval", "-o", "results.json", preexec_fn=lambda: os.dup2(unread_pipe(), 1))

    assert (process.communicate()[1], process.returncode, len(statuses(cli.read()))) == ("", code, 1)


def unread_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return writing


def test_an_argument_that_is_not_utf_8_is_named(cli):
    cli.suite(passing(1))

    ran = cli("eval", "--system", "caf\udce9")

    assert (ran.exit_code, ran.stderr) == (1, "Error: The argument 'caf\\udce9' is not valid UTF-8.\n")


@pytest.mark.parametrize(("name", "code"), [("scores/0", 0), ("cases/0", 1), ("spec", 1)])
def test_a_stored_file_that_was_cut_short_is_rebuilt_or_named(cli, home, name, code):
    cli.suite(passing(3))
    cli("eval")
    [path] = home.glob(f"blobs/**/{name}")
    path.write_bytes(path.read_bytes()[:20])

    shown = cli("show", "-o", "results.json", "-o", "results.html")

    assert (shown.exit_code, f"{name} is damaged" in shown.stderr) == (code, bool(code))


def test_a_burst_of_signals_stops_the_run_once(cli, fake):
    cli.lines("cases.jsonl", [{"input": f"<c{n}>"} for n in range(5000)])
    process = cli.start("eval", "-t", "cases.jsonl", "-r", "acme/small")
    until(lambda: fake.stats.requests > 50)

    for sign in [signal.SIGINT, signal.SIGTERM] * 20:
        process.send_signal(sign)

    errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors.count("\n"), errors.startswith("Interrupted with")) == (130, 1, True)


def test_an_edited_model_resumes_with_its_old_settings_and_todays_key_but_never_another_servers(cli, fake):
    def write(**config):
        cli.suite(passing(1), providers=[{"id": "openai:small", "config": {"apiBaseUrl": fake.url, **config}}])

    fake.script({"status": 400, "body": {"error": "No."}}, "<c1>")
    write(apiKey="old-key", temperature=0)
    cli("eval")
    write(apiKey="other-servers-key", apiBaseUrl=f"{fake.url}/other")
    assert (cli("eval", "--resume").exit_code, fake.stats.requests) == (1, 1)

    write(apiKey="new-key", temperature=1)

    assert cli("eval", "--resume").exit_code == 0
    assert (fake.requests[1]["authorization"], fake.requests[1]["body"]["temperature"]) == ("Bearer new-key", 0)
