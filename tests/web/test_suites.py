import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.accounts.accounts import Accounts
from promptgauge.formats.suite.cases.datasets import Columns
from promptgauge.formats.suite.upload import read_upload
from promptgauge.model.inputs.case import Case
from promptgauge.suites.requests import CaseRequest, SuiteRequest
from promptgauge.suites.suites import Suites, case_of
from promptgauge_web.forms.case_fields import fields_of, texts_of
from tests.support.sites import Visitor, serving, words


def stored_cases(visitor, suite):
    return Suites(visitor.backend, visitor.account).cases(suite.rpartition("/")[2]).items


def test_a_case_is_stored_as_typed_with_plain_line_breaks(pro):
    suite = pro.suite()
    pro.case(suite, name="a", input="one\r\ntwo", mustInclude="1\\,000, b,", variables="zip: 007", metadata='{"n": 1}')

    [case] = stored_cases(pro, suite)

    assert case.variables == {"input": "one\ntwo", "zip": "007"}
    assert (case.must_include, case.metadata) == (["1,000", "b"], {"n": 1})


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.text()), max_size=3))
def test_metadata_reads_back_from_its_form(metadata):
    assert fields_of(texts_of(Case(id="c", name="c", metadata=metadata)))["metadata"] == metadata


@given(st.lists(st.text('a10,"$. ', min_size=1).map(str.strip).filter(lambda term: term.strip(", ")), max_size=4))
def test_terms_read_back_from_their_form(terms):
    assert fields_of(texts_of(Case(id="c", name="c", must_include=terms)))["mustInclude"] == terms


def test_an_imported_input_and_expected_text_are_each_one_value_in_the_api_too(pro):
    suite = pro.suite().rpartition("/")[2]
    variables = {"question": "a", "input": "a", "answer": "b", "expected": "b", "tone": "dry"}
    [case] = Suites(pro.backend, pro.account).add_cases(
        suite, [Case(id="", name="n", variables=variables, expected="b")]
    )

    changed = pro.patch(f"/api/evaluations/{suite}/cases/{case.id}", json={"input": "c", "expected": "d"}).json()

    assert changed["variables"] == {"question": "c", "answer": "d", "expected": "d", "tone": "dry"}


def edited(visitor, case, **changes):
    suite = visitor.suite().rpartition("/")[2]
    [case] = Suites(visitor.backend, visitor.account).add_cases(suite, [case])
    return visitor.patch(f"/api/evaluations/{suite}/cases/{case.id}", json=changes).json()["variables"]


def test_only_the_mapped_column_is_edited_with_the_expected_text(pro):
    [case] = read_upload("a.csv", b"question,answer,guess\nhi,yes,yes\n", Columns("question", "answer"))

    variables = edited(pro, case, input="bye", expected="no")

    assert variables == {"question": "bye", "answer": "no", "guess": "yes", "expected": "no"}


def test_a_variable_that_happens_to_equal_the_input_is_not_edited_with_it(pro):
    case = case_of(CaseRequest(name="French", input="French", variables={"lang": "French"}))

    assert edited(pro, case, input="German") == {"lang": "French"}


@pytest.mark.parametrize(
    ("name", "variables", "changed"),
    [
        ("a", {"question": "a", "input": "a"}, {"question": "b"}),
        ("typed by hand", {"lang": "a", "input": "a"}, {"lang": "a"}),
        ("a", {"input": "a", "lang": "a"}, {"lang": "a"}),
        ("a", {"question": "a", "topic": "a", "input": "a"}, {"question": "a", "topic": "a"}),
    ],
)
def test_a_column_that_0_1_0_imported_follows_the_input_only_when_it_looks_mapped(pro, name, variables, changed):
    assert edited(pro, Case(id="", name=name, variables=variables), input="b") == changed


def test_renaming_a_case_leaves_what_the_form_cannot_hold(pro):
    suite = pro.suite()
    given = Case(id="", name="a", variables={"input": "x\r\ny"}, must_include=[" padded "])
    [case] = Suites(pro.backend, pro.account).add_cases(suite.rpartition("/")[2], [given])

    pro.post(f"{suite}/cases/{case.id}", data=texts_of(case) | {"name": "b"})

    assert stored_cases(pro, suite) == [case.model_copy(update={"name": "b"})]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"minChars": "9", "maxChars": "3"}, "Minimum characters: 9 is above the maximum, 3."),
        ({"minChars": "few"}, "Minimum characters: should be a whole number."),
        ({"metadata": "billing"}, "Metadata: write line 1 as “name: value”"),
        ({"variables": "{oops"}, "Variables: this is not valid JSON"),
    ],
)
def test_a_refused_case_comes_back_as_it_was_typed(pro, fields, message):
    reply = pro.post(f"{pro.suite()}/cases", data={"name": "a", "input": "keep me", **fields})

    assert reply.status_code == 400
    assert f"Invalid request{message}" in words(reply)
    assert "keep me</textarea>" in reply.text


def test_a_rewrite_that_drops_a_placeholder_gets_it_back(pro, fake):
    fake.script("Be brief.")

    assert "Be brief.\n\n{{input}}</textarea>" in pro.post(f"{pro.suite()}/edit", data={"step": "enhance"}).text


