from playwright.sync_api import expect

from tests.browser.pages import button, link, suite_of


def test_the_run_card_stops_early_picks_and_runs_the_rest(owner, open_page, fake):
    fake.script({"content": "wrong", "cost": 0.001}, model="a/bad")
    suite = suite_of(owner, 20)
    page = open_page(owner)
    page.goto(suite)
    page.get_by_label("OpenRouter model IDs").fill("a/good")
    page.get_by_label("Stop early").check()
    button(page, "Run comparison").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing to stop on yet")

    page.get_by_label("OpenRouter model IDs").fill("a/good, a/bad")
    button(page, "Run comparison").click()
    expect(page.locator(".verdict")).to_contain_text("Settled after 12 of 20 cases: 16 calls saved.")
    link(page, "Run the rest").click()
    button(page, "Resume").click()
    expect(page.locator(".verdict")).to_contain_text("20 cases regressed")

    page.get_by_label("OpenRouter model IDs").fill("a/bad")
    button(page, "Run comparison").click()
    expect(page.locator(".verdict")).to_contain_text("no case changed")

    page.get_by_label("OpenRouter model IDs").fill("a/bad, a/good")
    page.get_by_text("Pick a winner, or take a sample").click()
    page.get_by_label("Pick a winner").check()
    button(page, "Run comparison").click()
    expect(page.locator(".verdict .sentence")).to_contain_text("a/good is the best of 2")
    expect(page.locator("#pick .chart").first).to_be_visible()
