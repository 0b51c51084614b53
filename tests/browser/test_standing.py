"""No page looks better than what happened."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import HANGS, PHONE, button, id_of, link, refusal, score, suite_of
from tests.support.waiting import until

GREEN = ".verdict.is-passed, .outcome.is-passed, #history .is-passed"


def cancelled_after_two(owner, fake, suite):
    """Of three cases."""
    fake.script(HANGS, {"content": "question", "delay_ms": 1500}, model="a/slow", contains="question 2.")
    owner.post(f"{suite}/runs", data={"models": "a/slow"})
    until(lambda: owner.runs(suite)[0].progress.done == 2)
    owner.post(f"{suite}/runs/{owner.runs(suite)[0].id}/cancel")
    return owner.finished(suite)


def test_a_cancelled_run_is_not_green_and_its_regrade_says_how_far_it_got(owner, open_page, fake):
    suite = suite_of(owner, 3)
    run = cancelled_after_two(owner, fake, suite)
    page = open_page(owner)
    page.goto(suite)

    expect(page.locator(".verdict .sentence")).to_have_text("Cancelled after 2 of 3.")
    expect(link(page.locator(".verdict"), "Resume")).to_be_visible()
    expect(page.locator(".variant")).to_contain_text("Part of the suite")
    expect(page.locator("#history")).to_contain_text("Cancelled after 2 of 3.")
    expect(page.locator(GREEN)).to_have_count(0)

    owner.post(f"{run}/regrade")
    page.goto(owner.finished(suite))

    expect(page.locator("#outcome")).to_contain_text(re.compile("Completed 2 of 3 model checks.*had stopped"))
    expect(page.locator(GREEN)).to_have_count(0)
    expect(link(page, "Open the source run")).to_have_attribute("href", run)


def test_an_older_run_that_is_resumed_is_the_one_that_evals_follows(owner, open_page, fake):
    suite = suite_of(owner, 3)
    older = cancelled_after_two(owner, fake, suite)
    owner.run(suite)
    owner.backend.clock.advance(1)
    page = open_page(owner)

    owner.post(f"{older}/resume")
    page.goto(suite)

    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(button(page, "Cancel")).to_be_visible()
    expect(page.locator("#outcome")).to_have_text("Completed 3 model checks.")
    expect(link(page, "Full report")).to_have_attribute("href", older)


def test_a_run_stops_at_its_cost_cap_and_is_resumed_under_a_higher_one(served, open_page, fake, monkeypatch):
    # A cap needs a listed price, and the list is not used for an address on this machine, such as the fake's.
    monkeypatch.setattr("promptgauge.providers.vendors.prices.is_loopback", lambda host: False)
    fake.script({"content": "question", "cost": 0.01})
    visitor = served.visitor("pro")
    page = open_page(visitor)
    page.goto(suite_of(visitor, 4))
    page.get_by_text("Repeats and cost cap").click()
    page.get_by_label("Cost cap in US dollars").fill("0.02")
    button(page, "Run comparison").click()

    expect(page.locator(".verdict")).to_contain_text(re.compile("after 2 of 4.*cost cap", re.DOTALL))
    expect(page.locator(GREEN)).to_have_count(0)
    link(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text("Needed. The run has spent $0.02")
    page.get_by_label("New cost cap in US dollars").fill("0.01")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("cost cap above that")
    page.get_by_label("New cost cap in US dollars").fill("1")
    button(page, "Resume").click()

    expect(page.locator("#run #outcome.is-passed")).to_have_text("Completed 4 model checks.")
    assert len(fake.requests) == 4


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_run_of_errors_reads_as_a_failure_and_is_retried_from_evals(served, open_page, fake, status):
    fake.script(refusal("Not today", status))
    visitor = served.visitor("pro")
    suite = suite_of(visitor, 3)
    visitor.run(suite, "a/b", judgeModel="a/judge")
    page = open_page(visitor)
    page.goto(suite)

    expect(page.locator("#outcome.is-failed")).to_contain_text("Completed 3 model checks. 3 of 3 results ended in an")
    expect(page.locator("#latest .notice")).to_contain_text(re.compile("3 . Model: .*Not today"))
    expect(page.locator("#latest .notice")).to_contain_text("If a model ID is wrong")
    expect(page.locator("#history")).to_contain_text("3 of 3 results ended in an error.")
    expect(page.get_by_text("Judged by")).to_have_count(0)

    fake.script("question")
    fake.script(score(90), model="a/judge")
    served.backend.clock.advance(60)
    link(page, "Retry errors").click()
    button(page, "Retry").click()
    expect(page.locator("#run #outcome.is-passed")).to_have_text("Completed 3 model checks.")


def test_the_models_errors_and_the_judges_are_each_counted_in_full(owner, open_page, fake):
    fake.script(refusal("No such model"), model="a/gone")
    fake.script(refusal("No such judge"), model="a/judge")
    page = open_page(owner)
    page.goto(owner.run(suite_of(owner, 160), "a/gone, echo", judgeModel="a/judge"))

    expect(page.locator(".verdict")).to_contain_text("160 errors; 160 judge errors")
    expect(page.get_by_text(re.compile("^160 . (Model|Judge): "))).to_have_count(2)


def test_a_wrong_judge_is_never_no_errors(owner, open_page, fake):
    fake.script(refusal("No such judge"), model="a/judge")
    suite = suite_of(owner, 3)
    owner.run(suite, judgeModel="a/judge")
    page = open_page(owner)
    page.goto(suite)

    expect(page.locator(".verdict")).to_contain_text("3 passed, 0 failed; 3 judge errors")
    expect(page.locator("#history")).to_contain_text("3 judge errors")
    expect(page.locator("#outcome")).to_contain_text("3 judge errors")
    expect(page.locator(GREEN)).to_have_count(0)


def test_a_regrade_offers_no_retry_of_the_models_errors(owner, open_page, fake):
    fake.script(refusal("No"), contains="question 1.")
    suite = suite_of(owner, 3)
    source = owner.run(suite, "a/b")
    owner.post(f"{source}/regrade")
    page = open_page(owner)
    page.goto(owner.finished(suite))

    expect(page.locator(".variant")).to_contain_text("2 of 2 passed · not counting 1 error")
    expect(link(page, "Retry errors")).to_have_count(0)
    link(page, "Open the source run").click()
    expect(link(page, "Retry errors")).to_be_visible()


def test_a_refusal_has_no_earlier_outcome_under_it(owner, open_page):
    suite = suite_of(owner, 1)
    owner.run(suite)
    page = open_page(owner)
    page.goto(suite)
    page.get_by_label("OpenRouter model IDs").fill("nonsense")
    button(page, "Run comparison").click()

    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("#outcome")).to_have_count(0)


def test_a_partial_run_is_marked_and_off_the_historys_line(served, open_page, cli):
    cli.suite([{"vars": {"text": text}, "assert": [{"type": "contains", "value": "a"}]} for text in "ab"])
    for options in ([], ["-n", "1"], []):
        cli("eval", *options)
    page = open_page()
    page.goto(served.server.sign_in_link("/app/evals"))

    newest, partial, oldest = page.locator("#history tbody tr").all()
    first = id_of(oldest.get_by_role("link").get_attribute("href"))
    expect(partial).to_contain_text("A partial run")
    expect(link(newest, "Compare with previous")).to_have_attribute("href", re.compile(f"baseline={first}"))
    heights = [point.split(",")[1] for point in page.locator("#history polyline").get_attribute("points").split()]
    assert (len(heights), len(set(heights)), page.locator("#history .chart-hollow").count()) == (2, 1, 1)


def test_a_cut_off_output_is_marked_and_the_rubric_shown_in_pages_and_the_report(owner, open_page, fake, tmp_path):
    message = {"role": "assistant", "content": "The ans", "reasoning": "Let me think."}
    fake.script({"status": 200, "body": {"choices": [{"message": message, "finish_reason": "length"}]}}, model="a/b")
    fake.script(score(40), model="a/judge")
    suite = suite_of(owner, 1)
    owner.post(f"{suite}/edit", data={"judgeRubric": "Be kind."})
    run = owner.run(suite, "a/b", judgeModel="a/judge")
    owner.post(f"{suite}/edit", data={"judgeRubric": "Be brief."})
    (tmp_path / "report.html").write_bytes(owner.get(f"{run}/report/html").content)
    page = open_page(owner)

    for address in ((tmp_path / "report.html").as_uri(), run):
        page.goto(address)
        expect(page.locator(".cell").get_by_text("Cut off at the token limit")).to_be_visible()
        expect(page.locator("#rubric p")).to_have_text("Be kind.")
    page.locator("#open-0").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Cut off at the token limit")
    expect(page.get_by_text("Let me think.")).to_be_hidden()
    page.get_by_text("Reasoning", exact=True).click()
    expect(page.get_by_text("Let me think.")).to_be_visible()


def test_the_exact_prompt_is_the_one_that_was_sent_even_when_it_is_random(owner, open_page, fake):
    fake.script("Noted.")
    run = owner.run(owner.suite(cases=1, promptTemplate="{{input}} #{{ range(9999) | random }}"), "a/b")
    sent = fake.requests[0]["body"]["messages"][-1]["content"]
    page = open_page(owner)
    page.goto(f"{run}/results/0")

    expect(page.locator(".passage", has_text="Exact prompt").locator(".well")).to_have_text(sent)
    assert sent in owner.get(f"{run}/report/html").text


def test_the_download_menu_says_what_each_file_holds_and_fits_a_phone(owner, open_page):
    run = owner.run(suite_of(owner, 1))
    page = open_page(owner, viewport=PHONE)
    page.goto(run)
    page.get_by_text("Download", exact=True).click()

    expect(page.locator(".menu ul")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="Markdown")).to_contain_text("A summary only")
    expect(page.get_by_role("link", name="JUnit")).to_contain_text("Long outputs are cut")
    with page.expect_download() as download:
        page.get_by_role("link", name="Spreadsheet").click()
    assert download.value.suggested_filename == f"promptgauge-{id_of(run)}.csv"
