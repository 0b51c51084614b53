import pytest
from playwright.sync_api import expect

CASES = [{"vars": {"n": f"n{n}"}, "assert": [{"type": "contains", "value": "good"}]} for n in range(8)]
MARKUP = '<b class="planted">x</b>'


@pytest.mark.parametrize("width", [1280, 390])
def test_compare_shows_the_prompts_diff_as_text(served, open_page, cli, width):
    for word in ("bad", "good"):
        cli.suite(CASES, prompts=[f"Be fair. {MARKUP}\n{'long' * 60}\nA {word} reply to {{{{n}}}}"], providers=["echo"])
        cli("eval")
    page = open_page(viewport={"width": width, "height": 900})
    page.goto(served.server.sign_in_link("/app/evals"))

    page.get_by_role("link", name="Compare with previous").click()

    edits = page.locator("#edits")
    expect(edits.locator("del")).to_have_text("bad")
    expect(edits.locator("ins")).to_have_text("good")
    expect(edits).to_contain_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
