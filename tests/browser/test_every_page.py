import json

import pytest
from axe_playwright_python.sync_playwright import Axe

from promptgauge.reports.files.write import write_report
from tests.support.made_runs import made_run

MARKUP = '"></textarea><img src=x class=planted onerror="document.title=1"> مرحبا ' + "w" * 40
CUT_OFF = """[...document.querySelectorAll(".chart text")].filter((label) => {
  const chart = label.ownerSVGElement;
  const spills = getComputedStyle(chart).overflow === "visible";
  const frame = (spills ? chart.closest(".card") : chart).getBoundingClientRect();
  const { left, right } = label.getBoundingClientRect();
  return left < frame.left || right > frame.right;
}).map((label) => label.textContent)"""


@pytest.fixture
def visitor(served):
    return served.visitor("owner")


@pytest.fixture
def addresses(visitor, fake, tmp_path):
    """Of each kind of page, with markup in every text that a person or a model wrote."""
    fake.script(MARKUP + " right", model="a/one")
    fake.script(MARKUP, model="a/two")
    fake.script({"status": 400, "body": {"error": {"message": MARKUP}}}, model="a/three")
    fake.script(json.dumps({"score": 70, "reason": MARKUP}), model="a/judge")
    suite = visitor.suite(name=MARKUP, description=MARKUP, promptTemplate=MARKUP + "{{input}}", judgeRubric=MARKUP)
    visitor.case(suite, name=MARKUP, input=MARKUP, expected=MARKUP, mustInclude="right", metadata=f"{MARKUP}: {MARKUP}")
    visitor.run(suite)
    run = visitor.run(suite, "a/one, a/two, a/three", judgeModel="a/judge")
    run_id = run.rpartition("/")[2]
    visitor.post(f"{run}/results/1/mark", data={"mark": "fail", "comment": MARKUP})
    visitor.post("/app/account/keys", data={"name": MARKUP})
    preview = visitor.post(f"{suite}/import", files={"file": ("a.json", json.dumps([{"input": MARKUP}]))}).url.path
    (tmp_path / "report.html").write_bytes(visitor.get(f"{run}/report/html").content)
    return [
        *(
            suite,
            f"{suite}/edit",
            preview,
            run,
            f"{run}/results/1",
            f"{run}/calibration",
            f"{run}/review",
            "/app/account",
        ),
        *(f"/app/compare?baseline={run_id}&candidate={run_id}", (tmp_path / "report.html").as_uri()),
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_inert_accessible_and_fits_the_screen(visitor, addresses, open_page, scheme, width):
    page = open_page(visitor, color_scheme=scheme, viewport={"width": width, "height": 800})
    found = []
    for address in addresses:
        page.goto(address)
        assert "onerror" in page.content(), address
        assert page.locator(".planted").count() == 0, address
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((address, "wider than the screen"))
        found += [(address, "cut off", label) for label in page.evaluate(CUT_OFF)]
        for one in Axe().run(page).response["violations"]:
            if one["impact"] in ("serious", "critical"):
                found.append((address, one["id"], one["nodes"][0]["html"]))

    assert found == []


def test_the_report_is_styled_and_filters_with_no_script_or_network(open_page, tmp_path):
    write_report(made_run("PFE"), tmp_path / "report.html")
    page = open_page(java_script_enabled=False, offline=True)
    page.goto((tmp_path / "report.html").as_uri())

    page.locator("label", has_text="Failures").click()

    assert [row.is_visible() for row in page.locator(".grid tbody tr").all()] == [False, True, False]
