"""A page that follows a run or a sweep."""

import pytest
from playwright.sync_api import expect

from promptgauge.hosting.local import open_backend
from promptgauge.http.request import SESSION_COOKIE
from tests.browser.pages import HANGS, button, suite_of
from tests.support.clocks import StoppedClock
from tests.support.sites import serving_site


@pytest.fixture(params=["evals", "run", "sweep"])
def watched(request, owner, open_page, fake):
    """A tab on something that does not end, and the address that deletes it."""
    fake.script(HANGS)
    if request.param == "sweep":
        address = parent = owner.post("/app/sweeps", data={"prompt": "Hi", "model": "a/b"}).url.path
    else:
        address = parent = suite_of(owner, 1)
        owner.post(f"{parent}/runs", data={"models": "a/b"})
        address += f"/runs/{owner.runs(parent)[0].id}" if request.param == "run" else ""
    page = open_page(owner)
    page.goto(address)
    expect(page.get_by_role("progressbar")).to_be_visible()
    return page, f"{parent}/delete"


def test_a_watcher_is_told_of_signing_out_goes_on_after_signing_in_and_is_told_of_deletion(watched, owner):
    page, delete = watched
    cookies = page.context.cookies()

    page.context.clear_cookies(name=SESSION_COOKIE)
    expect(page.get_by_role("alert")).to_contain_text("You have been signed out.")
    page.context.add_cookies(cookies)
    expect(page.get_by_role("progressbar")).to_be_visible()
    owner.post(delete).raise_for_status()

    expect(page.get_by_role("alert")).to_contain_text("It has been deleted.")
    assert not any(word in page.locator("main").inner_text() for word in ("Running", "Sweeping", "Waiting"))


def test_a_refresh_keeps_the_focus_and_what_is_typed_in_the_search_box(owner, open_page, fake):
    fake.script({"content": "question", "delay_ms": 1500})
    fake.script(HANGS, contains="question 1.")
    suite = suite_of(owner, 2)
    page = open_page(owner)
    owner.post(f"{suite}/runs", data={"models": "a/b"})
    page.goto(suite)
    page.get_by_label("Search results").fill("half typed")
    button(page, "Cancel").focus()

    expect(page.locator(".grid tbody tr")).to_have_count(1)
    expect(button(page, "Cancel")).to_be_focused()
    page.get_by_label("Search results").focus()
    owner.post(f"{suite}/runs/{owner.runs(suite)[0].id}/cancel")

    expect(page.locator("#outcome")).to_have_text("Cancelled after 1 of 2.")
    expect(page.get_by_label("Search results")).to_have_value("half typed")
    expect(page.get_by_label("Search results")).to_be_focused()


def test_the_bar_moves_while_outputs_wait_for_the_judge_and_a_regrade_calls_itself_one(owner, open_page, fake):
    fake.script(HANGS, model="a/judge")
    suite = suite_of(owner, 4)
    source = owner.run(suite)
    page = open_page(owner)
    owner.post(f"{suite}/runs", data={"models": "a/b", "judgeModel": "a/judge"})
    page.goto(suite)

    expect(page.locator("#meter")).to_contain_text("4 of 4 answered, 4 waiting for the judge")
    assert page.get_by_role("progressbar").evaluate("bar => bar.position") == 0.5
    button(page, "Cancel").click()
    expect(page.locator("#outcome")).to_contain_text("Cancelled")

    page.goto(owner.post(f"{source}/regrade", data={"judgeModel": "a/judge"}).url.path)
    expect(page.locator("#going h2")).to_have_text("Regrading...")
    button(page, "Cancel").click()
    expect(page.locator("#outcome")).to_contain_text("Cancelled")


def test_a_sweep_that_waits_for_the_next_minute_says_so(home, open_page, fake):
    with serving_site(open_backend({"PROMPTGAUGE_HOME": str(home), **fake.env}, rpm=1, clock=StoppedClock())) as served:
        owner = served.visitor("owner")
        page = open_page(owner)
        page.goto(owner.post("/app/sweeps", data={"prompt": "Hi", "model": "a/b"}).url.path)

        expect(page.locator("#meter")).to_contain_text("allowance of 1 request is used, so further calls wait")
        button(page, "Cancel").click()
        expect(page.locator("#outcome")).to_contain_text("It was cancelled.")


def test_a_warning_from_the_start_of_a_run_is_shown_while_it_can_still_be_cancelled(owner, open_page, fake):
    fake.script(HANGS)
    suite = owner.suite(cases=2, promptTemplate="Hello")
    owner.post(f"{suite}/runs", data={"models": "a/b"})
    page = open_page(owner)
    page.goto(suite)

    expect(page.locator("#latest .notice")).to_contain_text("Every case sends the same text")
    button(page, "Cancel").click()
    expect(page.locator("#outcome")).to_contain_text("Cancelled")
