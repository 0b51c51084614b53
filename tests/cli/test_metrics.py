import json

import pytest

from tests.support.cases import passing

WORDS = {"type": "javascript", "value": "output.split(' ').length", "metric": "words"}
NAMED = {"type": "javascript", "value": "({pass: true, namedScores: {chars: output.length, debt: -output.length}})"}


def run(cli, prompt, name, *flags, cases=12):
    tests = [{"vars": {"text": "word " * n + "end"}} for n in range(cases)]
    cli.suite(
        tests,
        prompts=[prompt] if isinstance(prompt, str) else prompt,
        providers=["echo"],
        defaultTest={"assert": [WORDS, NAMED]},
    )
    return cli("eval", "-o", name, *flags)


def test_a_scripts_numbers_are_metrics_and_are_never_clamped(cli):
    ran = run(cli, "{{text}}", "results.json", "--verbose")

    last = cli.read()["results"][-1]
    assert (last["metrics"], last["score"]) == ({"words": 12, "chars": 58, "debt": -58}, 1)
    assert "mean 6.5, min 1, max 12 (12 of 12 scored)" in ran.stdout


@pytest.mark.parametrize(
    ("flags", "verdict", "delta", "code"),
    [(["words"], "better", 3, 0), (["words", "--lower-is-better"], "worse", 3, 100), (["debt"], "worse", -6, 100)],
)
def test_a_named_metric_is_compared_in_its_own_unit_and_either_direction(cli, flags, verdict, delta, code):
    run(cli, "{{text}}", "old.json")
    gated = run(cli, "a b c {{text}}", "new.json", "--baseline", "old.json", "--metric", *flags)
    compared = cli("compare", "old.json", "new.json", "--json", "--metric", *flags)

    (only,) = json.loads(compared.stdout)["comparisons"]
    assert (only["verdict"], only["delta"], compared.exit_code, gated.exit_code) == (verdict, delta, code, code)
    assert only["interval"][0] <= delta <= only["interval"][1]
    assert len(only["improved" if verdict == "better" else "regressed"]) == 12
    assert f": {delta:+} (95%" in gated.stdout


@pytest.mark.parametrize(("allowed", "code"), [(2, 100), (8, 0)])
def test_max_drop_is_in_the_metrics_unit(cli, allowed, code):
    run(cli, "{{text}}", "old.json")
    flags = ("--baseline", "old.json", "--metric", "words", "--lower-is-better", "--max-drop", allowed)

    gated = run(cli, "a b c {{text}}", "new.json", *flags)

    assert gated.exit_code == code
    assert f"A rise of more than {allowed} is {'not ' * bool(code)}ruled out" in gated.stdout


def test_a_few_cases_that_agree_rule_out_no_small_drop(cli):
    run(cli, "a " * 100 + "{{text}}", "old.json", cases=2)

    gated = run(
        cli,
        "a " * 100 + "{{text}}",
        "new.json",
        "--baseline",
        "old.json",
        "--metric",
        "words",
        "--max-drop",
        5,
        cases=2,
    )

    assert gated.exit_code == 100


def test_variants_of_one_run_are_compared_and_gated_by_the_metric(cli):
    ran = run(cli, ["{{text}}", "a {{text}}"], "results.json", "--metric", "words", "--lower-is-better")

    assert (ran.exit_code, cli.read()["summary"]["comparison"]["metric"]) == (100, "words")
    assert "by words (lower is better)" in cli("show").stdout


def test_tiny_costs_are_compared_with_lower_as_better(cli, fake):
    cli.suite(passing(8))
    for cost, name in ((2e-7, "old.json"), (3e-7, "new.json")):
        fake.script({"content": "ok", "cost": cost})
        cli("eval", "--no-cache", "-o", name)

    compared = cli("compare", "old.json", "new.json", "--metric", "cost")

    assert (compared.exit_code, compared.stdout[:6]) == (100, "Worse:")
    assert "+$0.0000001 " in compared.stdout


def test_a_latency_gate_is_not_answered_from_the_cache(cli, fake):
    cli.suite(passing(8))
    cli("eval", "-o", "old.json")
    fake.options.latency_ms = 400

    gated = cli("eval", "--baseline", "old.json", "--metric", "latency")

    assert (gated.exit_code, fake.stats.requests) == (100, 16)


def test_a_misspelt_metric_is_refused_before_any_call(cli, fake):
    run(cli, "{{text}}", "old.json")

    refused = cli("eval", "-r", "acme/small", "--baseline", "old.json", "--metric", "wrods")

    assert "Did you mean 'words'?" in refused.stderr
    assert (refused.exit_code, fake.stats.requests) == (1, 0)


def test_a_metric_that_nothing_could_report_is_refused_before_any_call(cli, fake):
    cli.suite([{"vars": {"text": "a"}, "assert": [{"type": "contains", "value": "a", "metric": "accuracy"}]}])

    refused = cli("eval", "--metric", "acuracy")

    assert ("Did you mean 'accuracy'?" in refused.stderr, fake.stats.requests) == (True, 0)
    assert cli("eval", "--metric", "accuracy").exit_code == 0


def test_named_scores_that_are_not_numbers_are_an_error(cli):
    check = {"type": "javascript", "value": "({pass: true, namedScores: {ratio: 0 / 0}})"}

    _, document = cli.evaluate([{"vars": {"text": "a"}, "assert": [check]}])

    assert "namedScores" in document["results"][0]["error"]
