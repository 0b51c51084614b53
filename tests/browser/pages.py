"""What the tests of runs' pages share."""

import json

from promptgauge.model.inputs.case import Case
from promptgauge.suites.suites import Suites

PHONE = {"width": 390, "height": 800}
HANGS = {"content": "question", "delay_ms": 60_000}


def refusal(message, status=400):
    return {"status": status, "body": {"error": {"message": message}}}


def score(number):
    return json.dumps({"score": number, "reason": "So it is."})


def id_of(address):
    return address.rpartition("/")[2]


def suite_of(visitor, cases, **fields):
    """Case n asks "question n." and, unless `fields` say otherwise, needs the word "question" in its output."""
    suite = visitor.suite()
    fields = {"must_include": ["question"]} | fields
    made = [Case(id="", name=f"case {n}", variables={"input": f"question {n}."}, **fields) for n in range(cases)]
    Suites(visitor.backend, visitor.account).add_cases(id_of(suite), made)
    return suite


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)
