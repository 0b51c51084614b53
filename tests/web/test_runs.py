import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

import promptgauge
from promptgauge.accounts.accounts import Accounts
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Prompt
from promptgauge.model.results.result import Result
from promptgauge.reports.files.write import FORMATS
from promptgauge.reports.html.exact_prompt import exact_prompt
from promptgauge.reports.report import Report
from promptgauge.storage.backends.blobs import FileBlobs
from promptgauge.suites.suites import Suites
from tests.support.made_runs import made_run
from tests.support.sites import Visitor, serving_site, words


def listed(visitor, run, **query):
    return re.findall(r'<th scope="row">\s*<p class="text clamp">case (\d+)', visitor.get(run, params=query).text)


@pytest.mark.parametrize(
    ("cases", "fields", "status", "message"),
    [
        (0, {"models": "a/b"}, 400, "Add at least one test case"),
        (1, {"models": "nonsense"}, 400, "Invalid request"),
        (6, {"models": "a/b, a/c"}, 400, "A run can make at most 10 output and 10 judge requests"),
        (
            6,
            {"models": "a/b", "judgeModel": "a/j"},
            400,
            "A run can make at most 10 model calls, including judge calls",
        ),
    ],
)
def test_a_refused_run_says_why_and_keeps_its_models(pro, cases, fields, status, message):
    reply = pro.post(f"{pro.suite(cases)}/runs", data=fields)

    assert (reply.status_code, message in words(reply)) == (status, True)
    assert f'value="{fields["models"]}"' in reply.text.replace("&#x2f;", "/")


def test_a_run_past_the_minutes_allowance_is_refused(pro):
    suite = pro.suite(cases=6)
    pro.run(suite, "a/b")

    reply = pro.post(f"{suite}/runs", data={"models": "a/b"})

    assert (reply.status_code, reply.headers["retry-after"]) == (429, "59")
    assert "Too many AI requests; try again in a minute" in words(reply)
    assert "Needs 6 calls; a run can make 10. 4 of 10 AI requests left this minute." in words(reply)


def test_a_sweeps_iterations_must_be_a_number(pro):
    reply = pro.post("/app/sweeps", data={"prompt": "Hi", "model": "echo", "iterations": "few"})

    assert "Iterations: should be a whole number." in words(reply)


def test_a_form_sent_several_times_at_once_starts_one_run(owner):
    suite = owner.suite(cases=1)

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: owner.post(f"{suite}/runs", data={"models": "echo", "once": "k"}), range(4)))

    assert [reply.status_code for reply in replies] == [200] * 4
    assert len(owner.runs(suite)) == 1


def test_results_can_be_filtered_searched_and_sliced(owner, fake):
    suite = owner.suite(cases=4)
    owner.case(suite, name="case 4", input="question 4", metadata="topic: a&b")
    fake.script("no idea", contains="question 1")
    fake.script('Die "STRASSE"', model="a/two", contains="question 2")
    fake.script({"status": 400, "body": {"error": {"message": "Too long"}}}, model="a/two", contains="question 3")
    run = owner.run(suite, "a/one, a/two")

    assert listed(owner, run, show="failures") == ["1", "2"]
    assert listed(owner, run, show="disagreements") == ["2"]
    assert listed(owner, run, show="errors") == listed(owner, run, q="too long") == ["3"]
    assert listed(owner, run, q='"straße"') == ["2"]
    assert listed(owner, run, q="latencyMs") == []
    assert listed(owner, run, key="topic", value="a&b") == ["4"]


def test_a_long_run_pages_and_a_page_past_its_end_is_the_last(owner):
    suite = owner.suite()
    cases = [Case(id="", name=f"case {n}", variables={"input": "x" * 40_000}) for n in range(27)]
    Suites(owner.backend, owner.account).add_cases(suite.rpartition("/")[2], cases)
    run = owner.run(suite, repeat="2")

    assert listed(owner, run, page=2) == listed(owner, run, page=99) == ["25", "26"]
    assert len(owner.get(run).content) < 100_000
    assert len(owner.get(f"{run}/report/jsonl").text.splitlines()) == 54


