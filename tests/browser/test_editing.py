"""Nothing that is typed or saved is lost, and what a form shows is what is sent."""

import pytest
from playwright.sync_api import expect

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sessions import Sessions
from promptgauge.model.inputs.case import Case
from promptgauge.suites.suites import Suites
from tests.browser.test_journey import fill, press


class Bench:
    """A suite of the owner's, and a tab to open it in."""

    def __init__(self, visitor, page):
        self.visitor, self.page, self.address = visitor, page, visitor.suite()
        self.suites, self.id = Suites(visitor.backend, visitor.account), self.address.rpartition("/")[2]
        self.dialog = page.get_by_role("dialog")

    def open(self, *variables, template=None, aliases=None):
        cases = [Case(id="", name=f"case {n}", variables=each, aliases=aliases) for n, each in enumerate(variables)]
        self.suites.add_cases(self.id, cases)
        if template:
            self.visitor.post(f"{self.address}/edit", data={"promptTemplate": template})
        self.page.goto(self.address)
        return self.page

    def cases(self):
        return list(self.suites.cases_from(self.id))


@pytest.fixture
def bench(served, open_page):
    visitor = served.visitor("owner")
    return Bench(visitor, open_page(visitor))


def numbered(count):
    return [{"input": f"question {n}."} for n in range(count)]


def test_repeats_and_the_cost_cap_stay_for_the_next_run_even_after_a_regrade(bench, open_page):
    page = bench.open(*numbered(1))
    page.get_by_text("Repeats and cost cap").click()
    fill(page, OpenRouter_model_IDs="echo", Repeats="2", Cost_cap_in_US_dollars="0.00005")
    press(page, "Run comparison")
    expect(page.locator("#outcome")).to_contain_text("Completed 2 model checks.")
    bench.visitor.post(f"{bench.visitor.finished(bench.address)}/regrade").raise_for_status()
    bench.visitor.finished(bench.address)

    for tab in (page, open_page(bench.visitor)):
        tab.goto(bench.address)
        expect(tab.get_by_role("textbox", name="Repeats")).to_have_value("2")
        expect(tab.get_by_role("textbox", name="Cost cap")).to_have_value("0.00005")


def test_a_refused_run_shows_only_the_refusal_and_errors_are_a_failure(bench, fake):
    fake.script({"status": 400, "body": {"error": {"message": "No such model"}}})
    page = bench.open(*numbered(1))
    press(page, "Run comparison")
    expect(page.locator("#outcome.is-failed")).to_contain_text("Completed 1 model check.")

    fill(page, OpenRouter_model_IDs="")
    press(page, "Run comparison")

    expect(page.locator("#run").get_by_role("alert")).to_contain_text("Model IDs")
    expect(page.locator("#outcome")).to_have_count(0)


def test_an_older_tab_saves_only_what_it_changed_in_a_suite(bench):
    page = bench.open()
    page.get_by_role("link", name="Edit suite").click()
    fill(bench.dialog, Description="Mine")
    bench.visitor.post(f"{bench.address}/edit", data={"promptTemplate": "Newer {{input}}"})

    press(page, "Save suite")

    expect(page.locator("#prompt pre")).to_have_text("Newer {{input}}")
    assert bench.suites.get(bench.id).description == "Mine"


def test_a_field_changed_in_two_tabs_shows_both_and_is_replaced_only_by_saving_again(bench):
    page = bench.open(*numbered(1))
    page.get_by_label("Edit case 0").click()
    fill(bench.dialog, Input="Mine")
    bench.visitor.post(f"{bench.address}/cases/{bench.cases()[0].id}", data={"input": "Theirs", "name": "Renamed"})

    press(page, "Save case")
    expect(bench.dialog.locator(".clash")).to_contain_text("Theirs")
    expect(bench.dialog.get_by_label("Input")).to_have_value("Mine")
    assert bench.cases()[0].variables == {"input": "Theirs"}

    press(page, "Save case")
    expect(page.get_by_text("Test case saved.")).to_be_visible()
    assert [(case.name, case.variables) for case in bench.cases()] == [("Renamed", {"input": "Mine"})]


