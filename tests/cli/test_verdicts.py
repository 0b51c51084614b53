import json

import pytest

from tests.support.cases import case, passing

FINAL_ANSWER = "output.split('A: ').pop().trim().replaceAll(',', '')"


def solution(answer, right):
    return f"Working: {answer:,} - 1 = {answer - 1:,}\nA: {answer + (not right):,}\n"


def test_final_answers_are_graded_and_paired_from_a_dataset_to_the_exit_code(cli):
    outcomes = [(True, True)] * 20 + [(True, False)] * 25 + [(False, True)] * 10 + [(False, False)] * 5
    rows = [
        {"id": f"q{n}", "expected": str(n), "old": solution(n, old), "new": solution(n, new)}
        for n, (old, new) in enumerate(outcomes, 1000)
    ]
    cli.lines("sums.jsonl", rows)
    grading = {"options": {"transform": FINAL_ANSWER}, "assert": [{"type": "equals"}]}
    cli.suite("file://sums.jsonl", providers=["echo"], defaultTest=grading)
    cli("eval", "-p", "{{old}}", "-o", "old.json")

    gated = cli("eval", "-p", "{{new}}", "--baseline", "old.json", "-o", "new.json")
    compared = cli("compare", "old.json", "new.json", "--json")

    (only,) = json.loads(compared.stdout)["comparisons"]
    assert [cli.read(name)["summary"]["passed"] for name in ("old.json", "new.json")] == [45, 30]
    assert (gated.exit_code, compared.exit_code) == (100, 100)
    assert gated.stdout.startswith("Worse: 25 cases regressed and 10 improved (p = 0.02).")
    assert (only["cases"], only["delta"], only["pValue"]) == (60, -0.25, pytest.approx(0.016674, abs=1e-6))
    assert only["regressed"] == [f"q{n}" for n in range(1020, 1045)]


def test_a_gate_that_holds_on_part_of_the_suite_says_on_how_much(cli):
    cli.suite(passing(3))
    cli("eval", "-o", "old.json")
    cli.suite([*passing(3), case("new", "never")])

    ran = cli("eval", "--baseline", "old.json")

    assert ran.exit_code == 0
    assert "worse than the baseline, on the 3 of 4 cases that pair." in ran.stdout
