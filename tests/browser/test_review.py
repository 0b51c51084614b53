import pytest
from playwright.sync_api import expect

from tests.browser.pages import button, link, score, suite_of
from tests.support.sites import words


@pytest.fixture
def run(owner, fake):
    fake.script(score(90), model="a/judge")
    return owner.run(suite_of(owner, 4), judgeModel="a/judge")


def press_key(page, key):
    """For a key that leads to another page."""
    expect(page.locator(".keys")).to_be_visible()
    with page.expect_navigation():
        page.keyboard.press(key)


def comment(page, text):
    expect(page.locator(".keys")).to_be_visible()
    page.keyboard.press("c")
    page.keyboard.type(text)
    page.keyboard.press("Escape")


def test_outputs_are_marked_by_keyboard_and_a_slip_is_put_right(owner, open_page, run):
    page = open_page(owner)
    page.goto(run)
    link(page, "Review").click()
    expect(page.locator("#output")).not_to_contain_text("judge", ignore_case=True)
    first = page.locator("#output-title").inner_text()

    comment(page, "far off, p and f")
    press_key(page, "p")
    press_key(page, "b")
    expect(page.locator("#output-title")).to_have_text(first)
    expect(page.get_by_label("Comment")).to_have_value("far off, p and f")
    for key in "fppp":
        press_key(page, key)

    expect(page.get_by_role("main")).to_contain_text("Nothing is left to review")
    link(page, "Go to the run").click()
    expect(page.locator("#reviewed")).to_contain_text("The judge says 100%. Corrected by your 4 marks: 75% (")
    page.get_by_role("link", name="Marked fail").press("Enter")
    expect(page.locator("#marks")).to_contain_text("far off, p and f")
    page.get_by_label("Comment").fill("On reflection, rude.")
    button(page, "Save comment").click()
    expect(page.locator("#marks p.text")).to_have_text("On reflection, rude.")
    expect(button(page, "Fail")).to_have_attribute("aria-pressed", "true")


def test_a_mark_that_cannot_be_saved_keeps_its_output_and_comment(owner, open_page, run):
    page = open_page(owner)
    page.goto(f"{run}/review")
    comment(page, "Too long")
    page.context.set_offline(True)

    page.keyboard.press("f")

    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.context.set_offline(False)
    press_key(page, "f")
    press_key(page, "b")
    expect(page.get_by_label("Comment")).to_have_value("Too long")


def test_a_colleagues_mark_is_shown_beside_your_own_and_in_a_later_run(served, owner, run):
    viewer = served.member(owner, "viewer", "vi@example.com")
    owner.post(f"{run}/results/0/mark", data={"mark": "pass"})
    viewer.post(f"{run}/results/0/mark", data={"mark": "fail", "comment": "Off topic."})

    later = owner.run(run.partition("/runs/")[0])

    for address in (run, later):
        assert "Marked both ways" in words(owner.get(address))
        assert "agree on 0 of 1 output" in words(owner.get(address))
    shown = words(owner.get(f"{later}/results/0"))
    assert "vi@example.com, on the same output in an earlier run" in shown
    assert "Off topic." in shown