def test_drafts_outlive_enhancing_paging_and_going_back_until_they_are_saved(bench, fake):
    fake.script("Briefly: {{input}}")
    page = bench.open(*numbered(101))
    page.get_by_text("Variables and metadata").click()
    fill(page, Case_name="Half", Variables="tone: dry", Name="Second")
    press(page.locator("#new-suite"), "Enhance")
    expect(page.get_by_label("Suggested rewrite")).to_be_visible()

    page.locator("#cases").get_by_role("link", name="Next").click()
    expect(page.locator(".cases li")).to_have_count(1)
    page.get_by_role("link", name="Account").click()
    page.go_back()

    for label, text in [("Case name", "Half"), ("Variables", "tone: dry"), ("Suggested rewrite", "Briefly: {{input}}")]:
        expect(page.get_by_role("textbox", name=label)).to_have_value(text)
    press(page, "Add case")
    expect(page.get_by_text("Test case added.")).to_be_visible()
    expect(page.get_by_label("Case name")).to_have_value("")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Second")


def test_closing_an_edit_asks_first_only_if_something_was_changed(bench):
    page, answers = bench.open(), [False, False, False, False, True]
    page.on("dialog", lambda asked: asked.accept() if answers.pop(0) else asked.dismiss())
    page.get_by_role("link", name="Edit suite").click()
    bench.dialog.press("Escape")
    expect(bench.dialog).to_be_hidden()

    page.get_by_role("link", name="Edit suite").click()
    fill(bench.dialog, Description="Mine")
    for _ in range(3):
        page.keyboard.press("Escape")
    bench.dialog.get_by_label("Close").click()
    expect(bench.dialog.get_by_label("Description")).to_have_value("Mine")

    page.keyboard.press("Escape")
    expect(bench.dialog).to_be_hidden()
    assert answers == []


def test_a_save_that_cannot_arrive_keeps_the_edit_and_can_be_tried_again(bench):
    page = bench.open()
    page.get_by_role("link", name="Edit suite").click()
    fill(bench.dialog, Description="Mine")
    page.context.set_offline(True)
    press(page, "Save suite")
    expect(bench.dialog.get_by_role("alert")).to_contain_text("Not saved")

    page.context.set_offline(False)
    press(page, "Save suite")

    expect(page.get_by_text("Suite saved.")).to_be_visible()
    assert bench.suites.get(bench.id).description == "Mine"


def test_a_save_after_signing_out_elsewhere_keeps_what_was_typed(bench):
    page = bench.open()
    fill(page, Case_name="Mine", Input="x")
    Sessions(bench.visitor.backend).close(bench.visitor.session)

    press(page, "Add case")

    expect(page.get_by_role("alert")).to_contain_text("Sign in from a new tab")
    expect(page.get_by_label("Case name")).to_have_value("Mine")


def test_saving_with_a_rewrite_on_offer_asks_for_a_choice(bench, fake):
    fake.script("```\nBriefly: {{input}}\n```")
    page = bench.open()
    press(page.locator("#prompt"), "Enhance")

    press(page, "Save suite")
    expect(page.get_by_role("alert")).to_contain_text("Accept it or discard it first.")
    press(page, "Accept")

    expect(page.locator("#prompt pre")).to_have_text("Briefly: {{input}}")


def test_an_edited_input_reaches_a_template_that_names_its_column(bench, fake):
    page = bench.open(
        {"question": "old", "input": "old", "tone": "dry"},
        template="{{tone}}: {{question}}",
        aliases={"question": "input"},
    )
    page.get_by_label("Edit case 0").click()
    expect(bench.dialog).to_contain_text("Templates also have this as {{question}}.")
    expect(bench.dialog.get_by_label("Variables")).to_have_value("tone: dry")
    fill(bench.dialog, Input="new", Variables="tone: warm")
    press(page, "Save case")
    expect(page.get_by_text("Test case saved.")).to_be_visible()
    expect(page.locator("#run .notice")).to_have_count(0)

    press(page, "Run comparison")

    expect(page.locator("#outcome")).to_be_visible()
    assert [sent["body"]["messages"][-1]["content"] for sent in fake.requests] == ["warm: new"]


