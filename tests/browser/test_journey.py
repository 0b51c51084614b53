import json

import pytest
from playwright.sync_api import expect

from tests.support.sites import serving


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def fill(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(text)


def build_suite(page):
    page.goto("/")
    fill(page, Name="Capitals")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Evaluation suite created.")).to_be_visible()
    expect(page.locator("#suites")).to_contain_text("0 cases · 0 runs")


def add_cases(page):
    fill(page, Case_name="France", Input="Capital of France?", Expected_output_or_key_terms="Paris")
    page.get_by_label("Must include (comma separated)").fill("Paris")
    press(page, "Add case")
    expect(page.get_by_text("Assertions configured")).to_be_visible()
    fill(page, Case_name="Chat", Input="Hello")
    press(page, "Add case")
    expect(page.get_by_text("No deterministic assertions")).to_be_visible()


@pytest.mark.parametrize("plan", ["owner", "pro"])
def test_a_suite_is_built_run_read_and_deleted(served, open_page, fake, plan):
    fake.script("It is Paris.", model="acme/good")
    fake.script({"status": 400, "body": {"error": {"message": "No such model"}}}, model="acme/gone")
    fake.script('{"score": 80, "reason": "Right and short."}', model="acme/judge")
    page = open_page(served.visitor(plan))
    build_suite(page)
    expect(page.get_by_role("button", name="Run comparison")).to_be_disabled()
    expect(page.get_by_label("OpenRouter model IDs")).to_have_value("openrouter/free")

    fill(page, OpenRouter_model_IDs="acme/good, acme/gone", Optional_judge_model_ID="acme/judge")
    add_cases(page)
    expect(page.locator("#calls")).to_have_text("8 calls")
    page.get_by_role("button", name="Run comparison").dblclick()

    expect(page.locator("#outcome")).to_have_text("Completed 4 model checks. 2 of 4 results ended in an error.")
    good, gone = page.locator(".grid tbody tr").first.locator("td").all()
    for text in (
        "It is Paris.",
        "100% term coverage",
        "100% assertions",
        "80% judge",
        "Judge: Right and short.",
        " ms · ",
    ):
        expect(good).to_contain_text(text)
    expect(gone.locator(".bad")).to_contain_text("No such model")

    good.get_by_role("link").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Answer this request: Capital of France?")
    press(page, "Pass")
    expect(page.get_by_role("button", name="Pass")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Escape")
    expect(good).to_contain_text("Marked pass")
    expect(good.get_by_role("link")).to_be_focused()

    page.get_by_label("Edit France").click()
    fill(page.get_by_role("dialog"), Case_name="Paris")
    press(page, "Save case")
    page.get_by_label("Delete Paris").click()
    expect(page.get_by_role("dialog")).to_contain_text("its results in every run go too")
    press(page, "Delete case")
    expect(page.locator("#suites")).to_contain_text("1 case · 1 run")
    expect(page.locator(".grid tbody tr")).to_have_count(1)

    page.get_by_role("link", name="Delete suite").click()
    press(page, "Delete suite")
    expect(page.get_by_text("No suites yet.")).to_be_visible()


def test_a_free_account_builds_and_enhances_but_is_offered_an_upgrade(home, open_page, fake):
    fake.script("Answer briefly: {{input}}")
    with serving(home, fake.env | {"PROMPTGAUGE_OPERATOR_CONTACT": "it@example.com"}) as served:
        page = open_page(served.visitor("free"), java_script_enabled=False)
        build_suite(page)
        add_cases(page)
        expect(page.get_by_role("button", name="Run comparison")).to_have_count(0)
        page.get_by_text("Upgrade to Pro").click()
        expect(page.get_by_text("Ask it@example.com")).to_be_visible()

        press(page.locator("#prompt"), "Enhance")
        press(page, "Discard")
        expect(page.get_by_label("Prompt template")).to_have_value("Answer this request:\n{{input}}")
        press(page, "Enhance")
        press(page, "Accept")
        expect(page.locator("#prompt pre")).to_have_text("Answer briefly: {{input}}")


def test_progress_is_live_and_spares_what_is_being_typed(served, open_page, fake):
    fake.script({"content": "question", "delay_ms": 1500}, model="acme/slow")
    visitor = served.visitor("owner")
    page = open_page(visitor)
    page.goto(visitor.suite(cases=1))
    fill(page, OpenRouter_model_IDs="acme/slow")
    press(page, "Run comparison")
    expect(page.get_by_role("button", name="Running models...")).to_be_disabled()
    fill(page, Case_name="half typed")

    expect(page.locator("#outcome")).to_have_text("Completed 1 model check.")
    expect(page.get_by_label("Case name")).to_have_value("half typed")
    expect(page.get_by_label("Case name")).to_be_focused()


def test_a_run_outlives_its_tab_and_can_be_cancelled_from_another(served, open_page, fake):
    fake.script({"content": "question", "delay_ms": 1500})
    visitor = served.visitor("pro")
    suite = visitor.suite(cases=10)
    page = open_page(visitor)
    page.goto(suite)
    press(page, "Run comparison")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.close()

    page = open_page(visitor)
    page.goto(suite)
    press(page, "Cancel")

    expect(page.locator("#history")).to_contain_text("Cancelled")
    assert len(fake.requests) < 10


def test_cases_are_added_one_after_another_by_keyboard_alone(served, open_page):
    visitor = served.visitor("pro")
    page = open_page(visitor)
    page.goto(visitor.suite())
    page.get_by_label("Case name").focus()

    for number, name in enumerate("ab", 1):
        for key in [name, "Tab", "x", "Tab", "Tab", "Enter"]:
            page.keyboard.press(key)
        expect(page.locator(".cases li")).to_have_count(number)
        expect(page.get_by_label("Case name")).to_be_focused()


def test_an_import_takes_the_columns_as_typed(served, open_page):
    visitor = served.visitor("pro")
    suite = visitor.suite()
    page = open_page(visitor)
    page.goto(visitor.post(f"{suite}/import", files={"file": ("a.csv", "ask,topic\nWhere?,places")}).url.path)
    fill(page, Expected_column="topic")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="places", exact=True)).to_be_visible()

    fill(page, Input_column="ask")
    press(page, "Update preview")
    press(page, "Add 1 case")

    expect(page.get_by_text("Test cases imported.")).to_be_visible()
    [case] = visitor.get(f"/api/evaluations/{suite.rpartition('/')[2]}/cases").json()["items"]
    assert (case["input"], case["expected"]) == ("Where?", "places")


