"""A provider's rate limit and the run's cost cap."""

from itertools import pairwise

import pytest

from tests.support.cases import case, refusal, statuses
from tests.support.data_folder import stored

SLOW_DOWN = refusal(429, "Slow down.", type="rate_limit_error", code="rate_limit_exceeded")
PRICED = [{"id": "acme/small", "config": {"inputCost": 0.01, "outputCost": 0.01}}]


def test_a_rate_limit_is_waited_out(cli, fake):
    limited = SLOW_DOWN | {"headers": {"Retry-After": "1"}}
    fake.script(limited, limited, "ready")

    _, document = cli.evaluate([case("go", "ready")], providers=["openai:mock"])

    assert statuses(document) == ["passed"]
    assert [after["time"] - before["time"] >= 0.99 for before, after in pairwise(fake.requests)] == [True, True]


@pytest.mark.parametrize(
    ("config", "headers", "words"), [({"maxRetries": 0}, {}, "rate limit"), ({}, {"Retry-After": "86400"}, "86400")]
)
def test_a_rate_limit_that_may_not_be_waited_out_is_an_error_at_once(cli, fake, config, headers, words):
    fake.script(SLOW_DOWN | {"headers": headers})

    ran, document = cli.evaluate([case("go", "ready")], providers=[{"id": "openai:mock", "config": config}])

    assert (ran.exit_code != 0, statuses(document), fake.stats.requests) == (True, ["error"], 1)
    assert words in document["results"][0]["error"]


def test_a_cost_cap_holds_when_the_provider_reports_no_usage(cli, fake):
    fake.script({"status": 200, "body": {"choices": [{"message": {"content": "ok" * 16}}]}})
    cli.suite([case(f"c{n}", "ok") for n in range(20)], providers=PRICED)

    ran = cli("eval", "--max-cost", 0.45, "-j", 1)

    assert (ran.exit_code, fake.stats.requests) == (101, 5)


def test_a_resume_keeps_to_the_runs_rate_limit_and_needs_no_dataset(cli, fake, home):
    fake.script({"status": 400, "body": {"error": "No."}}, "a")
    cli.lines("cases.jsonl", [{"input": "a", "expected": "a"}])
    cli("eval", "-t", "cases.jsonl", "-r", "acme/small", "--check", "exact", "--rpm", 50)
    (cli.path / "cases.jsonl").unlink()

    assert cli("eval", "--resume").exit_code == 0
    assert sum(total for key, total in zip(stored(home), stored(home, "total"), strict=True) if "quota" in key) == 2
