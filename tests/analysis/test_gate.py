import pytest

from promptgauge.analysis.compare import compare
from promptgauge.analysis.gate import apply_gate, check_gate
from promptgauge.model.errors import InvalidInput
from tests.support.made_runs import made_run

UNJUDGED = {"output": "text", "judge_error": "No verdict"}


@pytest.mark.parametrize(
    ("outcomes", "minimum", "code"),
    [
        ("PP", None, 0),
        ("PF", None, 100),
        ("PU", None, 0),
        ("UU", None, 0),
        ("PE", None, 101),
        ("PW", None, 101),
        ("UE", None, 101),
        ("FE", None, 100),
        ("EE", None, 100),
        ("--", None, 100),
        ("P" * 7 + "FFF", 0.7, 0),
        ("P" * 7 + "FFF", 0.71, 100),
        ("FF", 0, 0),
        ("PPEEE", 0.9, 101),
        ("UU", 0, 100),
        ("EE", 0, 100),
        ({"a": "PPPP", "b": "PPFF"}, 0.7, 100),
        ({"a": "PP", "b": "EE"}, None, 100),
        ({"a": "PP", "unused": "--"}, 1, 0),
        ([{**UNJUDGED, "status": "passed"}], None, 0),
        ([{**UNJUDGED, "status": "ungraded"}], None, 101),
    ],
)
def test_the_exit_code_of_a_run(outcomes, minimum, code):
    assert apply_gate(made_run(outcomes).run, min_pass_rate=minimum).exit_code == code


@pytest.mark.parametrize("status", ["cancelled", "failed"])
def test_a_run_that_stopped_early_is_incomplete(status):
    gate = apply_gate(made_run("PP---", status=status).run)

    assert (gate.exit_code, gate.reasons) == (101, [f"{status.capitalize()} after 2 of 5."])


def test_the_reason_names_only_the_variant_that_failed():
    gate = apply_gate(made_run({"a": "PP", "b": "PF"}).run, min_pass_rate=0.9)

    assert gate.reasons == ["b: the pass rate of 50% is below the minimum of 90%."]


@pytest.mark.parametrize(
    ("baseline", "candidate", "settings", "code"),
    [
        ("PPFF", "PFFF", {}, 0),
        ("P" * 6, "F" * 6, {}, 100),
        ("PPPP", "PPFF", {}, 100),
        ("PPPPP", "PPPFF", {}, 0),
        ("PPPF", "FFFP", {}, 0),
        ("PFFF", "FFFF", {}, 100),
        ("FFFF", "FFFF", {}, 101),
        ("FFFF", "FFFP", {}, 0),
        ("PPP", "PUU", {"min_pass_rate": 0.9}, 101),
        ("PPFF", "PPFF", {"min_pass_rate": 0.9}, 100),
        ("PPE", "PPP", {}, 101),
        ("P" * 136, "P" * 136, {"max_drop": 0.02}, 100),
        ("P" * 137, "P" * 137, {"max_drop": 0.02}, 0),
        ("P" * 1000, "F" * 6 + "P" * 994, {}, 100),
        ("P" * 1000, "F" * 6 + "P" * 994, {"max_drop": 0.02}, 0),
        ({"a": "PP", "b": "PP"}, {"a": "PP", "b": "UU"}, {}, 100),
        ({"a": "PP", "b": "PP"}, {"a": "PP", "c": "PP"}, {}, 101),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_exit_code_against_a_baseline(baseline, candidate, settings, code):
    view = made_run(candidate)

    assert apply_gate(view.run, comparison=compare(made_run(baseline), view), **settings).exit_code == code


@pytest.mark.parametrize(
    ("minimum", "drop", "message"),
    [(90, None, "For 90%, give 0.9"), (float("nan"), None, "from 0 to 1"), (None, 0.02, "needs a --baseline")],
)
def test_settings_that_make_no_sense_are_refused(minimum, drop, message):
    with pytest.raises(InvalidInput, match=message):
        check_gate(minimum, drop, has_baseline=False)


@pytest.mark.parametrize("worse", ["a", "b", "c"])
def test_any_one_variant_that_is_worse_than_its_baseline_fails_the_gate(worse):
    before = dict.fromkeys("abc", "P" * 20)
    after = made_run(before | {worse: "F" * 20})

    gate = apply_gate(after.run, comparison=compare(made_run(before), after))

    assert (gate.exit_code, gate.reasons) == (100, [f"{worse}: the result is worse than the baseline."])


@pytest.mark.parametrize(("outcomes", "code"), [("PPP", 0), ("PP-", 101)])
def test_a_regrade_that_is_one_result_short_is_incomplete(outcomes, code):
    assert apply_gate(made_run(outcomes, regrade_of="r0").run).exit_code == code


@pytest.mark.parametrize(("status", "ending"), [("error", "."), ("ungraded", ", and there are no checks.")])
def test_checks_that_erred_beside_the_judge_are_not_said_to_be_absent(status, ending):
    view = made_run([{"status": status, "output": "text", "judge_error": "No credit"}])

    assert apply_gate(view.run).reasons[-1] == f"The judge gave no score for 1 result{ending}"
