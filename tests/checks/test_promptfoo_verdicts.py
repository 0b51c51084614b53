"""Verdicts recorded from promptfoo 0.126.0. Where one is marked as a quirk, `RIGHT` has ours."""

import json
from pathlib import Path

import pytest

from promptgauge.model.errors import InvalidInput
from promptgauge.templates.prompts import fill
from tests.checks.grading import graded

RECORDED = list(map(json.loads, (Path(__file__).parent / "promptfoo_verdicts.jsonl").read_text("utf-8").splitlines()))
REFUSED = None
ERROR = ("error", None)
RIGHT = {
    **dict.fromkeys(["contains-all-empty-list", "regex-inline-flag", "not-regex-invalid", "regex-invalid"], REFUSED),
    **dict.fromkeys(["starts-with-number", "is-json-schema-unknown-keyword", "levenshtein-emoji"], (True, 1)),
    **dict.fromkeys(["contains-json-array-only", "contains-json-array-schema", "template-in-object"], (True, 1)),
    **dict.fromkeys(["contains-json-braces-prose", "contains-json-unquoted", "contains-json-truncated"], (False, 0)),
    **dict.fromkeys(["js-object-no-score", "js-object-no-reason", "js-multiline-expression"], (True, 1)),
    **dict.fromkeys(["js-single-line-return", "js-number-above-one", "set-weight-zero"], (True, 1)),
    **dict.fromkeys(["py-dict-no-score", "py-block-single-line", "py-single-line-return"], (True, 1)),
    **dict.fromkeys(["js-number-negative", "transform-throws", "transform-undefined"], (False, 0)),
    "js-object-threshold": (False, 0.2),
    # promptfoo fails the output without calling this a quirk, but the pattern does not compile there either.
    "regex-named-group-python": REFUSED,
    # And these compile, but could not match what was meant.
    **dict.fromkeys(["regex-slashes", "regex-unicode-property", "regex-backslash-A"], REFUSED),
    "regex-open-min-quantifier": REFUSED,
    # promptfoo blames the output for the script's own fault.
    **dict.fromkeys(["js-string-result", "js-match-array-result", "js-multiline-no-return", "not-js-throws"], ERROR),
    **dict.fromkeys(["py-re-not-imported", "py-math-not-imported", "py-none"], ERROR),
    # 6 of 6 words, 3 of 5 pairs and 1 of 4 triples are in one reference or the other.
    "bleu-two-references": (False, (1 * 3 / 5 * 1 / 4 * 1e-7) ** 0.25),
}
# The file reader refuses this one, and a result with no checks is ungraded.
ELSEWHERE = {"template-missing-var-equals", "no-assertions"}


def as_spec(assertion, variables):
    spec = fill({key: value for key, value in assertion.items() if key != "assert"}, variables)
    return spec | {"checks": [as_spec(inner, variables) for inner in assertion.get("assert", [])] or None}


@pytest.mark.parametrize("row", [row for row in RECORDED if row["id"] not in ELSEWHERE], ids=lambda row: row["id"])
def test_a_recorded_assertion_gets_the_right_verdict(row):
    recorded = REFUSED if row.get("error") else (row["pass"], row["score"])
    right = RIGHT[row["id"]] if "quirk" in row else RIGHT.get(row["id"], recorded)
    checks = [as_spec(assertion, row["vars"]) for assertion in row["assert"]]
    if right is REFUSED:
        with pytest.raises(InvalidInput):
            graded(row["output"], *checks)
        return

    result = graded(row["output"], *checks, variables=row["vars"], threshold=row.get("threshold"))

    wanted = ERROR if right is ERROR else ("passed" if right[0] else "failed", pytest.approx(right[1]))
    assert (result.status, result.score) == wanted
    assert result.metrics == row.get("named_scores")
