import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.gate import comparison_gate
from promptgauge.formats.results.file import ResultsFile
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Model
from promptgauge.reports.files.write import write_report
from tests.support.made_runs import made_run, scored


def moved(regressed, improved, same=0):
    return compare(
        made_run("P" * regressed + "F" * improved + "P" * same), made_run("F" * regressed + "P" * (improved + same))
    )


def test_a_clear_drop_is_worse_in_one_plain_sentence():
    comparison = moved(14, 3, 83)

    (one,) = comparison.comparisons
    assert comparison.sentence == "Worse: 14 cases regressed and 3 improved (p = 0.01)."
    assert (one.cases, one.delta, one.improved, len(one.regressed)) == (100, -0.11, ["c14", "c15", "c16"], 14)
    assert comparison_gate(comparison).exit_code == 100


def test_a_clear_gain_is_better():
    comparison = moved(0, 6)

    assert comparison.sentence == "Better: 6 cases improved and 0 regressed (p = 0.03)."
    assert comparison_gate(comparison).exit_code == 0


def test_an_inconclusive_verdict_says_how_many_cases_would_settle_it():
    assert moved(5, 2, 43).sentence == (
        "Inconclusive: 5 cases regressed and 2 improved (p = 0.45); "
        "about 330 cases would settle a difference of this size."
    )


def test_identical_runs_are_inconclusive_with_an_interval_that_is_not_a_point():
    (one,) = moved(0, 0, 10).comparisons

    assert (one.sentence, one.p_value, one.cases_needed) == (
        "Inconclusive: no case changed, out of 10 paired.",
        1,
        None,
    )
    assert one.interval == pytest.approx((-0.231, 0.231), abs=1e-3)


@given(st.integers(0, 15), st.integers(0, 15), st.integers(1, 30))
def test_the_interval_holds_the_difference_and_agrees_with_the_verdict(regressed, improved, same):
    (one,) = moved(regressed, improved, same).comparisons

    low, high = one.interval
    assert -1 <= low <= one.delta <= high <= 1
    assert {"better": low >= 0, "worse": high <= 0, "inconclusive": low <= 0 <= high}[one.verdict]


def test_cases_pair_by_id_whatever_their_order():
    reordered = made_run("FP", case=lambda n: {"id": f"c{1 - n}", "variables": {"input": f"question {1 - n}"}})

    (one,) = compare(made_run("PP"), reordered).comparisons

    assert (one.regressed, one.regressed_positions, one.notes) == (["c1"], [(1, 0)], [])


def test_repeats_are_averaged_and_never_add_to_the_evidence():
    (one,) = compare(made_run("P" * 30, repeat=10), made_run("F" * 30, repeat=10)).comparisons

    assert (one.cases, one.p_value, one.verdict) == (3, 0.25, "inconclusive")


def test_a_regression_points_at_repeats_that_show_it():
    (one,) = compare(made_run("FPP", repeat=3), made_run("PFF", repeat=3)).comparisons

    assert one.regressed_positions == [(2, 1)]


@pytest.mark.parametrize(("metric", "field"), [("score", "score"), ("judge", "judge_score")])
def test_scores_compare_with_the_largest_fall_first(metric, field):
    before, after = scored(*[0.9] * 6, field=field), scored(0.8, 0.2, 0.5, 0.8, 0.8, 0.8, field=field)

    (one,) = compare(made_run(before), made_run(after), metric).comparisons

    assert (one.verdict, one.p_value, one.regressed[:2]) == ("worse", 0.03125, ["c1", "c2"])
    assert one.delta == pytest.approx(-0.25)


def test_errors_leave_pairs_out_and_are_reported_by_side():
    comparison = compare(made_run("PPPEE"), made_run("PEEPE"))

    (one,) = comparison.comparisons
    assert (one.cases, one.regressed, one.unpaired) == (1, [], 4)
    assert one.notes[0] == (
        "4 cases could not be paired: 2 with an error in the candidate only, "
        "1 with an error in the baseline only, 1 with errors on both sides."
    )
    assert comparison_gate(comparison).exit_code == 101


def test_a_failed_judge_is_a_missing_pair_only_when_the_judge_is_compared():
    fine = {"status": "passed", "judge_score": 0.5}
    runs = made_run([fine, fine]), made_run([fine, {"status": "passed", "judge_error": "No verdict"}])

    assert [comparison_gate(compare(*runs, metric)).exit_code for metric in ("pass", "judge")] == [0, 101]


def test_new_cases_are_noted_but_are_no_gap():
    comparison = compare(made_run("PP"), made_run("PPF"))

    assert comparison.comparisons[0].notes == ["1 case could not be paired: 1 only in the candidate."]
    assert comparison_gate(comparison).exit_code == 0


