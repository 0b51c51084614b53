import json
import os
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "support-tickets"


def test_the_example_replays_with_no_key_or_server(cli, fake, monkeypatch):
    for name in fake.env:
        monkeypatch.delenv(name)

    ran = cli("eval", "-c", EXAMPLE / "promptgauge.yaml", "--replay", EXAMPLE / "recording.jsonl", "-o", "results.json")

    summary = cli.read()["summary"]
    assert (summary["total"], summary["errors"]) == (144, 0)
    assert [round(variant["passRate"] * 72) for variant in summary["variants"]] == [26, 57]
    assert summary["comparison"]["verdict"] == "better"
    assert "Replayed from recording.jsonl" in ran.stdout


@pytest.mark.parametrize(("prompt", "exit_code"), [("with-examples.yaml", 0), ("plain.txt", 100)])
def test_the_demos_gate_holds_only_for_the_better_prompt(cli, monkeypatch, prompt, exit_code):
    monkeypatch.chdir(EXAMPLE)

    ran = cli(
        "eval", "-p", prompt, "--replay", "recording.jsonl", "--baseline", "baseline.json", "--min-pass-rate", 0.7
    )

    shown = (EXAMPLE.parents[1] / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert (ran.exit_code, shown in ran.output) == (exit_code, exit_code == 0)


@pytest.mark.live
def test_the_example_runs_against_real_models(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", os.environ["LIVE_MODEL_URL"])

    cli("eval", "-c", EXAMPLE / "promptgauge.yaml", "-j", 1, "-n", 8, "-o", "results.json")

    document = cli.read()
    assert (document["summary"]["total"], document["summary"]["errors"]) == (16, 0), json.dumps(document["notes"])
    assert document["summary"]["passed"] > 0
    assert all("SmolLM2" in result["answeredBy"] and result["totalTokens"] for result in document["results"])
