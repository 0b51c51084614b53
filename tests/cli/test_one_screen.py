import json

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from rich.cells import cell_len

from promptgauge_cli.main import promptgauge

CASES = [{"vars": {"n": f"n{n}"}, "assert": [{"type": "contains", "value": "good"}]} for n in range(9)]
CASES.append({"description": "brief", "vars": {"n": "n9"}, "assert": [{"type": "not-contains", "value": "good"}]})


def screen(*args):
    """The exit code and the lines, at 80 columns."""
    done = CliRunner().invoke(promptgauge, ["eval", *args], catch_exceptions=False, env={"COLUMNS": "80"})
    lines = done.stdout.splitlines()
    assert sum(max(-(-cell_len(line) // 80), 1) for line in lines) <= 40 or "--verbose" in args
    return done.exit_code, [" ".join(line.split()) for line in lines]


def test_an_edit_ends_with_its_diff_the_cases_that_moved_and_the_verdict(cli):
    cli.suite(CASES, prompts=["Be fair.\nbad {{n}}"], providers=["echo"])
    screen()
    cli.suite(CASES, prompts=["Be fair.\ngood {{n}}"], providers=["echo"])

    code, lines = screen()

    start = next(n for n, line in enumerate(lines) if line.startswith("Since the previous run"))
    assert lines[start + 1 : start + 5] == [
        *("Prompt - bad {{n}}", "+ good {{n}}", "Regressed brief", "Be fair. bad n9 → Be fair. good n9"),
    ]
    assert "Better: 9 cases improved and 1 regressed (p = 0.02)." in lines[-7:]
    assert (code, "Gate failed" in lines) == (100, False)
    assert cli(*lines[-2].split()[2:]).stdout.startswith("Better: 9 cases improved")


def test_the_previous_run_informs_and_does_not_gate(cli):
    cli.suite(CASES[:9], prompts=["good {{n}}"], providers=["echo"])
    screen()

    code, lines = screen("-p", "bad {{n}}", "--min-pass-rate", "0")

    assert "Worse: 9 cases regressed and 0 improved (p = 0.004)." in lines
    assert (code, "Gate held" in lines) == (0, True)


def test_a_filtered_run_and_one_of_only_errors_are_passed_over(cli):
    cli.suite(CASES, prompts=["bad {{n}}"], providers=["echo"])
    first = screen()[1][0].split()[-1]
    _, filtered = screen("-n", "2", "-p", "good {{n}}")
    screen("--model", "exec:false")

    _, lines = screen()

    assert not [line for line in filtered if line.startswith("Cases")]
    assert [line for line in lines if line.startswith(f"Since the previous run, {first}")]
    assert "Changed nothing in the prompts, models or cases" in lines


def test_a_changed_model_setting_case_and_check_are_named(cli):
    cli.suite(CASES[:4], prompts=["{{n}}"], providers=[{"id": "acme/small", "config": {"temperature": 0}}])
    screen()
    rechecked = [{**CASES[0], "assert": [{"type": "contains", "value": "n"}]}, *CASES[1:3], *CASES[4:6]]
    cli.suite(rechecked, prompts=["{{n}}"], providers=[{"id": "acme/large", "config": {"temperature": 1}}])

    _, lines = screen()

    assert {"Model acme/small → acme/large", "Setting temperature: 0 → 1", "Cases 2 added, 1 removed"} <= set(lines)
    assert "Checks changed in 1 case" in lines


def test_a_change_at_the_end_of_a_long_line_is_in_sight(cli):
    cli.suite(CASES[:1], providers=["echo"])
    screen("-p", "word " * 100 + "{{n}} before")

    _, lines = screen("-p", "word " * 100 + "{{n}} after")

    assert [line for line in lines if line.startswith("+ …") and line.endswith("after")]


@pytest.mark.parametrize("variants", [1, 4, 30])
def test_any_run_fits_the_screen_and_keeps_its_ending(cli, variants):
    cases = [{**case, "description": f"名{n}" * 90, "metadata": {"kind": n % 3}} for n, case in enumerate(CASES)]
    for word in ("bad", "good"):
        texts = ("\n".join(f"{word} {v} {line} {{{{n}}}}" for line in range(50)) for v in range(variants))
        prompts = [{"label": f"{'a-long-name/' * 3}{v}", "raw": text} for v, text in enumerate(texts)]
        cli.suite(cases, prompts=prompts, providers=["echo"])
        _, lines = screen()

    assert [line for line in lines[-12:] if line.startswith(("Better", "Inconclusive"))]
    assert lines[-1].startswith("promptgauge show")


def test_verbose_has_the_rest_but_no_figure_that_cannot_matter(cli):
    (cli.path / "cases.json").write_text(json.dumps([{"input": "a", "expected": "a"}, {"input": "b", "expected": "c"}]))

    _, lines = screen("-t", "cases.json", "--model", "echo", "--check", "exact", "--verbose")

    assert "Cases" in lines
    assert not [line for line in lines if line.startswith(("Score", "Term coverage"))]


def test_markdown_shows_the_prompts_diff_as_inert_text(cli):
    cli.suite(CASES, prompts=["Be fair.\nbad {{n}}"], providers=["echo"])
    cli("eval")

    cli("eval", "-p", "Be fair.\n```\n@team good {{n}}", "--baseline", "latest", "-o", "comment.md")

    blocks = [token for token in MarkdownIt().parse((cli.path / "comment.md").read_text()) if token.type == "fence"]
    assert [block.content for block in blocks] == ["  Be fair.\n- bad {{n}}\n+ ```\n+ @team good {{n}}\n"]


def test_a_variant_that_gains_or_loses_a_neighbour_is_set_against_itself(cli):
    cli.suite(CASES[:9], prompts=["bad {{n}}", "good {{n}}"], providers=["echo"])
    screen("-p", "good {{n}}")

    (_, added), (_, removed) = screen(), screen("-p", "good {{n}}")

    assert {"Variants added prompt 1", "Inconclusive: no case changed, out of 9 paired."} <= set(added)
    assert {"Variants removed prompt 1", "Inconclusive: no case changed, out of 9 paired."} <= set(removed)


def test_a_case_that_moved_with_the_same_output_gives_the_reason(cli):
    cli.suite(CASES[:1], prompts=["good"], providers=["echo"])
    screen()

    _, lines = screen("--check", "contains:better")

    assert [line for line in lines if line.startswith("The same output. Now: contains: The output does not")]


def test_a_sample_says_once_that_it_is_one(cli):
    cli.suite(CASES, prompts=["bad {{n}}"], providers=["echo"])
    screen()

    _, lines = screen("--sample", "4", "--seed", "1", "-p", "good {{n}}")

    assert [line for line in lines if line.startswith("Note")] == [
        "Note: A partial run: only a random 4 of 10 cases (seed 1)."
    ]


def test_cases_pair_in_any_order(cli):
    cli.suite(CASES[:8], prompts=["bad {{n}}"], providers=["echo"])
    screen()
    cli.suite([CASES[6], CASES[2], CASES[8], CASES[7], *CASES[3:6], CASES[1]], prompts=["good"], providers=["echo"])

    _, lines = screen()

    assert {"Cases 1 added, 1 removed", "Better: 7 cases improved and 0 regressed (p = 0.02)."} <= set(lines)


def test_a_regrade_is_the_previous_run_only_if_it_graded_the_last_outputs_in_the_same_way(cli):
    cli.suite(CASES[:9], prompts=["good {{n}}"], providers=["echo"])
    first = screen()[1][0].split()[-1]
    cli("regrade", "latest", "--check", "contains:never")

    _, plain = screen()
    cli("regrade", "latest", "--check", "contains:never")
    _, strict = screen("--check", "contains:never")
    screen("-p", "other {{n}}")
    cli("regrade", first)
    _, after_an_old_one = screen("-p", "other {{n}}")

    for lines in (plain, strict, after_an_old_one):
        assert "Inconclusive: no case changed, out of 9 paired." in lines


def test_a_named_metric_alone_sets_no_gate(cli):
    cli.suite(CASES, prompts=["good {{n}}"], providers=["echo"])

    code, lines = screen("--metric", "latency")

    assert (code, "Gate failed" in lines) == (100, False)


def test_with_four_variants_each_one_that_moved_has_its_verdict(cli):
    cli.suite(CASES[:9], prompts=[f"{word} {{{{n}}}}" for word in ("a", "good", "c", "good d")], providers=["echo"])
    screen()
    cli.suite(CASES[:9], prompts=[f"{word} {{{{n}}}}" for word in ("good a", "good", "c", "d")], providers=["echo"])

    _, lines = screen()

    assert [line.split()[:3] for line in lines if " 9 0 9" in line or " 0 9 9" in line][-2:] == [
        ["prompt", "1", "better"],
        ["prompt", "4", "worse"],
    ]