def test_an_input_that_the_prompt_does_not_send_is_pointed_out(bench):
    page = bench.open(
        {"question": "old", "input": "edited"},
        template="Answer this input: {{question}}",
        aliases={"question": "input"},
    )

    expect(page.locator(".cases li")).to_contain_text("question: old")
    expect(page.locator("#run")).to_contain_text("the model will not see the Input of 1 of 1 case (case 0).")


def test_the_run_card_names_the_cases_that_leave_a_variable_blank(bench):
    toned = [{"input": "x", "tone": "dry"}] * 120
    page = bench.open(*toned, {"input": "x"}, {"input": "x", "tone": ""}, template="{{tone}} {{input}}")

    expect(page.locator("#run")).to_contain_text("{{tone}} is blank in 2 of 122 cases (case 120, case 121).")


def test_the_form_shows_the_terms_that_will_be_checked(bench):
    page, terms = bench.open(), ["1,000", "yes, please", "<b>"]
    fill(page, Case_name="Sum", Input="x")
    page.get_by_label("Must include (comma separated)").fill('1,000, "yes, please", <b>')
    expect(page.locator(".terms code")).to_have_text(terms)

    press(page, "Add case")
    page.get_by_label("Edit Sum").click()

    expect(bench.dialog.locator(".terms code")).to_have_text(terms)
    assert bench.cases()[0].must_include == terms


def test_the_case_list_keeps_its_place(bench):
    page = bench.open(*numbered(202))
    card, names = page.locator("#cases"), page.locator(".cases strong")
    for way, first in [("Next", 100), ("Next", 200), ("Previous", 100)]:
        card.get_by_role("link", name=way).click()
        expect(names.first).to_have_text(f"case {first}")

    page.get_by_label("Delete case 100").click()
    press(page, "Delete case")
    expect(names.first).to_have_text("case 101")

    fill(page, Case_name="Newest", Input="x")
    press(page, "Add case")
    expect(names.last).to_have_text("Newest")
    expect(names).to_have_count(100)


def test_cases_are_found_and_deleted_together(bench):
    page = bench.open(*numbered(120))
    page.get_by_label("Find cases").fill("QUESTION 11")
    page.keyboard.press("Enter")
    expect(page.locator(".cases li")).to_have_count(11)
    expect(page.get_by_role("button", name="Delete selected")).to_be_disabled()

    page.get_by_label("Select this page").check()
    page.get_by_label("Select case 119").uncheck()
    press(page, "Delete selected")
    press(page, "Delete 10 cases")

    expect(page.locator(".cases strong")).to_have_text(["case 119"])
    assert len(bench.cases()) == 110


def test_deleting_all_of_the_last_page_leads_to_the_one_before(bench):
    page = bench.open(*numbered(200))
    page.locator("#cases").get_by_role("link", name="Next").click()
    page.get_by_label("Select case 100").wait_for()

    page.get_by_label("Select this page").check()
    press(page, "Delete selected")
    press(page, "Delete 100 cases")

    expect(page.locator(".cases strong").last).to_have_text("case 99")
    assert len(bench.cases()) == 100


def test_a_long_case_name_is_shown_whole(bench):
    bench.visitor.case(bench.address, name="A refund asked for after the thirty days have passed", input="x")

    name = bench.open().locator(".cases strong")

    assert name.evaluate("one => one.scrollWidth <= one.clientWidth && one.scrollHeight <= one.clientHeight")


def test_a_key_is_made_once_shows_its_prefix_and_can_be_revoked_on_a_phone(served, open_page):
    visitor = served.visitor("pro")
    page = open_page(visitor, viewport={"width": 390, "height": 800})
    page.goto("/app/account")
    expect(page.locator(".limits")).to_contain_text("Tokens in an output2,000")
    fill(page, Key_name="A name that is long enough to fill a line")
    press(page, "Create key")
    secret = page.locator("#new-key").inner_text()

    page.reload()

    expect(page.get_by_role("alert")).to_contain_text("already been created")
    [key] = Accounts(served.backend).keys(visitor.account.id)
    assert key.prefix == secret[:-42]
    expect(page.locator("#keys li")).to_contain_text(key.prefix)
    page.locator("summary", has_text="Revoke").click()
    box = page.locator("#keys li form").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 390
