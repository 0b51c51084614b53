import csv
import io
import json
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from junitparser import JUnitXml

from promptgauge.model.errors import InvalidInput
from promptgauge.reports.files.write import FORMATS, check_report_path, report_format, write_report
from promptgauge.reports.report import Report
from tests.support.made_runs import LETTERS, made_run


def rendered(view, suffix):
    return b"".join(report_format(suffix).render(Report(view)))


def csv_of(view):
    return list(csv.DictReader(io.StringIO(rendered(view, ".csv").decode("utf-8-sig"), newline="")))


def junit_of(view):
    (suite,) = JUnitXml.fromstring(rendered(view, ".xml"))
    return suite


def test_json_is_the_run_document_with_one_result_a_line():
    content = rendered(made_run({"a": "PF", "b": "EP"}), ".json")

    document = json.loads(content)
    assert (document["id"], document["formatVersion"], document["summary"]["passed"]) == ("r1", 2, 2)
    assert [case["id"] for case in document["cases"]] == ["c0", "c1"]
    assert [result["status"] for result in document["results"]] == ["passed", "error", "failed", "passed"]
    assert [json.loads(line.rstrip(b",")) for line in content.splitlines()[-5:-1]] == document["results"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_can_hold_a_run_that_has_only_just_started(suffix):
    view = made_run("-", status="running")
    view.run.summary = None

    assert bool(rendered(view, suffix)) == (suffix != ".jsonl")


def test_stored_lines_are_written_as_they_are():
    view = made_run("P")
    view.result_lines = lambda: iter([b'{"stored": 1}\n', b'{"stored": 2}'])

    assert rendered(view, ".jsonl") == b'{"stored": 1}\n{"stored": 2}\n'
    assert json.loads(rendered(view, ".json"))["results"] == [{"stored": 1}, {"stored": 2}]


@given(st.text())
def test_any_output_survives_json_and_csv_and_leaves_the_xml_valid(output):
    view = made_run([{**LETTERS["F"], "output": output}], case=lambda n: {"name": output})

    assert json.loads(rendered(view, ".jsonl"))["output"] == output
    assert csv_of(view)[0]["output"] in (output, f"'{output}")
    assert len(list(junit_of(view))) == 1


@pytest.mark.parametrize("text", ["=20+22", " @SUM(1,2)", "+A1", "-2+3", "\t=1", "\n=1"])
def test_no_csv_cell_runs_as_a_formula(text):
    view = made_run(
        [{**LETTERS["P"], "output": text, "judge_reason": text}],
        case=lambda n: {"name": text, "variables": {"t": text}},
    )

    (row,) = csv_of(view)

    assert {row[column] for column in ("output", "judgeReason", "caseName", "variables.t")} == {f"'{text}"}


@pytest.mark.parametrize("text", ["-5", "+3.5", "-1e5", "a=b"])
def test_a_plain_number_in_csv_is_left_alone(text):
    assert csv_of(made_run([{**LETTERS["P"], "output": text}]))[0]["output"] == text


def test_csv_rows_carry_their_own_case_and_an_error_has_no_score():
    view = made_run({"a": "F-E", "b": "P-P"}, case=lambda n: {"metadata": {"n": n}})

    assert [(row["metadata.n"], row["score"], row["reason"]) for row in csv_of(view)] == [
        ("0", "0.0", "equals: Expected right"),
        ("0", "1.0", ""),
        ("2", "", "Timed out"),
        ("2", "1.0", ""),
    ]


def test_with_repeats_csv_gives_each_cases_pass_count():
    rows = csv_of(made_run({"a": "PF", "b": "PE"}, repeat=2))

    assert [f"{row['passedRepeats']}/{row['gradedRepeats']}" for row in rows] == ["1/2", "1/2", "1/1", "1/1"]


def test_junit_tells_failures_from_errors_and_skips():
    suite = junit_of(made_run("PFEUW"))

    assert (suite.name, suite.tests, suite.failures, suite.errors, suite.skipped) == ("Tickets", 5, 1, 2, 1)
    assert [[(type(one).__name__, one.message) for one in case.result] for case in suite][:3] == [
        [],
        [("Failure", "equals: Expected right")],
        [("Error", "Timed out")],
    ]


def test_junit_keeps_markup_as_text_and_replaces_what_xml_cannot_hold():
    (case,) = junit_of(made_run([{**LETTERS["P"], "output": '<a b="c">]]>&\r\n\x00\x1b\uffff'}]))

    assert case.system_out == '<a b="c">]]>&\r\n\ufffd\ufffd\ufffd'


def test_a_report_is_written_into_a_new_folder_whatever_the_case_of_its_extension(tmp_path):
    write_report(made_run("P"), tmp_path / "new" / "Results.JSON")

    assert [json.loads(path.read_bytes())["id"] for path in (tmp_path / "new").iterdir()] == ["r1"]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupted():
        yield b"{}"
        raise KeyboardInterrupt

    view, path = made_run("P"), tmp_path / "baseline.json"
    view.result_lines = interrupted
    path.write_text("old")

    with pytest.raises(KeyboardInterrupt):
        write_report(view, path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_a_private_file_stays_private_when_replaced(tmp_path):
    path = tmp_path / "results.csv"
    path.touch(0o600)

    write_report(made_run("P"), path)

    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [("results.txt", r"must end in one of \.json"), ("folder.json", "not a file"), ("file/r.json", "not a folder")],
)
def test_a_path_that_cannot_take_a_report_is_refused(tmp_path, name, message):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "file").touch()

    with pytest.raises(InvalidInput, match=message):
        check_report_path(tmp_path / name)


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".csv", ".xml", ".md"])
def test_writing_20_megabytes_of_outputs_takes_under_3(tmp_path, suffix):
    view = made_run([{**LETTERS["F"], "output": "x" * 40_000}] * 500)

    tracemalloc.start()
    write_report(view, tmp_path / f"big{suffix}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 3_000_000
