"""Settings that a vendor lacks, old recordings, and the flex tier's deadline."""

import json
import shutil
from pathlib import Path

import pytest

RECORDED = Path(__file__).parents[1] / "providers" / "recorded_by_0_1_0"
TESTS = [{"vars": {"text": "hi", "effort": "low"}}]


@pytest.fixture(autouse=True)
def anthropic(cli, fake, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")


@pytest.mark.parametrize("command", ["validate", "eval"])
@pytest.mark.parametrize("place", ["provider", "prompt", "test", "judge"])
def test_a_setting_that_the_vendor_lacks_stops_the_run_before_any_call(cli, fake, command, place):
    config = {place: {"seed": 1}}
    claude, judge = ({"id": "anthropic:claude", "config": config.get(one, {})} for one in ("provider", "judge"))
    cli.suite(
        [TESTS[0] | {"options": config.get("test", {})}],
        prompts=[{"raw": "{{text}}", "label": "plain", "config": config.get("prompt", {})}],
        providers=["acme/small", claude],
        defaultTest={"options": {"provider": judge}, "assert": [{"type": "llm-rubric", "value": "Is right."}]},
    )

    ran = cli(command)

    assert (ran.exit_code, fake.requests) == (1, [])
    assert "does not take the setting 'seed'" in " ".join(ran.output.split())


def test_a_setting_that_each_case_fills_is_not_refused_for_its_braces(cli):
    claude = {"id": "anthropic:claude", "config": {"reasoning_effort": "{{effort}}"}}
    cli.suite(TESTS, prompts=["{{text}}"], providers=[claude])

    assert cli("validate").exit_code == 0


def test_a_recording_made_through_the_compatible_endpoints_replays(cli, fake):
    shutil.copytree(RECORDED, cli.path, dirs_exist_ok=True)

    ran = cli("eval", "-c", "vendors.yaml", "--replay", "vendors.jsonl", "-o", "r.json")

    results = json.loads((cli.path / "r.json").read_text("utf-8"))["results"]
    assert (ran.exit_code, [result["output"] for result in results], fake.requests) == (0, ["hi"] * 5, [])


@pytest.mark.parametrize(("options", "outputs"), [({}, [None, "late"]), ({"timeoutMs": 100}, [None, None])])
def test_a_flex_call_outlasts_the_usual_deadline_but_not_the_suites(cli, fake, monkeypatch, options, outputs):
    monkeypatch.setenv("PROMPTGAUGE_PLANS", '{"owner": {"deadlineS": 0.1}}')
    fake.script({"content": "late", "delay_ms": 1000})
    providers = ["openai:m", {"id": "openai:m", "label": "flex", "config": {"service_tier": "flex"}}]

    _, document = cli.evaluate(TESTS, prompts=["{{text}}"], providers=providers, evaluateOptions=options)

    assert [result["output"] for result in document["results"]] == outputs