def test_a_rewrite_that_invents_a_placeholder_is_set_aside(pro, fake):
    fake.script("{{input}} for {{audience}}")

    reply = pro.post(f"{pro.suite()}/edit", data={"step": "enhance"})

    assert (reply.status_code, "audience" in reply.text) == (502, False)


def test_the_api_holds_a_rewrite_to_its_placeholders_too(pro, fake):
    fake.script("Be brief.", "{{input}} for {{audience}}")

    mended, refused = (pro.post("/api/enhancements", json={"prompt": "Say {{ input }}"}) for _ in range(2))

    assert (mended.json(), refused.status_code) == ({"prompt": "Be brief.\n\n{{ input }}"}, 502)


@pytest.mark.parametrize(
    ("prompt", "reply", "rewrite"),
    [
        ("Say {{input}}", "```text\nTell {{input}}\n```", "Tell {{input}}"),
        ("Say {{input}}", "<prompt>\nTell {{input}}\n</prompt>", "Tell {{input}}"),
        ("Say {{input}}", "<prompt>\n```\nTell {{input}}\n```\n</prompt>", "Tell {{input}}"),
        ("Say {{input}}", "Try:\n```\n<prompt>Tell {{input}}</prompt>\n```\nEnjoy!", "Tell {{input}}"),
        ("Say {{input}}", "Here is the rewritten prompt:\n\n```\nTell {{input}}\n```", "Tell {{input}}"),
        ("Say {{input}}", "````\nFix:\n```\n{{input}}\n```\n````", "Fix:\n```\n{{input}}\n```"),
        ("Say {{input}}", "Fix:\n```\n{{input}}\n```", None),
        ("Say {{input}}", "Answer <prompt>{{input}}</prompt>", None),
        ("```\nSay {{input}}\n```", "```\nTell {{input}}\n```", None),
        ("<prompt>Say {{input}}</prompt>", "<prompt>Tell {{input}}</prompt>", None),
    ],
)
def test_a_rewrite_loses_the_models_wrapping_and_keeps_its_own(pro, fake, prompt, reply, rewrite):
    fake.script(reply)

    assert pro.post("/api/enhancements", json={"prompt": prompt}).json() == {"prompt": rewrite or reply}


def test_a_rewrite_that_was_cut_off_is_set_aside(pro, fake):
    fake.script({"content": "Tell {{input}} and", "finish_reason": "length"})

    reply = pro.post("/api/enhancements", json={"prompt": "Say {{input}}"})

    assert (reply.status_code, "cut off" in reply.text) == (502, True)


def test_a_broken_template_is_refused_before_its_rewrite_is_paid_for(pro, fake):
    reply = pro.post("/app/evals", data={"step": "enhance", "promptTemplate": "Say {{input"})

    assert (reply.status_code, len(fake.requests)) == (400, 0)
    assert "Say {{input</textarea>" in reply.text


def test_many_suites_and_cases_come_in_pages(owner):
    suites = Suites(owner.backend, owner.account)
    made = [suites.create(SuiteRequest(name=f"suite {n}.")) for n in range(101)]
    suites.add_cases(made[-1].id, [Case(id="", name=f"case {n}.", variables={"input": "x"}) for n in range(101)])

    first = owner.get("/app/evals")

    for kind, last in (("suites", "suite 0."), ("cases", "case 100.")):
        cursor = re.search(rf"\?{kind}=(\w+)", first.text)[1]
        assert last not in first.text
        assert last in owner.get("/app/evals", params={kind: cursor}).text


def test_with_no_key_the_page_says_how_to_set_one(home):
    with serving(home, {}) as served, Visitor(served, Accounts(served.backend).local()) as owner:
        assert "Put OPENROUTER_API_KEY in the environment or in .env" in words(owner.get(owner.suite()))


def test_an_upload_is_previewed_and_then_imported_once(pro):
    suite = pro.suite()
    saved = "\ufeffquestion;answer;topic\r\nWhere?;Zürich;places\r\n".encode()
    columns = {"input": "question", "expected": "answer", "metadata": "topic"}

    preview = pro.post(f"{suite}/import", files={"file": ("städte.csv", saved)})
    assert "Preview of städte.csv" in words(preview)
    assert "The prompt uses input, which these cases lack." in words(preview)
    assert stored_cases(pro, suite) == []

    assert [pro.post(preview.url, data=columns).status_code for _ in range(2)] == [200, 200]
    [case] = stored_cases(pro, suite)
    assert (case.variables["input"], case.expected, case.metadata) == ("Where?", "Zürich", {"topic": "places"})


def test_a_workbook_survives_the_upload(pro, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in (["input"], ["from a sheet"]):
        book.active.append(row)
    book.save(tmp_path / "cases.xlsx")

    preview = pro.post(f"{pro.suite()}/import", files={"file": ("cases.xlsx", (tmp_path / "cases.xlsx").read_bytes())})

    assert "from a sheet" in words(preview)


def test_a_refused_import_keeps_the_file_for_its_own_account_only(pro, owner):
    suite = pro.suite()
    rows = "input\n" + "".join(f"row {n}\n" for n in range(21))
    preview = pro.post(f"{suite}/import", files={"file": ("cases.csv", rows)}).url

    refused = pro.post(preview)

    assert (refused.status_code, stored_cases(pro, suite)) == (400, [])
    assert "Each suite can have up to 20 cases" in words(refused)
    assert (pro.get(preview).status_code, owner.get(preview).status_code) == (200, 404)