def test_the_history_pages_and_every_run_but_the_first_compares_with_the_one_before(owner):
    suite = owner.suite(cases=1)
    made = [owner.run(suite).rpartition("/")[2] for _ in range(17)][::-1]

    newest = html.unescape(owner.get(suite).text)
    older = html.unescape(owner.get(re.search(r'href="([^"]+)">Older', newest)[1]).text)

    listed = [re.findall(r'class="unbroken">\s*<a href="[^"]+/runs/(\w+)', page) for page in (newest, older)]
    assert listed == [made[:15], made[15:]]
    assert re.findall(r"candidate=(\w+)&?[^>]*>Compare with previous", newest + older) == made[:-1]
    assert re.findall(r"baseline=(\w+)&[^>]*>Compare with previous", newest + older) == made[1:]
    assert f'{made[0]}">Full report' in older


def test_a_run_that_ends_while_its_page_is_made_is_not_left_running_in_the_history(owner, fake):
    class Overtaken:
        def __getattr__(self, name):
            return getattr(owner.backend.table, name)

        def query(self, partition, first, *rest, **options):
            items = list(owner.backend.table.query(partition, first, *rest, **options))
            if first.startswith("run/"):
                owner.finished(suite)
            return items

    suite = owner.suite(cases=1)
    fake.script({"content": "question", "delay_ms": 2000})
    with serving_site(replace(owner.backend, table=Overtaken())) as served, Visitor(served, owner.account) as visitor:
        owner.post(f"{suite}/runs", data={"models": "a/b"}, follow_redirects=False)

        assert re.search(r"UTC \S+ Completed 100% a/b", words(visitor.get(suite)))


def test_a_failed_cell_says_why_in_words_and_its_details_name_the_check(pro, fake):
    fake.script("no idea")
    run = pro.run(pro.suite(cases=1), "a/b")

    assert 'no idea The output does not contain "question".' in words(pro.get(run))
    assert "Failed icontains" in words(pro.get(f"{run}/results/0"))


def test_each_figure_stays_under_its_own_variant_when_another_lacks_it(pro, fake):
    fake.script({"status": 400, "body": {"error": {"message": "No"}}}, model="a/gone")

    said = words(pro.get(pro.run(pro.suite(cases=1), "a/gone, a/b")))

    assert re.search(r"Figure a/gonea/b .*Usage \N{EN DASH}16 tokens", said)


def test_a_result_shows_the_prompt_that_was_sent_and_not_todays(pro):
    suite = pro.suite(cases=1, promptTemplate="Then: {{input}}")
    run = pro.run(suite)
    pro.post(f"{suite}/edit", data={"promptTemplate": "Now: {{input}}"})

    assert "Exact prompt Then: question 0" in words(pro.get(f"{run}/results/0"))


@pytest.mark.parametrize("prompt", [Prompt(function="file:///p.py"), Prompt(template="{{ env.X | default('y') }}")])
def test_a_prompt_that_cannot_be_made_again_is_not_guessed(prompt):
    shown = exact_prompt(prompt, Case(id="c", name="c"), Result(case_id="c", case_name="c", variant="v", model="m"))

    assert shown.messages == []
    assert shown.note.endswith("so it cannot be shown.")


def test_compare_leads_with_the_verdict_and_then_the_regressions(owner, fake):
    suite = owner.suite(cases=2)
    fake.script("no idea", "the question is easy", contains="question 0")
    fake.script("the question is easy", "the task is easy", contains="question 1")
    baseline, candidate = (owner.run(suite, "a/b").rpartition("/")[2] for _ in range(2))

    page = owner.get("/app/compare", params={"baseline": baseline, "candidate": candidate}).text

    assert page.index("is-inconclusive") < page.index("<table") < page.index("case 1") < page.index("case 0")
    assert "the <del>question</del> is easy" in page
    assert "the <ins>task</ins> is easy" in page


def test_compare_shows_how_the_prompt_and_the_model_changed(owner):
    sent = [("a/b", "Be brief. {{input}}"), ("a/c", "Be <b>kind</b>. {{input}}")]
    suite, runs = owner.suite(cases=2), []
    for model, prompt in sent:
        owner.post(f"{suite}/edit", data={"name": "Tickets", "promptTemplate": prompt}).raise_for_status()
        runs.append(owner.run(suite, model).rpartition("/")[2])
    baseline, candidate = runs

    page = owner.get("/app/compare", params={"baseline": baseline, "candidate": candidate})

    assert "Be <del>brief</del>. {{input}}" in page.text
    assert "a/b → a/c" in words(page)
    assert "<b>kind" not in page.text


