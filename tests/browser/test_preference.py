import json

from playwright.sync_api import expect

from promptgauge.model.inputs.case import CheckSpec
from tests.browser.pages import button, id_of, suite_of


def test_a_judge_is_asked_from_compare_and_a_refusal_keeps_what_was_typed(owner, fake, open_page):
    fake.script("Gladly.", model="a/two")
    for side in "AB":
        reply = {"content": json.dumps({"winner": side, "reason": "<b>Kinder</b>"}), "delay_ms": 600}
        fake.script(reply, model="a/judge", contains=f"<output_{side.lower()}>\nGladly")
    run = id_of(owner.run(suite_of(owner, 7), "a/one, a/two"))
    page = open_page(owner)
    page.goto(f"/app/compare?baseline={run}&candidate={run}")

    page.get_by_label("Measure").select_option("preference")
    button(page, "Compare").click()
    page.get_by_label("What makes an output better").fill("Is kind")
    page.get_by_label("Judge model ID").fill("exec:true")
    button(page, "Judge the pairs").click()
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("What makes an output better")).to_have_value("Is kind")
    page.get_by_label("Judge model ID").fill("a/judge")
    button(page, "Judge the pairs").dblclick()

    expect(page.locator("main")).to_contain_text("Better: a/two is better than a/one")
    expect(page.locator(".change").first).to_contain_text("<b>Kinder</b>")
    assert fake.stats.requests == 14 + 14


def test_a_named_metric_is_offered_and_can_be_turned_round(owner, fake, open_page):
    fake.script("one two three four five six", model="a/two")
    words = CheckSpec(type="javascript", value="output.split(' ').length", metric="words")
    run = id_of(owner.run(suite_of(owner, 7, checks=[words]), "a/one, a/two"))
    page = open_page(owner)
    page.goto(f"/app/compare?baseline={run}&candidate={run}")
    expect(page.get_by_label("Lower is better")).to_be_hidden()

    page.get_by_label("Measure").select_option("words")
    page.get_by_label("Lower is better").check()
    button(page, "Compare").click()

    expect(page.locator("#paired")).to_contain_text("By words (lower is better)")
    expect(page.locator("#paired tbody td")).to_contain_text(["Worse", "7", "4", "6", "+2"])
