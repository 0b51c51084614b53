import json
from xml.etree import ElementTree

import pytest

from tests.cli.test_preference import JUDGE, prefer, write

STOP = ("eval", "--stop-early", "--seed", 0, "-o", "results.json")


def test_a_clear_preference_stops_the_run_and_no_pair_is_judged_twice(cli, fake):
    prefer(fake, "Please")
    write(cli, "{{text}}", "Please {{text}}", cases=100)

    done = cli(*STOP, *JUDGE, "--no-cache")

    stop, verdict = cli.read()["stoppedEarly"], cli.read()["summary"]["comparison"]
    assert (done.exit_code, stop["reason"], verdict["verdict"], verdict["winRate"]) == (0, "verdict", "better", 1)
    assert fake.stats.requests == 2 * stop["cases"] <= 40
    later = json.loads(cli("compare", "latest", *JUDGE, "--json").stdout)
    assert later["comparisons"][0]["pValue"] == verdict["comparisons"][0]["pValue"]


def test_a_run_that_meets_its_cost_cap_while_judging_resumes_to_the_same_stop(cli, fake):
    prefer(fake, "Please")
    judge = {"id": "openai:acme/judge", "config": {"inputCost": 0.001, "outputCost": 0.001}}
    write(cli, "Please {{text}}", cases=100)
    cli("eval", "-o", "old.json")
    write(cli, "{{text}}", cases=100, defaultTest={"options": {"provider": judge}})
    flags = (*STOP, "--baseline", "old.json", "--metric", "preference", "-j", 1)
    assert cli(*flags, "--no-cache").exit_code == 100
    whole, calls = cli.read(), fake.stats.requests

    capped = cli(*flags, "--max-cost", whole["spentUsd"] / 4)
    assert (capped.exit_code in (100, 101), cli.read()["status"]) == (True, "cancelled")
    assert fake.stats.requests - calls < calls / 2
    resumed = cli("eval", "--resume", "--max-cost", 1000)

    assert (resumed.exit_code, cli.read()["stoppedEarly"]) == (100, whole["stoppedEarly"])
    assert (fake.stats.requests, cli.read()["spentUsd"]) == (2 * calls, pytest.approx(whole["spentUsd"]))


def test_a_pick_takes_no_preference(cli, fake):
    write(cli, "{{text}}", "Please {{text}}")
    done = cli("pick", *JUDGE)
    assert (done.exit_code, "not a preference" in done.stderr, fake.requests) == (1, True, [])


def test_junit_shows_the_stop_and_a_gate_that_no_result_failed(cli, fake):
    prefer(fake, "Please")
    write(cli, "Please {{text}}", "{{text}}", cases=40)

    done = cli(*STOP, *JUDGE, "-o", "junit.xml")

    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert (done.exit_code, suite.get("failures"), int(suite.get("tests"))) == (
        100,
        "1",
        len(suite.findall("testcase")),
    )
    assert "worse than the first variant" in suite.find("testcase/failure").get("message")
    assert "Settled after" in suite.findtext("system-out")
