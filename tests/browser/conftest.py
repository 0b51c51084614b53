import pytest
from playwright.sync_api import expect, sync_playwright

from promptgauge.http.request import SESSION_COOKIE
from tests.browser.chromium import launch
from tests.web.conftest import owner, served  # noqa: F401

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright runs an event loop on this thread, where other tests start their own."""
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def open_page(browser):
    """Opens a tab, signed in as any visitor given. A script error or a breach of the policy fails the test."""
    contexts, faults = [], []

    def open_page(visitor=None, **options):
        contexts.append(context := browser.new_context(base_url=visitor and str(visitor.base_url), **options))
        if visitor:
            context.add_cookies([{"name": SESSION_COOKIE, "value": visitor.session, "url": str(visitor.base_url)}])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
