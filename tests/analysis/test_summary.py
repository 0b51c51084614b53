import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.model.results.summary import Summary
from tests.support.made_runs import LETTERS, made_run, scored


def only(*args, **options):
    return made_run(*args, **options).run.summary.variants[0]


def test_an_error_enters_no_average():
    variant = only([*"PFUW", {"status": "error", "score": 0.0}])

    assert (variant.passed, variant.failed, variant.errors, variant.ungraded, variant.pending) == (1, 1, 1, 1, 1)
    assert (variant.total, variant.graded, variant.pass_rate, variant.mean_score) == (5, 2, 0.5, 0.5)
    assert variant.worst == ["c1", "c0"]


def test_a_variant_with_nothing_graded_has_no_figures():
    variant = only("EE")

    assert (variant.pass_rate, variant.pass_rate_interval, variant.mean_score, variant.worst) == (None, None, None, [])
    assert (variant.latency_ms, variant.total_tokens, variant.cost_usd) == (None, None, None)


def test_repeats_do_not_narrow_the_interval():
    variant = only("P" * 17 * 5 + "F" * 3 * 5, repeat=5)

    assert (variant.graded, variant.graded_cases) == (100, 20)
    assert variant.pass_rate_interval == pytest.approx((0.6396, 0.9476), abs=5e-5)


def test_a_case_that_lost_repeats_to_errors_weighs_as_much_as_any_other():
    variant = only("PPP" + "FEE", repeat=3, case=lambda n: {"metadata": {"kind": "all"}})

    assert (variant.pass_rate, variant.mean_score, variant.slices[0].pass_rate) == (0.5, 0.5, 0.5)


def test_flaky_cases_are_named_with_their_pass_counts():
    variant = only("PPP" + "PFP" + "FFF" + "PEP" + "FEP", repeat=3)

    assert [(one.case_id, one.passed, one.graded, one.position) for one in variant.flaky] == [
        ("c1", 2, 3, 4),
        ("c4", 1, 2, 12),
    ]


def test_the_worst_are_five_different_cases_each_at_its_lowest_repeat():
    variant = only(scored(0.9, 0.8, 0.2, 0.1, 1, 1, 0.3, 0.4, 0.6, 0.6, 0.5, 0.4), repeat=2)

    assert variant.worst == ["c1", "c3", "c5", "c4", "c0"]
    assert variant.worst_positions == [3, 6, 11, 8, 1]


@pytest.mark.parametrize("field", ["judge_score", "term_coverage"])
def test_without_checks_the_worst_go_by_what_else_was_measured(field):
    assert only([*scored(0.9, 0.1, 0.5, field=field), "U"]).worst == ["c1", "c2", "c0"]


def test_the_judge_outranks_term_coverage_and_checks_outrank_both():
    mixed = [*scored(0.0, field="term_coverage"), *scored(0.5, field="judge_score")]

    assert only(mixed).worst == ["c1"]
    assert only([*mixed, "P"]).worst == ["c2"]


def test_slices_come_weakest_first_and_a_list_counts_under_each_entry():
    metadata = [{"kind": "prose", "tags": ["a", "b"]}, {"kind": "code", "tags": ["a"]}, {"kind": "prose"}]

    slices = only("PFP", case=lambda n: {"metadata": metadata[n]}).slices

    assert [(one.key, one.value, one.graded, one.pass_rate) for one in slices] == [
        ("kind", "code", 1, 0),
        ("tags", "a", 2, 0.5),
        ("kind", "prose", 2, 1),
        ("tags", "b", 1, 1),
    ]


def test_a_key_with_more_than_50_values_is_not_sliced():
    summary = made_run("P" * 60, case=lambda n: {"metadata": {"fifty": n % 50, "more": n % 51}}).run.summary

    assert [one.key for one in summary.variants[0].slices] == ["fifty"] * 50
    assert summary.unsliced_keys == ["more"]


def test_a_summary_stays_small_whatever_the_metadata_and_keeps_the_weakest_slice():
    def wide(n):
        return {"metadata": {f"{key}{'键' * 200}": f"{n}{'值' * 200}" for key in range(220)}}

    summary = made_run({f"v{n}": "P" * 9 + "F" for n in range(5)}, case=wide).run.summary

    assert len(summary.model_dump_json().encode()) < 200_000
    assert (summary.variants[0].slice_count, summary.variants[0].slices[0].pass_rate) == (2000, 0)


def test_usage_adds_up_and_says_how_much_of_it_is_known():
    variant = only(
        [
            {**LETTERS["P"], "total_tokens": 10, "cost_usd": 0.25, "cached": True, "metrics": {"tone": 1}},
            {**LETTERS["P"], "total_tokens": 5, "judge_score": 0.4, "judge_cost_usd": 0.5, "metrics": {"tone": 0}},
            {**LETTERS["P"], "judge_error": "No verdict"},
        ]
    )

    assert (variant.total_tokens, variant.cost_usd, variant.priced, variant.cached) == (15, 0.25, 1, 1)
    assert (variant.judge_score.mean, variant.judge_score.count, variant.judge_errors) == (0.4, 1, 1)
    assert (variant.judge_cost_usd, variant.metrics["tone"].mean, variant.metrics["tone"].count) == (0.5, 0.5, 2)


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=60))
def test_latency_percentiles_agree_with_numpy(times):
    latency = only([{**LETTERS["P"], "latency_ms": ms} for ms in times]).latency_ms

    expected = np.percentile(times, [50, 90, 95, 99, 100], method="inverted_cdf")
    assert [latency.p50, latency.p90, latency.p95, latency.p99, latency.max] == list(expected)


def test_the_summary_holds_the_verdict_between_variants_with_only_a_few_cases_listed():
    (one,) = made_run({"old": "P" * 30, "new": "F" * 30}).run.summary.comparison.comparisons

    assert (one.verdict, one.regressed_count, len(one.regressed)) == ("worse", 30, 10)


def test_without_checks_the_verdict_between_variants_is_the_judges():
    outcomes = {"old": scored(*[0.4] * 8, field="judge_score"), "new": scored(*[0.7] * 8, field="judge_score")}

    comparison = made_run(outcomes).run.summary.comparison

    assert (comparison.metric, comparison.verdict) == ("judge", "better")


@given(st.text("PFEUW-", min_size=12, max_size=12), st.text("PFEUW-", min_size=12, max_size=12), st.integers(1, 3))
def test_any_run_adds_up_and_survives_json(first, second, repeat):
    summary = made_run({"a": first, "b": second}, repeat=repeat).run.summary

    assert [summary.passed, summary.failed, summary.errors] == [(first + second).count(letter) for letter in "PFE"]
    assert Summary.model_validate_json(summary.model_dump_json()) == summary
