import io
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from promptgauge.suites.suites import Suites
from tests.browser.test_journey import press


@pytest.fixture
def upload(served, open_page):
    def upload(name, content, plan="owner", **suite):
        visitor = served.visitor(plan)
        page, address = open_page(visitor), visitor.suite(**suite)
        page.goto(address)
        page.get_by_role("link", name="Import a file").click()
        buffer = content.encode() if isinstance(content, str) else content
        page.get_by_label("Dataset file").set_input_files({"name": name, "mimeType": "text/plain", "buffer": buffer})
        press(page, "Preview")
        expect(page.get_by_role("heading", name=f"Preview of {name}")).to_be_visible()
        page.stored = lambda: Suites(visitor.backend, visitor.account).cases(address.rpartition("/")[2]).items
        page.run = lambda: visitor.get(f"{visitor.run(address)}/report/jsonl").json()
        return page

    return upload


def sees(page, text):
    expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()


def rows(count):
    return "input\n" + "".join(f"row {n}\n" for n in range(count))


def test_a_sheet_is_chosen_and_previewed_with_its_title_and_formats_said(upload):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["input"])
    book.active.append(["from the first"])
    sheet = book.create_sheet("March")
    for row in (["Orders in March"], ["input", "expected"], [420, 0.15]):
        sheet.append(row)
    sheet["A3"].number_format, sheet["B3"].number_format = "00000", "0%"
    book.save(saved)
    page = upload("a.xlsx", saved.getvalue())
    expect(page.get_by_label("Sheet")).to_have_value("Sheet")

    page.get_by_label("Sheet").select_option("March")
    press(page, "Add 1 case")

    for text in ("Nothing has been added yet", "as a title: 'Orders in March'", "formatted as 00000", "read as 0.15"):
        sees(page, text)
    press(page, "Add 1 case")
    sees(page, "Test cases imported.")
    assert [case.variables["input"] for case in page.stored()] == ["420"]


def test_a_missing_or_empty_input_stops_at_the_preview(upload):
    page = upload("a.csv", "ask,topic\nWhere?,places\n ,people\n")
    sees(page, "The prompt uses input, which these cases lack.")
    expect(page.get_by_role("button", name=re.compile(r"Add (the|\d)"))).to_have_count(0)

    page.get_by_label("Input column").fill("ask")
    press(page, "Update preview")
    sees(page, "See line 3.")
    expect(page.get_by_role("button", name=re.compile(r"Add (the|\d)"))).to_be_disabled()

    page.get_by_label("Leave out the 1 row with no input").check()
    press(page, "Update preview")
    press(page, "Add 1 case")
    sees(page, "Test cases imported.")
    assert [case.name for case in page.stored()] == ["Where?"]


def test_a_spreadsheets_columns_are_usable_and_mapped(upload):
    page = upload(
        "a.csv", 'Customer question,Must include\nWhere?,"Q, Oslo"\n', promptTemplate="Q: {{customer_question}}"
    )
    sees(page, "A prompt can use {{customer_question}}")

    press(page, "Add 1 case")

    sees(page, "Test cases imported.")
    result = page.run()
    assert (page.stored()[0].must_include, result["output"], result["status"]) == (["Q", "Oslo"], "Q: Where?", "failed")

    page.reload()
    press(page, "Undo import")
    assert len(page.stored()) == 1
    page.get_by_label("Delete their results too").check()
    press(page, "Undo import")
    sees(page, "Import undone.")


def test_the_preview_says_how_many_fit_and_adds_those(upload):
    page = upload("a.csv", rows(25), plan="pro")
    sees(page, "20 of 25 fit.")

    page.get_by_role("button", name="Add the first 20").dblclick()

    sees(page, "This added 20 cases, and the suite now has 20.")
    assert [case.name for case in page.stored()] == [f"row {n}" for n in range(20)]


@pytest.mark.parametrize("count", [3, 200])
def test_an_import_is_undone_later(upload, count):
    page = upload("a.csv", rows(count), cases=1)
    press(page, f"Add {count} cases")
    sees(page, f"the suite now has {count + 1}.")
    page.get_by_role("link", name="Go to the suite").click()
    page.get_by_role("link", name="Import a file").click()
    page.get_by_role("link", name="a.csv").click()

    press(page, "Undo import")

    sees(page, "Import undone.")
    assert [case.name for case in page.stored()] == ["case 0"]