def test_a_run_that_stopped_early_is_a_gap():
    assert comparison_gate(compare(made_run("PPP"), made_run("P--", status="cancelled"))).exit_code == 101


def test_it_says_when_cases_checks_or_judge_differ():
    edited = made_run(
        "PP",
        case=lambda n: {"must_include": ["x"]} if n else {"expected": "y"},
        spec={"judge": Model(id="acme/judge"), "rubric": "Be kind"},
    )

    comparison = compare(made_run("PP"), edited)

    assert comparison.comparisons[0].notes + comparison.notes == [
        "The variables or expected text differ between the runs in 1 paired case.",
        "The checks differ between the runs in 1 paired case.",
        "The judge differs between the runs: none, then acme/judge.",
        "The judge's rubric differs between the runs.",
    ]


def test_single_variants_pair_whatever_their_names():
    (one,) = compare(made_run({"old": "P"}), made_run({"new": "F"})).comparisons

    assert (one.baseline, one.candidate, one.regressed) == ("old", "new", ["c0"])


def test_several_variants_pair_by_name_and_one_with_no_partner_is_a_gap():
    comparison = compare(made_run({"a": "P", "b": "F"}), made_run({"b": "F", "c": "P"}))

    assert [(one.baseline, one.candidate) for one in comparison.comparisons] == [("b", "b")]
    assert comparison.notes == [
        "Only in the baseline, so not compared: a.",
        "Only in the candidate, so not compared: c.",
    ]
    assert comparison_gate(comparison).exit_code == 101


@pytest.mark.parametrize(
    ("candidate", "why"),
    [
        (made_run("EE"), "2 with an error in the candidate only"),
        (made_run("UU"), "2 not graded"),
        (made_run("PP", case=lambda n: {"id": f"other{n}"}), "2 only in the candidate"),
    ],
)
def test_nothing_to_pair_is_an_error(candidate, why):
    with pytest.raises(InvalidInput, match=f"Nothing to pair.*{why}"):
        compare(made_run("PP"), candidate)


def test_runs_of_several_variants_need_one_in_common():
    with pytest.raises(InvalidInput, match=r"Nothing to pair.*no variant in common"):
        compare(made_run({"a": "PP", "b": "PP"}), made_run({"c": "PP", "d": "PP"}))


def test_a_runs_only_variant_is_set_against_each_of_the_others():
    alone, several = made_run({"a": "P" * 8}), made_run({"b": "P" * 8, "c": "F" * 8})

    forwards, backwards = compare(alone, several), compare(several, alone)

    assert [(one.baseline, one.candidate, one.verdict) for one in forwards.comparisons + backwards.comparisons] == [
        *[("a", "b", "inconclusive"), ("a", "c", "worse")],
        *[("b", "a", "inconclusive"), ("c", "a", "better")],
    ]
    assert backwards.sentence.startswith("Better: a is better than c;")


@pytest.mark.parametrize("script", ["app.py", "../lib/app.py:answer"])
def test_a_script_pairs_with_itself_under_the_absolute_path_of_another_checkout(script):
    old = made_run({f"file:///ci/checkout/{script.removeprefix('../')}": "P", "file:///ci/my-app.py": "F", "echo": "P"})
    new = made_run({f"file://{script}": "P", "file://my-app.py": "F", "echo": "P"})

    comparison = compare(old, new)

    assert (comparison.complete, [one.delta for one in comparison.comparisons]) == (True, [0, 0, 0])


@pytest.mark.parametrize("hidden", ["{{env.APP_TOKEN}}", "[redacted]"])
@pytest.mark.parametrize("order", [1, -1], ids=["as the baseline", "as the candidate"])
def test_a_name_that_once_held_a_secret_pairs_and_is_shown_as_it_is_today(hidden, order):
    name = f"exec:./app.sh --token {hidden}"
    runs = made_run({"exec:./app.sh --token SEKRET": "P", "echo": "F"}), made_run({name: "P", "echo": "F"})

    comparison = compare(*runs[::order])

    assert [(one.baseline, one.candidate, one.delta) for one in comparison.comparisons] == [
        (name, name, 0),
        ("echo", "echo", 0),
    ]
    assert (comparison.complete, "SEKRET" in comparison.model_dump_json()) == (True, False)


def test_names_that_differed_only_in_their_secrets_pair_in_order_and_take_no_others_partner():
    old = made_run({"app -x": "F", "app LONG-SEKRET": "P", "app SEKRET": "F"})
    new = made_run({"app {{env.A}}": "P", "app {{env.B}}": "F", "app -x": "F"})

    assert [one.delta for one in compare(old, new).comparisons] == [0, 0, 0]


