import pytest
from playwright.sync_api import expect

from promptgauge.model.inputs.case import Case
from promptgauge.suites.suites import Suites
from tests.browser.pages import button, id_of, link, score, suite_of
from tests.support.sites import words


@pytest.fixture
def page(owner, open_page):
    """With the first of three results open."""
    page = open_page(owner)
    page.goto(owner.run(suite_of(owner, 3)))
    page.locator("#open-0").press("Enter")
    return page


def test_a_second_click_keeps_a_mark_and_clear_removes_it(page):
    for _ in range(2):
        with page.expect_response(lambda reply: reply.url.endswith("/results/0")):
            button(page, "Pass").click()
        expect(button(page, "Pass")).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(page.locator("#open-0")).to_contain_text("Marked pass")

    page.locator("#open-0").press("Enter")
    button(page, "Clear").click()

    expect(page.locator("#open-0")).not_to_contain_text("Marked")
    expect(link(page, "Calibrate judge")).to_have_count(0)


def test_a_mark_that_is_not_saved_says_so_until_it_is(page):
    expect(button(page, "Pass")).to_be_visible()
    page.context.set_offline(True)
    button(page, "Pass").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved: your mark on case 0.")
    expect(button(page, "Pass")).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("Escape")
    expect(page.locator("main").get_by_role("alert")).to_be_in_viewport()

    page.context.set_offline(False)
    page.locator("#open-0").press("Enter")
    button(page, "Pass").click()

    expect(page.locator("#open-0")).to_contain_text("Marked pass")
    expect(page.locator(".warning")).to_have_count(0)


def test_a_slow_save_does_not_take_the_dialog_back(page):
    held = []
    page.route("**/results/0/mark", lambda route: held.append(route))
    button(page, "Pass").click()
    link(page, "Next case").click()
    expect(page.locator("#sheet-title")).to_have_text("case 1")

    held[0].continue_()
    expect(page.locator("#open-0")).to_contain_text("Marked pass")
    expect(page.locator("#sheet-title")).to_have_text("case 1")
    button(page, "Fail").click()

    expect(page.locator("#open-1")).to_contain_text("Marked fail")


def test_a_mark_on_a_repeat_that_the_grid_does_not_show_leaves_a_trace(owner, open_page):
    page = open_page(owner)
    page.goto(owner.run(suite_of(owner, 2), repeat="3"))
    page.locator("#open-3").press("Enter")
    link(page, "2: passed").click()
    expect(page.locator("#repeat-4")).to_have_attribute("aria-current", "true")
    button(page, "Fail").click()

    expect(page.locator("#repeat-4")).to_have_text("2: passed, marked fail")
    expect(page.locator("#open-3")).to_contain_text("Repeat 2 marked fail")


def test_the_calibration_follows_a_flipped_mark_and_takes_a_percentage(owner, open_page, fake):
    fake.script(score(60), model="a/judge")
    run = owner.run(suite_of(owner, 2), judgeModel="a/judge")
    for position, mark in enumerate(["pass", "fail"]):
        owner.post(f"{run}/results/{position}/mark", data={"mark": mark})
    page = open_page(owner)
    page.goto(run)
    link(page, "Calibrate judge").click()
    expect(page.locator(".verdict")).to_contain_text("agrees on 1 of 2")

    link(page, "Details").click()
    button(page, "Pass").click()
    page.keyboard.press("Escape")
    expect(page.locator(".verdict")).to_contain_text("agrees on 2 of 2")

    page.get_by_label("Pass threshold").fill("high")
    button(page, "Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 100")
    page.get_by_label("Pass threshold").fill("70%")
    button(page, "Apply").click()
    expect(page.locator(".verdict")).to_contain_text("agrees on 0 of 2")


def test_model_graded_checks_are_calibrated_with_no_threshold(owner, open_page, fake):
    fake.script('{"pass": true, "score": 1, "reason": "Kind."}', model="a/judge")
    suite = owner.suite()
    check = {"type": "llm-rubric", "value": "Is kind", "judge": {"id": "a/judge"}}
    case = Case(id="", name="kind", variables={"input": "Hi"}, checks=[check])
    Suites(owner.backend, owner.account).add_cases(id_of(suite), [case])
    run = owner.run(suite)
    owner.post(f"{run}/results/0/mark", data={"mark": "pass"})
    page = open_page(owner)
    page.goto(run)
    link(page, "Calibrate judge").click()

    expect(page.locator(".verdict")).to_contain_text("agrees on 1 of 1")
    expect(page.get_by_label("Pass threshold")).to_have_count(0)


def test_marks_on_a_run_with_no_judge_lead_to_no_refusal(owner):
    run = owner.run(suite_of(owner, 1))
    owner.post(f"{run}/results/0/mark", data={"mark": "pass"})

    assert "Calibrate judge" not in words(owner.get(run))
    assert "No verdicts to measure" in words(owner.get(f"{run}/calibration").raise_for_status())
