import csv
import datetime
import gzip
import io
import json
import tracemalloc
import zipfile
from itertools import count

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.formats.suite.upload import UploadFindings, read_upload
from promptgauge.model.clock import Clock
from promptgauge.model.errors import InvalidInput
from tests.support.clocks import StoppedClock

ROWS = [{"input": "Zürich, or Bern?", "expected": "00420"}, {"input": 'two\n"lines"', "expected": "NA"}]
CSV = 'input,expected\n"Zürich, or Bern?",00420\n"two\n""lines""",NA\n'
SEMICOLONS = 'input;expected\nZürich, or Bern?;00420\n"two\n""lines""";NA\n'


def workbook(rows, **cells):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for reference, value in cells.items():
        book.active[reference] = value
    book.save(saved)
    return saved.getvalue()


SAVED = {
    "clean.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons.csv": SEMICOLONS,
    "declared.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "title.csv": "Cases, March\nExported by Ann,\n\n" + CSV,
    "blank-rows.csv": CSV.replace("00420\n", "00420\n\n,\n") + " , \n",
    "spare-columns.csv": CSV.replace("expected\n", "expected,,\n").replace("00420", "00420,,"),
    "joined.csv": CSV.replace("00420\n", "00420\ninput,expected\n"),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS, indent=2),
    "array.jsonl": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 2, "data": ROWS}),
    "rows.yaml": json.dumps(ROWS),
    "sheet.xlsx": workbook([["Cases"], [], ["input", "expected"], *(list(row.values()) for row in ROWS)]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_dataset_gives_the_same_cases_however_it_was_saved(project, name):
    content = SAVED[name] if name.endswith("xlsx") else SAVED[name].encode()

    cases = project.dataset(name, content)

    assert [(case.variables, case.expected) for case in cases] == [(row, row["expected"]) for row in ROWS]
    imported = [case.model_copy(update={"aliases": {"expected": "expected"}}) for case in cases]
    assert imported == read_upload(name, content) == read_upload("clean.csv", CSV.encode())


@given(
    st.lists(st.tuples(*[st.text('ab,;"\n\t| é', max_size=8).map("x".__add__)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_cells_come_back_as_they_were_written(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("input", "note"), *rows])

    assert [tuple(case.variables.values()) for case in read_upload("a.csv", text.getvalue().encode())] == rows


def test_spreadsheet_numbers_and_dates_read_as_excel_shows_them():
    content = workbook([["input", "b", "c", "d", "e"], [42, 0.1 + 0.2, True, datetime.date(2024, 3, 1), "007"]])

    assert list(read_upload("a.xlsx", content)[0].variables.values()) == ["42", "0.3", "TRUE", "2024-03-01", "007"]


def test_a_workbooks_cover_sheet_is_passed_over_unless_it_is_asked_for(project):
    book = openpyxl.Workbook()
    book.active.append(["About"])
    book.active.append(["Exported in March"])
    for row in (["input"], ["a"]):
        (book["Cases"] if "Cases" in book else book.create_sheet("Cases")).append(row)
    book.save(project.root / "a.xlsx")

    assert project.cases(datasets=["a.xlsx"])[0].variables == {"input": "a"}
    assert project.cases(datasets=["a.xlsx#1"], prompts=["Hi"])[0].variables == {"About": "Exported in March"}


def test_a_single_column_keeps_its_commas(project):
    cases = project.dataset("a.csv", "input\nHello, world\nYes, please\n")

    assert [case.variables["input"] for case in cases] == ["Hello, world", "Yes, please"]


def test_long_cells_and_arrays_stream_whole(project):
    rows = [{"input": f"{n} " + "x" * 140_000} for n in range(8)]
    project.write("a.csv.gz", gzip.compress("\n".join(["input", *(row["input"] for row in rows)]).encode()))
    project.write("a.json", json.dumps(rows))

    assert [case.variables for case in project.cases(datasets=["a.csv.gz", "a.json"])] == rows * 2


def test_flags_name_the_columns(project):
    (case,) = project.dataset(
        "a.csv",
        "Text,label,team\nHi,greeting,web\n",
        input_column="text",
        expected_column="label",
        metadata_columns=["team"],
    )

    assert (case.variables["input"], case.variables["expected"], case.expected) == ("Hi", "greeting", "greeting")
    assert (case.name, case.metadata, case.checks) == ("Hi", {"team": "web"}, [])


def test_openai_evals_rows(project):
    chat = [{"role": "user", "content": "2+2?"}]
    rows = [{"item": {"input": "Hi", "label": "x"}}, {"input": chat, "ideal": ["4", "four"]}]

    item, ideal = project.dataset("a.jsonl", "\n".join(map(json.dumps, rows)), checks=["exact:Hi"])
    (any_answer,) = project.dataset("b.jsonl", json.dumps(rows[1]), checks=["exact"])[0].checks

    assert item.variables == {"item": rows[0]["item"], "input": "Hi", "label": "x"}
    assert (ideal.variables["input"], ideal.expected, ideal.name) == (chat, "4", "2+2?")
    assert (any_answer.type, any_answer.value) == ("exact", ["4", "four"])


def test_columns_can_hold_terms_and_bounds(project):
    first, second = project.dataset("a.csv", 'input,mustInclude,maxChars\na,"x, y",20\nb,,\n')

    assert (first.variables, first.must_include, first.max_chars) == ({"input": "a"}, ["x", "y"], 20)
    assert (second.must_include, second.max_chars) == ([], None)


def test_an_upload_cannot_spell_a_scripts_path_with_a_template():
    row = {"vars": {"path": "file://own.js"}, "assert": [{"type": "javascript", "value": "{{path}}"}]}

    with pytest.raises(InvalidInput, match="only a suite on your own machine"):
        read_upload("a.jsonl", json.dumps(row).encode())


def test_a_list_in_a_flat_row_is_one_value(project):
    assert [case.variables for case in project.dataset("a.jsonl", '{"input": ["a", "b"]}')] == [{"input": ["a", "b"]}]


def test_ids_survive_reordering_and_repeats_get_a_suffix(project):
    first = project.dataset("a.csv", "input,n\na,1\nb,2\na,1\n")
    second = project.dataset("b.csv", "n,input\n2,b\n1,a\n")

    assert [case.id for case in first] == [second[1].id, second[0].id, f"{second[1].id}-2"]
    assert [case.id for case in project.dataset("c.csv", "id,input\n7,a\n7,b\n7-2,c\n")] == ["7", "7-2", "7-2-2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"input,n\na,1\nb,c,2\n", "a.csv:3: has more cells than the 2 named on line 1"),
        ("a.csv", b'input,n\n"a,1\nb,2\n', "a.csv:2: not valid CSV"),
        ("a.csv", b"input,input\na,b\n", "a.csv:1: two columns are named 'input'"),
        ("a.csv", "input\nZürich\n".encode("cp1252"), "a.csv: is not UTF-8 text"),
        ("a.csv", b"input,__expectd\na,b\n", "unknown column '__expectd'; did you mean '__expected'?"),
        ("a.csv", b"input,__expected\na,contians: a\n", "a.csv:2: unknown check 'contians'; did you mean 'contains'?"),
        ("a.csv", b"```csv\ninput,n\na,1\n```\n", "a.csv:4: is a Markdown code fence"),
        ("a.csv", b"input,n\n", "a.csv: holds no cases"),
        ("a.csv", b"text,n\na,1\n", "no case defines the variable 'input'; there are: n, text"),
        ("a.jsonl", b'{"input": "a"}\n{"input": }\n', "a.jsonl:2: not valid JSON"),
        ("a.jsonl", b'{"input": ' + b"[" * 90 + b"]" * 90 + b"}", "a.jsonl:1: is nested more than 64"),
        ("a.json", b'[\n{"input": "a"},\n{"input": "b"}', "a.json:3: ends before its list does"),
        ("a.json", b'[\n{"input": "a"},\n7]', "a.json:3: a row must be a mapping"),
        ("a.xlsx", b"input,n", "a.xlsx: is not a readable XLSX workbook"),
        ("a.txt", b"input", "a.txt is not a dataset"),
    ],
)
def test_a_bad_dataset_is_refused_with_its_place(project, name, content, message):
    project.write(name, content)

    (problem,) = project.problems(datasets=[name])

    assert message in problem


def test_a_row_that_a_check_cannot_grade_is_named(project):
    project.write("a.csv", "input,expected\na,b\nc,\n")

    (problem,) = project.problems(datasets=["a.csv"], checks=["exact"])

    assert problem.startswith("a.csv:3: ")


def test_the_list_of_problems_is_bounded(project):
    project.write("a.jsonl", "nonsense\n" * 500)

    assert project.problems(datasets=["a.jsonl"])[49:] == [
        "a.jsonl:50: not valid JSON: expected ident at column 2",
        "Stopped after 50 problems.",
    ]


def test_an_upload_reaches_no_file_and_no_environment(project, monkeypatch):
    monkeypatch.setenv("CANARY", "canary-5521")
    project.write("own.txt", "private")
    variables = {"a": "file://own.txt", "b": "{{env.CANARY}}"}

    assert read_upload("a.jsonl", json.dumps({"vars": variables}).encode())[0].variables == variables
    for value, message in [("file://own.txt", "names a file"), ("{{env.CANARY}}", "the variable 'env'")]:
        for name in ("a.jsonl", "a.yaml"):
            with pytest.raises(InvalidInput, match=message):
                read_upload(name, json.dumps({"assert": [{"type": "equals", "value": value}]}).encode())


def test_a_workbook_that_unpacks_too_far_is_refused():
    padded = io.BytesIO(workbook([["input"], ["a"]]))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("padding", bytes(129 * 2**20))

    for content in (padded.getvalue(), workbook([["input"], ["a"]], XFD1048576="stray")):
        with pytest.raises(InvalidInput, match="unpacks to more than 128 MB"):
            read_upload("a.xlsx", content)


def test_an_upload_of_endless_blank_lines_is_refused():
    with pytest.raises(InvalidInput, match="more than 2,000,000 lines"):
        read_upload("a.csv", b"input" + b"\n" * 3_000_000 + b"a")


def test_an_upload_cannot_name_a_function_of_the_server():
    with pytest.raises(InvalidInput, match="only a suite on your own machine"):
        read_upload("a.jsonl", b'{"vars": {}, "options": {"transform": "bound:x"}}')


def test_an_upload_over_the_limit_of_cases_is_refused():
    with pytest.raises(InvalidInput, match="holds more than 2 cases"):
        read_upload("a.csv", b"input\na\nb\nc\n", max_cases=2)


class HurriedClock(Clock):
    def __init__(self):
        self.now = count().__next__


@pytest.mark.parametrize(
    "rows",
    [
        [{"input": "a"}] * 50,
        [{"vars": {"a": list("abcdefgh"), "b": list("abcdefgh")}}],
        [{"vars": {}, "assert": [{"type": "javascript", "value": "true"}] * 50}],
    ],
)
def test_an_upload_that_takes_too_long_is_stopped(rows):
    with pytest.raises(InvalidInput, match=r"^a.json: takes more than 20 s to read; upload it in parts$"):
        read_upload("a.json", json.dumps(rows).encode(), clock=HurriedClock())


def test_a_yaml_upload_too_large_to_parse_in_time_is_refused():
    with pytest.raises(InvalidInput, match="larger than 4 MB"):
        read_upload("a.yaml", b"- a\n" * 1_100_000)


@pytest.mark.parametrize("column", ["expected", "Expected", "ideal"])
def test_a_cases_name_leaves_out_the_answer_whatever_its_column_is_called(project, column):
    (case,) = project.dataset("cases.csv", f"country,{column}\nNorway,Oslo\n", prompts=["{{country}}"])

    assert (case.name, case.expected) == ("Norway", "Oslo")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("place", range(4))
def test_a_cell_that_reads_like_a_column_does_not_become_the_header(name, place):
    rows = [[f"q{n}", f"a{n}", "Input" if n == place else "Other"] for n in range(4)]
    table, found = [["question", "answer", "topic"], *rows], UploadFindings()
    content = workbook(table) if name == "a.xlsx" else "\n".join(map(",".join, table)).encode()

    cases = read_upload(name, content, findings=found)

    assert ([list(case.variables.values()) for case in cases], found.notes) == (rows, [])


@pytest.mark.parametrize(
    "table", [[["word"], ["Up"], ["Input"], ["Down"]], [["word", ""], ["Up"], ["Left", " "], ["Down"]]]
)
def test_the_rows_of_a_single_column_are_not_a_title(table):
    cases = read_upload("a.xlsx", workbook(table))

    assert [case.variables["word"] for case in cases] == [row[0] for row in table[1:]]


def test_a_skipped_title_is_said():
    found = UploadFindings()

    read_upload("a.csv", SAVED["title.csv"].encode(), findings=found)

    assert found.notes == ["a.csv: the header is on line 4. Skipped as a title: 'Cases March / Exported by Ann'."]


def test_a_spreadsheets_spelling_of_a_column_means_the_same(project):
    content = 'Input,Must include,must_not_include,Maximum characters,Expected output\na,"x, y",z,20.0,b\n'

    for (case,) in (project.dataset("a.csv", content), read_upload("a.csv", content.encode())):
        assert (case.must_include, case.must_not_include, case.max_chars, case.expected) == (["x", "y"], ["z"], 20, "b")


def test_formatted_numbers_are_said_for_the_sheet_that_is_read():
    book, saved, found = openpyxl.Workbook(), io.BytesIO(), UploadFindings()
    book.active["A1"], book.active["A1"].number_format = 3, "0.00"
    sheet = book.create_sheet("Cases")
    sheet.append(["input", "rate", "day", "whole", "text"])
    sheet.append([420, 0.15, datetime.date(2024, 3, 1), 7, "5"])
    for column, code in zip("ABDE", ("00000", "0%", "0", "0.00"), strict=True):
        sheet[f"{column}2"].number_format = code
    book.save(saved)

    read_upload("a.xlsx", saved.getvalue(), findings=found)

    assert (found.sheets, found.sheet) == (["Sheet", "Cases"], "Cases")
    assert [note.partition(". To keep")[0] for note in found.notes] == [
        "a.xlsx: 1 cell is formatted as 00000, and formats are not kept: A2 is read as 420",
        "a.xlsx: 1 cell is formatted as 0%, and formats are not kept: B2 is read as 0.15",
    ]


@pytest.mark.parametrize(("rows_before", "quote"), [(0, b""), (0, b'"'), (70_000, b"")])
def test_a_cell_over_the_limit_is_refused_with_its_line(project, rows_before, quote):
    project.write("a.csv", b"input\n" + b"        \n" * rows_before + quote + b"x" * 80_000_000 + quote)

    (problem,) = project.problems(datasets=["a.csv"])

    assert problem.startswith(f"a.csv:{rows_before + 2}: this row has more than 64 MB")


WIDE = ",".join(["input", *(f"c{n}" for n in range(999))]).encode()
SWOLLEN = {
    "wrapped.json": (lambda: b'{"tests":[' + b"{}," * 9_000_000 + b"{}]}", "more than 3,000,000 values"),
    "line.jsonl": (lambda: b'{"input":[' + b"[]," * 9_000_000 + b"1]}", "more than 3,000,000 values"),
    "flow.yaml": (lambda: b"[" + b"{}," * 1_300_000 + b"{}]", "more than 500,000 values"),
    "commas.csv": (lambda: b"input,n\n" + b"ab," * 9_000_000, "more than 2,000,000 separators"),
    "short.csv": (lambda: WIDE + b"\na" * 99_000, "more than 3,000,000 cells"),
    "short.tsv": (lambda: WIDE.replace(b",", b"\t") + b"\na" * 99_000, "more than 3,000,000 cells"),
}


@pytest.mark.parametrize("name", SWOLLEN)
def test_an_upload_that_would_swell_in_memory_is_refused_first(name):
    content, message = SWOLLEN[name][0](), SWOLLEN[name][1]
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match=message):
            read_upload(name, content, clock=StoppedClock())
        assert tracemalloc.get_traced_memory()[1] < 150_000_000
    finally:
        tracemalloc.stop()


def test_a_run_is_told_of_a_skipped_title_and_an_unchosen_sheet(project):
    book = openpyxl.Workbook()
    for row in (["Cases"], ["input", "n"], ["a", 1]):
        book.active.append(row)
    book.create_sheet("Other")
    book.save(project.root / "a.xlsx")

    evaluation = project.load(datasets=["a.xlsx"])

    assert len(list(evaluation.cases)) == 1
    assert set(evaluation.local.notes) == {
        "a.xlsx: the header is on line 2. Skipped as a title: 'Cases'.",
        "a.xlsx: read the sheet 'Sheet', one of 2. Write a.xlsx#SHEET to choose.",
    }


def test_a_template_can_name_a_column_with_spaces_and_the_id_stays(project):
    content = "Customer question,Must include\nWhere?,Oslo\n"

    (named,) = project.dataset("a.csv", content, prompts=["{{customer_question}}"])
    (mapped,) = project.dataset("a.csv", content, input_column="Customer question")

    assert named.variables["customer_question"] == mapped.variables["input"] == "Where?"
    assert named.id == mapped.id == "e694511439b93cae"  # as 0.1.0 made it


@pytest.mark.parametrize(
    ("row", "word"),
    [
        ({"input": "a", "checks": [{"type": "is-json"}]}, "assert"),
        ({"variables": {"input": "a"}}, "vars"),
        ({"input": "a", "provider_output": "b"}, "providerOutput"),
    ],
)
def test_a_row_in_the_librarys_words_is_refused_with_a_files(project, row, word):
    project.write("a.jsonl", json.dumps(row))

    assert f"{word!r}" in " ".join(project.problems(datasets=["a.jsonl"]))


def test_numbers_that_are_read_as_one_term_get_a_note(project):
    content = 'input,Must include\na,"1, 2"\nb,"""1,000"""\nc,"ok, 100,200,404"\n'
    project.write("a.csv", content)
    findings = UploadFindings()

    read_upload("a.csv", content.encode(), findings=findings)

    note = (
        "a.csv:4: 100,200,404 is read as one term that must be included. "
        "For several, put a space after each comma: 100, 200, 404."
    )
    assert findings.notes == project.load(datasets=["a.csv"]).read_all().notes == [note]