@pytest.mark.parametrize("names", [["echo", "other"], ["other"], ["one", "other"]], ids=["left", "crossed", "refused"])
def test_a_name_without_a_partner_is_shown_without_its_secret(names):
    old = made_run({"exec:./app.sh --token SEKRET": "P", "echo": "P"})

    try:
        said = compare(old, made_run(dict.fromkeys(names, "P"))).model_dump_json()
    except InvalidInput as refusal:
        said = refusal.detail

    assert ("exec:./app.sh --token [redacted]" in said, "SEKRET" in said) == (True, False)


def test_a_comparison_says_that_cases_were_deleted_from_its_runs():
    comparison = compare(made_run("P", deleted_cases=3), made_run("P", deleted_cases=1))

    assert comparison.notes == [
        "3 cases were deleted after the baseline, and its figures leave them out.",
        "1 case was deleted after the candidate, and its figures leave it out.",
    ]


def test_identical_cases_are_one_observation():
    def case(n):
        return {"variables": {"input": f"question {max(n, 47)}"}}

    old, new = made_run("F" * 48 + "PP", case=case), made_run("P" * 48 + "FF", case=case)

    (only,) = compare(old, new).comparisons

    assert (only.verdict, only.cases, only.improved, only.regressed) == ("inconclusive", 3, ["c0"], ["c48", "c49"])
    assert only.notes == ["47 duplicates among the 50 paired cases: identical cases count once, which leaves 3."]
    assert new.run.summary.variants[0].pass_rate == 0.96
    assert made_run({"a": "F" * 48 + "PP", "b": "P" * 48 + "FF"}, case=case).run.summary.comparison.verdict == (
        "inconclusive"
    )


def test_identical_cases_are_averaged_as_repeats_are():
    def twins(n):
        return {"variables": {"input": n // 2}}

    (as_twins,) = compare(made_run("PPPFFFPF", case=twins), made_run("FFFPPFPP", case=twins)).comparisons
    (as_repeats,) = compare(made_run("PPPFFFPF", repeat=2), made_run("FFFPPFPP", repeat=2)).comparisons

    figures = {"cases", "delta", "interval", "p_value", "improved_count", "regressed_count"}
    assert as_twins.model_dump(include=figures) == as_repeats.model_dump(include=figures)


@pytest.mark.parametrize("field", ["provider_output", "expected", "prefix", "transform"])
def test_cases_that_differ_in_anything_but_their_names_are_not_duplicates(field):
    def case(n):
        return {"variables": {}, field: str(n)}

    assert compare(made_run("P" * 6, case=case), made_run("F" * 6, case=case)).verdict == "worse"


def test_repeats_lost_to_errors_are_a_gap():
    comparison = compare(made_run("P" * 10, repeat=5), made_run("PEEEE" * 2, repeat=5))
    assert comparison_gate(comparison).exit_code == 101


def test_with_no_metric_named_it_takes_the_one_that_moved():
    old, new = (
        made_run([{"status": "passed", "score": 1, "output": "a", "judge_score": score}] * 6) for score in (1, 0)
    )

    assert (compare(old, new, None).metric, compare(old, new, None).verdict) == ("judge", "worse")
    assert compare(old, old, None).metric == "pass"


def test_an_unknown_metric_is_refused():
    with pytest.raises(InvalidInput, match="pass, score, judge"):
        compare(made_run("P"), made_run("P"), "accuracy")


def test_later_variants_meet_the_first_with_holms_correction():
    comparison = compare_variants(made_run({"a": "P" * 6, "b": "F" * 6, "c": "P" * 6}))

    assert [(one.candidate, one.p_value) for one in comparison.comparisons] == [("b", 0.0625), ("c", 1)]
    assert comparison.sentence == "Inconclusive: none of 2 variants is clearly better or worse than a."


def test_one_worse_variant_decides_the_verdict():
    comparison = compare_variants(made_run({"a": "P" * 8 + "F" * 9, "b": "P" * 17, "c": "F" * 17}))

    assert comparison.sentence == "Worse: c is worse than a; 8 cases regressed and 0 improved (p = 0.008)."


def test_a_run_of_one_variant_has_nothing_to_compare_within_it():
    with pytest.raises(InvalidInput, match="one variant"):
        compare_variants(made_run("P"))


@pytest.mark.parametrize("with_cases", [True, False])
def test_a_run_read_back_from_its_file_has_not_changed(tmp_path, with_cases):
    view, path = made_run("PF", case=lambda n: {"must_include": ["x"]}), tmp_path / "baseline.json"
    write_report(view, path)
    if not with_cases:
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_bytes()).items() if k != "cases"}))

    (one,) = compare(ResultsFile(path), view).comparisons

    assert (one.cases, one.delta, one.notes) == (2, 0, [])
