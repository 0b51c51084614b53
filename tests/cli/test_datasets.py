"""A dataset's cells reach the run as they were typed, whatever its size."""

import json
import os

import openpyxl
import pytest

from tests.support.cases import JUDGED, outputs, statuses, verdict


def test_a_csv_saved_by_excel_keeps_its_first_column(cli):
    text = "city,__expected\r\nZürich,contains:Zürich\r\nOslo,contains:Bergen\r\n"
    (cli.path / "bom.csv").write_bytes(text.encode("utf-8-sig"))

    _, document = cli.evaluate("file://bom.csv", prompts=["City: {{city}}"])

    assert (statuses(document), outputs(document)) == (["passed", "failed"], ["City: Zürich", "City: Oslo"])


@pytest.mark.parametrize("name", ["typed.csv", "typed.xlsx"])
def test_cells_stay_as_typed_and_a_blank_one_is_no_check(cli, name):
    text = "code,note,__expected\n00420,NA,00420/NA\n1.50,None,1.50/None\n12,null,12/null\n3,spare,\n"
    (cli.path / "typed.csv").write_text(text)
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(cli.path / "typed.xlsx")

    _, document = cli.evaluate(f"file://{name}", prompts=["{{code}}/{{note}}"])

    assert statuses(document) == ["passed"] * 3 + ["ungraded"]


def test_data_with_template_syntax_reaches_the_model_and_the_judge_untouched(cli, fake, monkeypatch):
    monkeypatch.setenv("PG_CANARY", "canary-5521")
    texts = ["sum {{ 6 * 7 }}", "rate {% per year", "Heading {#intro}", "key {{ env.PG_CANARY }}"]
    cli.lines("braces.jsonl", [{"vars": {"text": text}} for text in texts])
    fake.script(verdict(True, 1))

    _, document = cli.evaluate("file://braces.jsonl", defaultTest=JUDGED)

    asked = json.dumps(fake.requests)
    assert (statuses(document), outputs(document)) == (["passed"] * 4, texts)
    assert [text in asked for text in (*texts, "canary-5521")] == [True] * 4 + [False]


@pytest.mark.slow
def test_memory_stays_level_as_a_run_of_large_cases_grows(cli):
    checks = {"assert": [{"type": "contains", "value": "END"}]}
    cli.suite("file://big.csv", prompts=["{{id}} {{body}}"], providers=["echo"], defaultTest=checks)
    peaks = []
    for count in (500, 2000):
        with (cli.path / "big.csv").open("w") as file:
            file.write("id,body\n")
            file.writelines(f"{n},{'x' * 140_000}END\n" for n in range(count))

        _, status, usage = os.wait4(cli.start("eval", "--no-table", "-o", "results.jsonl").pid, 0)

        with (cli.path / "results.jsonl").open() as lines:
            assert (status, [json.loads(line)["status"] for line in lines]) == (0, ["passed"] * count)
        peaks.append(usage.ru_maxrss)
    assert peaks[1] < 1.3 * peaks[0]