def test_a_regrade_calls_only_the_judge_which_marks_then_calibrate(owner, fake):
    suite = owner.suite(cases=2)
    fake.script('{"score": 90, "reason": "Fine"}', model="a/judge")
    owner.post(f"{owner.run(suite, 'a/b')}/regrade", data={"judgeModel": "a/judge"})
    run = owner.finished(suite)
    for position, mark in enumerate(["pass", "fail"]):
        owner.post(f"{run}/results/{position}/mark", data={"mark": mark})

    assert [request["body"]["model"] for request in fake.requests] == ["a/b", "a/b", "a/judge", "a/judge"]
    assert "The judge agrees on 1 of 2 outputs (50%)" in words(owner.get(f"{run}/calibration"))
    assert owner.get(f"{run}/calibration?threshold=nan").status_code == 400


def test_retrying_errors_calls_only_for_them(pro, fake):
    suite = pro.suite(cases=2)
    fake.script({"status": 400, "body": {"error": {"message": "No"}}}, "question", contains="question 1")

    pro.post(f"{pro.run(suite, 'a/b')}/resume")

    assert "2 of 2 graded results passed." in words(pro.get(pro.finished(suite)))
    assert len(fake.requests) == 3


def test_every_format_downloads(pro):
    suite = pro.suite(cases=1)
    run = pro.run(suite)

    for suffix in FORMATS:
        assert pro.get(f"{run}/report/{suffix[1:]}").headers["content-disposition"].endswith(f'{suffix}"')


def large_run(visitor):
    suite = visitor.suite()
    visitor.case(suite, name="long", input="x" * 900_000)
    return visitor.run(suite, repeat="3")


def test_a_large_download_is_served_by_a_signed_link_to_that_file_alone(owner, served):
    run = large_run(owner)
    link, other = (
        served.url + owner.get(f"{run}/report/{kind}", follow_redirects=False).headers["location"]
        for kind in ("jsonl", "csv")
    )

    reply = httpx.get(link)

    assert [json.loads(line)["output"].count("x") for line in reply.text.splitlines()] == [900_000] * 3
    assert reply.headers["content-disposition"] == f'attachment; filename="promptgauge-{run.rpartition("/")[2]}.jsonl"'
    assert httpx.get(other).headers["content-type"].startswith("text/csv")
    assert httpx.get(link.replace(link.split(".")[-3], other.split(".")[-3])).status_code == 404


def test_a_large_download_removes_the_copies_that_are_an_hour_old(owner, served, home):
    report, folder = f"{large_run(owner)}/report", home / "blobs" / "exports" / owner.account.id
    link = owner.get(f"{report}/jsonl").url

    served.backend.clock.advance(3600)
    owner.get(f"{report}/json").raise_for_status()

    assert httpx.get(link).status_code == 404
    assert [path.suffix for path in folder.iterdir()] == [".json"]


def test_a_large_download_goes_through_a_store_that_has_its_own_links(owner, home):
    class Linked(FileBlobs):
        def link(self, name, *, download_as, expires_in_s):
            return f"/{name}"

    run, blobs = large_run(owner), Linked(home / "blobs")
    with serving_site(replace(owner.backend, blobs=blobs)) as served, Visitor(served, owner.account) as visitor:
        link = visitor.get(f"{run}/report/jsonl", follow_redirects=False).headers["location"]

    assert link.startswith(f"/exports/{owner.account.id}/")
    assert blobs.get(link[1:]) == owner.get(f"{run}/report/jsonl").content


def test_a_suite_from_a_file_shows_its_runs_but_cannot_be_changed(served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.yaml").write_text("prompts: ['{{q}}']\nproviders: [echo]\ntests: [{vars: {q: from a file}}]")
    promptgauge.evaluate("suite.yaml")

    with Visitor(served, Accounts(served.backend).local()) as local:
        said = words(local.get("/app/evals"))

    assert "Edit it there and run it with promptgauge eval." in said
    assert "from a file" in said
    assert not any(action in said for action in ("Add case", "Run comparison", "Edit suite"))


def test_the_html_report_holds_every_repeat_in_full():
    long = {"status": "passed", "score": 1.0, "output": "y" * 70_000}

    page = b"".join(FORMATS[".html"].render(Report(made_run(["P", "F", "-", "-", "P", long], repeat=2)))).decode()

    assert re.findall(r"Repeat \d: (\w+)", page) == ["passed", "failed", "passed", "passed"]
    assert "y" * 70_000 in page
    assert "1 flaky case" in page
