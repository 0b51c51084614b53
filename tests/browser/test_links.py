"""A link leads to the comparison, or the next result, that its reader means."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import button, id_of, link, refusal, score, suite_of


def titles_in_turn(page, number):
    """From the result that is open to the end of its list."""
    titles = []
    for left in reversed(range(number)):
        titles.append(page.locator("#sheet-title").inner_text())
        if left:
            link(page, "Next case").click()
            expect(page.locator("#sheet-title")).not_to_have_text(titles[-1])
    expect(link(page, "Next case")).to_have_count(0)
    return titles


@pytest.mark.parametrize("terms", [["question"], []], ids=["with checks", "only a judge"])
def test_a_regrade_is_compared_with_its_source_on_the_measure_that_moved(owner, open_page, fake, terms):
    fake.script(score(90), model="a/judge")
    fake.script(score(20), model="a/judge", contains="Be harsh.")
    suite = suite_of(owner, 3, must_include=terms)
    source, _ = (owner.run(suite, judgeModel="a/judge") for _ in range(2))
    owner.post(f"{suite}/edit", data={"judgeRubric": "Be harsh."})
    owner.post(f"{source}/regrade")
    page = open_page(owner)

    for address in (owner.finished(suite), suite):
        page.goto(address)
        link(page, "Compare with previous").first.click()
        expect(page.get_by_label("Baseline")).to_have_value(id_of(source))
        expect(page.locator("#paired h2")).to_have_text("By mean judge score")
        expect(page.locator("#changes h2")).to_have_text("3 cases moved")
    page.goto("/app/compare")
    expect(page.get_by_label("Baseline")).to_have_value(id_of(source))
    expect(page.locator("#candidate :checked")).to_contain_text(f"regrade of {source[-4:]}")


def test_one_model_is_compared_with_each_of_two_and_next_stays_among_the_cases_that_moved(owner, open_page, fake):
    fake.script("no idea", model="a/b", contains="question 1.")
    fake.script("no idea", contains="question 3.")
    suite = suite_of(owner, 5)
    owner.run(suite)
    page = open_page(owner)
    page.goto(owner.run(suite, "a/b, a/c"))
    link(page, "Compare with previous").click()

    expect(page.locator("#paired tbody th")).to_have_text([re.compile(f"a/{n}\\s+against echo") for n in "bc"])
    expect(page.locator("#changes h2")).to_have_text("2 cases moved")
    expect(page.locator(".change")).to_have_count(3)
    link(page, "Details").first.click()
    assert titles_in_turn(page, 2) == ["case 1", "case 3"]


def test_next_case_stays_in_a_filter_even_after_a_mark(owner, open_page, fake):
    for number in (1, 3, 28):
        fake.script("no idea", contains=f"question {number}.")
    page = open_page(owner)
    page.goto(owner.run(suite_of(owner, 30), "a/b"))
    page.get_by_role("link", name="Failures").click()
    page.locator("#open-1").press("Enter")
    button(page, "Fail").click()
    expect(button(page, "Fail")).to_have_attribute("aria-pressed", "true")

    expect(link(page, "Previous case")).to_have_count(0)
    assert titles_in_turn(page, 3) == ["case 1", "case 3", "case 28"]
    page.keyboard.press("Escape")
    link(page.locator("#variant-1"), "case 1").click()
    expect(page.locator("#sheet-title")).to_have_text("case 1")
    assert titles_in_turn(page, 3) == ["case 1", "case 3", "case 28"]


def test_search_finds_reasons_and_metadata_and_a_weak_slice_is_linked_at_the_top(owner, open_page):
    suite = suite_of(owner, 2, metadata={"topic": "sales"})
    for name in ("refund", "invoice"):
        owner.case(suite, name=name, input=name, mustInclude="Zebra", metadata="topic: billing")
    page = open_page(owner)
    page.goto(owner.run(suite))
    rows = page.locator(".grid tbody th")

    expect(link(page.locator(".variant"), "topic: billing")).to_be_in_viewport()
    link(page.locator(".variant"), "topic: billing").click()
    expect(rows).to_have_text(["refund", "invoice"])
    page.get_by_title("Show every slice").click()
    for text, found in [("sales", ["case 0", "case 1"]), ('not contain "zebra', ["refund", "invoice"])]:
        page.get_by_label("Search results").fill(text)
        page.keyboard.press("Enter")
        expect(rows).to_contain_text(found)
        expect(rows).to_have_count(2)


def test_a_run_of_nothing_but_errors_is_not_offered_for_comparison(owner, open_page, fake):
    fake.script(refusal("No such model"))
    suite = suite_of(owner, 1)
    first, _, _ = (owner.run(suite, model) for model in ("echo", "a/gone", "echo"))
    page = open_page(owner)
    page.goto(suite)

    expect(link(page, "Compare with previous")).to_have_attribute("href", re.compile(f"baseline={id_of(first)}"))
