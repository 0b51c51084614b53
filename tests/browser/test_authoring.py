"""Checks, prompts and cases are written in the browser, with no file."""

import pytest
from playwright.sync_api import expect

from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.suites.suites import Suites
from tests.browser.test_editing import Bench
from tests.browser.test_journey import fill, press


@pytest.fixture
def bench(served, open_page):
    visitor = served.visitor("owner")
    return Bench(visitor, open_page(visitor))


def pick(scope, kind, value=None):
    scope.get_by_role("button", name="Add a check").last.click()
    row = scope.get_by_role("group", name="Check").last
    row.get_by_label("Type of check").select_option(kind)
    if value is not None:
        row.get_by_label("Value").fill(value)
    return row


def written(checks):
    return [check.model_dump(exclude_defaults=True) for check in checks]


def test_picked_checks_outlive_a_reload_and_a_refusal(bench):
    page = bench.open()
    form = page.locator("#cases")
    fill(page, Case_name="Refund", Input="Can I have one?")
    pick(form, "word-count", "{min: 2, max: 9}")
    pick(form, "regex", "(unclosed").get_by_role("checkbox", name="Not").check()
    pick(form, "any-of")
    pick(form.get_by_role("group", name="Check").nth(2), "contains", "[1]")
    page.reload()
    press(page, "Add case")
    expect(page.get_by_role("alert")).to_contain_text("Checks, number 2: The not-regex check")
    form.get_by_label("Value").nth(1).fill(r"\d{16}")
    press(page, "Add case")
    expect(page.get_by_text("Test case added.")).to_be_visible()

    assert written(bench.cases()[0].checks) == [
        {"type": "word-count", "value": {"min": 2, "max": 9}},
        {"type": "not-regex", "value": r"\d{16}"},
        {"type": "any-of", "checks": [{"type": "contains", "value": "[1]"}]},
    ]
    expect(form.get_by_role("group", name="Check")).to_have_count(0)


def test_editing_one_check_leaves_the_others_as_they_were(bench):
    kept = [
        CheckSpec(type="equals", value={"id": 2**60 + 1}, transform="output.trim()"),
        CheckSpec(type="json-fields", value='{"a": 1}', metric="fields"),
        CheckSpec(type="exact", value=["a", "b"], weight=2),
    ]
    checks = [CheckSpec(type="contains", value="old"), *kept]
    bench.suites.add_cases(bench.id, [Case(id="", name="One", variables={"input": "x"}, checks=checks)])
    page = bench.open()
    page.get_by_role("link", name="Edit One").click()
    bench.dialog.get_by_role("button", name="Remove this check").first.click()
    press(page, "Save case")
    expect(page.get_by_text("Test case saved.")).to_be_visible()

    assert bench.cases()[0].checks == kept


def test_a_suite_gains_a_rubric_check_a_system_message_and_a_second_prompt(bench, fake):
    fake.script('{"score": 80, "reason": "Fine."}', model="acme/judge")
    fake.script('{"pass": false, "score": 0.1, "reason": "Curt."}', contains="Is polite", model="acme/judge")
    page = bench.open({"input": "Hello"})
    page.get_by_role("link", name="Edit suite").click()
    pick(bench.dialog, "llm-rubric", "Is polite")
    bench.dialog.get_by_text("System message and other prompts").click()
    bench.dialog.get_by_label("System message", exact=True).fill("Be brief.")
    bench.dialog.get_by_role("button", name="Add a prompt").click()
    fill(bench.dialog, Label="plain")
    bench.dialog.get_by_role("textbox", name="Template", exact=True).fill("Say {{input}}")
    press(page, "Save suite")
    expect(page.locator("#prompt")).to_contain_text("Checks on every case: llm-rubric")
    page.get_by_label("Model IDs").fill("acme/small")
    page.get_by_label("Judge model").fill("acme/judge")
    expect(page.locator("#calls")).to_have_text("6 calls")
    page.locator("#run-form button.primary").click()
    expect(page.locator("#latest")).to_contain_text("0 passed, 2 failed")

    asked = [sent["body"]["messages"] for sent in fake.requests if sent["body"]["model"] == "acme/small"]
    assert sorted(messages[0]["content"] for messages in asked) == ["Be brief.", "Say Hello"]


def test_an_import_gives_each_case_the_picked_check(bench):
    page = bench.open()
    page.get_by_role("link", name="Import a file").click()
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"input,expected\nOslo?,Yes\nRome?,No\n"}
    page.get_by_label("Dataset file").set_input_files(file)
    press(page, "Preview")
    pick(page, "llm-rubric", rubric := "Ist höflich & kurz. " * 600)
    press(page, "Update preview")
    expect(page.get_by_text("Assertions configured")).to_have_count(2)
    assert len(page.url) < 200
    page.reload()
    press(page, "Add 2 cases")
    page.wait_for_url(lambda url: "again" not in url)

    assert [written(case.checks) for case in bench.cases()] == [[{"type": "llm-rubric", "value": rubric}]] * 2


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_result_becomes_a_case_that_the_same_output_fails(bench, elsewhere):
    page = bench.open({"input": "Capital of Norway?"}, template="{{input}}")
    page.goto(f"{bench.visitor.run(bench.address)}/results/0")
    page.get_by_role("link", name="Make a case").click()
    if elsewhere:
        bench.dialog.get_by_label("Add it to").select_option("")
    fill(bench.dialog, Expected_output_or_key_terms="Oslo")
    bench.dialog.get_by_role("button", name="Add case").dblclick()
    expect(page.get_by_text("Test case added.")).to_be_visible()

    suites = Suites(bench.visitor.backend, bench.visitor.account)
    newest = suites.page().items[0]
    assert (newest.id != bench.id, newest.case_count, newest.prompt_template) == (elsewhere, 2 - elsewhere, "{{input}}")
    assert bench.visitor.get(f"{bench.visitor.run(f'/app/evals/{newest.id}')}/report/jsonl").text.count('"failed"') == 1
