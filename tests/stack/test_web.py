"""The web app's tests again, through the gateway and under the web function's policy."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import httpx
import pytest

from promptgauge.accounts.accounts import Accounts
from tests.support.sites import Visitor

pytestmark = pytest.mark.slow


def visitor_of(stack, plan):
    class Routed(httpx.Client):
        def __init__(self, **options):
            super().__init__(transport=stack.transport, **options)

    class RoutedVisitor(Visitor, Routed):
        pass

    return RoutedVisitor(stack, Accounts(stack.backend).add(f"{plan}@example.com", plan))


@pytest.fixture
def owner(stack):
    return visitor_of(stack, "owner")


@pytest.fixture
def pro(stack):
    return visitor_of(stack, "pro")


def test_a_report_too_large_for_a_reply_comes_from_the_bucket(owner):
    suite = owner.suite()
    owner.case(suite, name="long", input="x" * 900_000)

    reply = owner.get(f"{owner.run(suite, repeat='3')}/report/jsonl")

    assert reply.url.host.endswith(".amazonaws.com")
    assert len(reply.text.splitlines()) == 3


def test_an_account_is_exported_from_its_page(stack, pro):
    pro.run(pro.suite(cases=2))

    pro.post("/app/account/exports").raise_for_status()
    stack.settle()

    (link,) = re.findall(r'href="(/app/account/exports/\w+)"', pro.get("/app/account").text)
    assert [result["output"][-10:] for result in pro.get(link).json()["results"]] == ["question 0", "question 1"]


for path in sorted(Path(__file__).parent.with_name("web").glob("test_*.py")):
    for name, found in vars(import_module(f"tests.web.{path.stem}")).items():
        if isinstance(found, type(owner)):
            assert globals().setdefault(name, found) is found, f"Two of the web's test files have a fixture `{name}`."
        elif name.startswith("test_"):
            fixtures = inspect.signature(found).parameters.keys()
            if fixtures & {"owner", "pro"} and not fixtures & {"served", "home"}:
                globals()[f"{path.stem}_{name.removeprefix('test_')}"] = found
