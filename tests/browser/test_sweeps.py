import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import promptgauge
from tests.browser.test_every_page import MARKUP
from tests.support.sweeps import JUDGE, WRITER, passes_second_time, prompts, verdict


@pytest.fixture
def sweeps(served, open_page):
    """The Sweeps page, as the local owner sees it on a phone."""
    page = open_page(viewport={"width": 360, "height": 800}, bypass_csp=True)
    page.goto(served.server.sign_in_link("/app/sweeps"))
    return page


def start(page, **changes):
    fields = {"Prompt": "Write <b>notes</b>.", "Model ID": WRITER, "Optional judge model ID": JUDGE, "Criteria": "tone"}
    for label, value in (fields | changes).items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Start sweep").click()


def test_a_sweep_is_followed_to_its_first_pass(sweeps, fake):
    passes_second_time(fake)
    fake.options.latency_ms = 200

    start(sweeps)

    expect(sweeps.locator("#outcome")).to_contain_text("Passed at iteration 2 with 90% (excellent)")
    expect(sweeps.get_by_role("heading", level=1)).to_have_text("Write <b>notes</b>.")
    expect(sweeps.locator("#iteration-1")).to_contain_text("Mention the API keys.")
    expect(sweeps.locator("#iteration-1")).to_contain_text("below average")
    expect(sweeps.get_by_role("img", name="Overall score by iteration").locator("circle")).to_have_count(2)
    assert ["Mention the API keys." in prompt for prompt in prompts(fake)] == [False, True]
    assert Axe().run(sweeps).violations_count == 0
    sweeps.get_by_role("navigation", name="Main").get_by_role("link", name="Sweeps").click()
    expect(sweeps.locator("#history")).to_contain_text("Passed")
    assert Axe().run(sweeps).violations_count == 0


def test_a_bad_threshold_is_refused_and_the_form_keeps_what_was_typed(sweeps, fake):
    start(sweeps, **{"Pass threshold": "80"})

    expect(sweeps.get_by_role("alert")).to_contain_text("Pass threshold: should be less than or equal to 1")
    expect(sweeps.get_by_label("Prompt", exact=True)).to_have_value("Write <b>notes</b>.")
    assert fake.requests == []


def test_a_sweep_can_be_cancelled_and_deleted(sweeps, fake):
    fake.options.latency_ms = 60_000
    start(sweeps)

    sweeps.get_by_role("button", name="Cancel").click()
    expect(sweeps.locator("#outcome")).to_contain_text("It was cancelled.")
    sweeps.get_by_role("link", name="Delete").click()
    sweeps.get_by_role("button", name="Delete sweep").click()

    expect(sweeps.locator("#history")).to_contain_text("No sweeps yet")


def test_a_local_sweep_is_listed_and_its_long_outputs_can_be_read_to_the_end(sweeps):
    promptgauge.sweep(text="Long\n" + "word " * 50_000 + "the end", provider="echo", iterations=5)
    sweeps.reload()

    for name in ("Long", "Later"):
        sweeps.get_by_role("link", name=name).click()
    sweeps.locator("#iteration-5").get_by_role("link", name="Read all").click()
    sweeps.get_by_role("link", name="Next").click()

    expect(sweeps.locator(".well")).to_contain_text("the end")


def test_markup_stays_text_and_the_pages_fit_a_phone(sweeps, fake):
    fake.script(MARKUP, {"status": 400, "body": {"error": {"message": MARKUP}}}, model=WRITER)
    fake.script(verdict(MARKUP, **{MARKUP: 0.5}), model=JUDGE)
    start(sweeps, Prompt=MARKUP, Criteria=MARKUP, Iterations="2")
    expect(sweeps.locator("#outcome")).to_contain_text("The best is iteration 1, with 50% (average).")

    for address in (sweeps.url, f"{sweeps.url}/delete", sweeps.url.rpartition("/")[0]):
        sweeps.goto(address)
        assert ("onerror" in sweeps.content(), sweeps.locator(".planted").count()) == (True, 0)
        assert sweeps.evaluate("document.documentElement.scrollWidth") == 360


def test_the_best_output_comes_first_and_is_copied_whole(sweeps, fake):
    best = "The best. " * 900
    fake.script(*["A draft"] * 11, best, model=WRITER)
    fake.script(*[verdict(tone=0.4)] * 11, verdict(tone=0.9), model=JUDGE)
    sweeps.context.grant_permissions(["clipboard-read", "clipboard-write"])
    start(sweeps, Iterations="12")
    expect(sweeps.locator("#outcome")).to_contain_text("Passed at iteration 12")

    first = sweeps.locator("section.card").first
    expect(first.get_by_role("heading")).to_have_text("Iteration 12")
    first.get_by_role("button", name="Copy").click()

    expect(first.get_by_role("button")).to_have_text("Copied")
    assert sweeps.evaluate("navigator.clipboard.readText()") == best
    sweeps.goto(sweeps.url.rpartition("/")[0])
    assert sweeps.locator("#history td").first.bounding_box()["width"] > 300
    expect(sweeps.get_by_label("Prompt", exact=True)).to_have_value("")


def test_an_iteration_that_was_cut_off_is_marked_and_does_not_pass(sweeps, fake):
    fake.script({"content": "Half a", "finish_reason": "length"}, model=WRITER)
    fake.script(verdict(tone=0.9), model=JUDGE)
    start(sweeps, Iterations="1")

    expect(sweeps.locator("#outcome .is-failed")).to_contain_text("scored 90% (excellent), but was cut off")
    expect(sweeps.locator("#iteration-1")).to_contain_text("Cut off at the token limit")


def test_only_another_vendors_judge_is_called_cross_provider(sweeps, fake):
    for judge, said in [("acme/b", "Same vendor"), ("other/b", "Cross-provider"), ("openrouter/free", "Another model")]:
        fake.script(verdict(tone=0.9), model=judge)
        start(sweeps, **{"Optional judge model ID": judge})

        expect(sweeps.locator("#outcome")).to_contain_text(f"{said}: {judge} scored the output.")
        sweeps.goto(sweeps.url.rpartition("/")[0])
