"""Verdicts recorded from promptfoo 0.126.0's `runAssertion`, on four runs that it was given as spans and as output."""

import json
from pathlib import Path

import pytest

from promptgauge.model.inputs.variant import Model
from tests.checks.grading import VARIANT, graded

GIVEN, *RECORDED = map(json.loads, Path(__file__).with_name("promptfoo_verdicts.jsonl").read_text("utf-8").splitlines())
WITH_TOOLS = VARIANT.model_copy(update={"model": Model(id="echo", config={"tools": GIVEN["tools"]})})


@pytest.mark.parametrize("row", RECORDED, ids=lambda row: row["type"])
def test_a_check_gets_promptfoos_verdict(row):
    check = {key: value for key, value in row.items() if key != "verdicts"}
    for calls, (passed, score) in zip(GIVEN["runs"], row["verdicts"], strict=True):
        if row.get("value") == {"name": "refund", "max": 0}:
            # There `min` is still 1, so that nothing can pass.
            passed = all(call["name"] != "refund" for call in calls) != row["type"].startswith("not-")
            score = int(passed)
        elif row["type"] == "not-tool-call-f1":
            score = 1 - score  # there a check that passes can score 0
        reply = {"transcript": [{"type": "tool", **call} for call in calls], "finish_reason": "tool_calls"}
        result = graded("", check, reply=reply, variant=WITH_TOOLS)
        assert (result.status, result.score) == ("passed" if passed else "failed", pytest.approx(score, abs=1e-4))
