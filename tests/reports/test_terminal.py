import io

import pytest
from rich.cells import cell_len

from promptgauge.analysis.calibration import calibrate
from promptgauge.analysis.compare import compare
from promptgauge.analysis.gate import apply_gate
from promptgauge.model.results.calibration import Judged
from promptgauge.reports.terminal.calibration import print_calibration
from promptgauge.reports.terminal.comparison import print_comparison
from promptgauge.reports.terminal.history import print_runs
from promptgauge.reports.terminal.run import print_run
from tests.support.made_runs import LETTERS, made_run, scored


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def plain_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def shown(printer, *args, **options):
    """The lines printed, with the spaces between columns closed up."""
    file = io.StringIO()
    printer(*args, file=file, **options)
    return [" ".join(line.split()) for line in file.getvalue().splitlines()]


def test_a_run_opens_with_its_verdict_and_ends_with_its_gate():
    view = made_run({"old": "P" * 8, "new": "F" * 8}, notes=["Replayed from a recording."])

    lines = shown(print_run, view, gate=apply_gate(view.run))

    assert lines[0] == "Worse: new is worse than old; 8 cases regressed and 0 improved (p = 0.008)."
    assert "Note: Replayed from a recording." in lines
    assert lines[-2:] == ["Gate failed", "new: 8 of 8 graded results failed."]


def test_an_average_says_how_few_results_it_covers_and_errors_are_grouped():
    lines = shown(print_run, made_run([*scored(0.5, 1), *"EEE"]), table=False)

    assert "Score mean 75%, min 50%, max 100% (2 of 5 scored)" in lines
    assert [line for line in lines if "Timed out" in line] == ["3 × Timed out"]


def test_weak_slices_flaky_cases_and_the_worst_outputs_are_named():
    lines = shown(print_run, made_run("PPPF", repeat=2, case=lambda n: {"metadata": {"kind": ["prose", "code"][n]}}))

    start = lines.index("Weak slices kind: code 50% of 2")
    assert lines[start + 1 : start + 6] == [
        *("Flaky cases case 1 passed 1 of 2", "Worst outputs 0% case 1", "wrong", "equals: Expected right", ""),
    ]
    assert lines[-2:] == ["case 1 1/2 wrong", "case 0 2/2 right"]


def test_a_run_with_only_a_judge_shows_its_scores_and_its_errors():
    lines = shown(print_run, made_run([*scored(0.2, 0.8, field="judge_score"), {**LETTERS["U"], "judge_error": "Bad"}]))

    assert "Judge mean 50%, min 20%, max 80% (2 of 3 scored)" in lines
    assert "1 × Judge: Bad" in lines


def test_the_table_is_bounded_and_puts_failures_first():
    lines = shown(print_run, made_run("P" * 500 + "F"))

    assert lines[-20] == "case 500 FAIL wrong"
    assert lines[-1] == "case 18 PASS right"


@pytest.mark.parametrize("variants", [1, 3, 20])
def test_long_and_wide_text_fits_80_columns(variants):
    failure = {**LETTERS["F"], "output": "長い出力\n" * 500}
    outcomes = {f"{'a-long-name/' * 6}{n}": [failure, "P", "E"] for n in range(variants)}
    file = Terminal()

    print_run(made_run(outcomes, case=lambda n: {"name": "名" * 200}), file=file)

    assert max(map(cell_len, file.getvalue().splitlines())) <= 80


def test_users_text_is_neither_markup_nor_an_escape_sequence():
    text = "[/b]:x:\x1b[2J\x9b\u202e"
    outcomes = {text: [{**LETTERS["F"], "output": text}, {"status": "error", "error": text}], "b": "PP"}
    view = made_run(outcomes, case=lambda n: {"name": text, "metadata": {text: text}}, suite_name=text, notes=[text])
    comparison = compare(made_run({text: "PP", "b": "PP"}), view)

    for lines in (
        shown(print_run, view, comparison=comparison, gate=apply_gate(view.run)),
        shown(print_comparison, comparison, view, view),
        shown(print_runs, [view.run]),
        shown(print_calibration, calibrate([Judged(id=text, label=True, score=0, output=text, reason=text)])),
    ):
        assert "[/b]:x:" in "".join(lines)
        assert not set("\x1b\x9b\u202e") & set("".join(lines))


def test_a_comparison_shows_each_regressed_output_before_and_after():
    baseline, candidate = made_run("PP"), made_run("PF")

    lines = shown(print_comparison, compare(baseline, candidate), baseline, candidate)

    assert lines[-4:] == ["case 1", "was right", "now wrong", "why equals: Expected right"]


def test_the_list_of_runs_keeps_ids_whole():
    run = made_run({"a": "PF", "b": "PP"}, id="0657a1b2c3d4e11223344", suite_name="A long name " * 9).run

    lines = shown(print_runs, [run])

    assert lines[1].startswith("0657a1b2c3d4e11223344 ")
    assert "completed 50–100%" in lines[1]


def test_a_calibration_shows_its_confusion_matrix_and_disagreements():
    rows = [Judged(id="a", label=True, score=0.9), Judged(id="b", label=False, score=0.7, reason="Sounds fine")]

    lines = shown(print_calibration, calibrate(rows))

    assert {"Should pass 1 0", "Should fail 1 0", "case b should fail, scored 70%", "judge Sounds fine"} <= set(lines)


@pytest.mark.parametrize(("letters", "weak"), [("FFFF", []), ("PFFF", ["kind: code 0% of 2"])])
def test_only_a_slice_below_its_variant_is_called_weak(letters, weak):
    view = made_run(letters, case=lambda n: {"metadata": {"kind": ["prose", "code"][n // 2]}})

    assert [line.removeprefix("Weak slices ") for line in shown(print_run, view) if "kind:" in line] == weak