def test_long_results_are_read_from_their_start_with_the_marks_in_reach(served, open_page, fake):
    fake.script("line\n" * 200)
    visitor = served.visitor("pro")
    page = open_page(visitor)
    page.goto(visitor.run(visitor.suite(cases=3), "a/b"))
    page.locator("#open-0").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("button", name="Pass")).to_be_in_viewport()
    dialog.get_by_text("Exact prompt").scroll_into_view_if_needed()

    dialog.get_by_role("link", name="Next case").press("Enter")

    expect(dialog.get_by_role("heading")).to_have_text("case 1")
    expect(dialog.get_by_text("Output", exact=True)).to_be_in_viewport()


def test_the_account_page_makes_keys_and_exports(served, open_page):
    visitor = served.visitor("pro")
    visitor.suite()
    page = open_page(visitor)
    page.goto("/app/account")
    press(page, "Create key")
    bearer = {"Authorization": f"Bearer {page.locator('#new-key').inner_text()}"}
    assert visitor.get("/api/account", headers=bearer).json()["plan"] == "pro"

    page.locator("summary", has_text="Revoke").click()
    press(page, "Revoke key")
    expect(page.get_by_text("API key revoked.")).to_be_visible()
    assert visitor.get("/api/account", headers=bearer).status_code == 401

    press(page, "Export my data")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert [suite["name"] for suite in json.loads(download.value.path().read_bytes())["suites"]] == ["Tickets"]
