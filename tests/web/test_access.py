"""Holds every route, and any that is added later, to sign-in, the Origin check and its own account."""

import importlib
import pkgutil
import re

import httpx
import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.export import Exports
from promptgauge.suites.attachments import Attachments
from promptgauge.suites.suites import Suites
from promptgauge_web import routes
from tests.support.pictures import picture
from tests.support.waiting import until

MODULES = [importlib.import_module(f"{routes.__name__}.{one.name}") for one in pkgutil.iter_modules(routes.__path__)]
ROUTES = [
    (method, rule)
    for module in MODULES
    if hasattr(module, "router")
    for rule, methods, *_ in module.router._routes
    for method in methods
    if rule not in ("/", "/app")
]
FORM = {"name": "Planted", "input": "x", "models": "echo", "mark": "fail"}


@pytest.fixture
def requests(owner):
    """Each route's method, rule, and address for something that `owner` has."""
    suite = owner.suite(cases=1)
    suite_id, export = suite.rpartition("/")[2], Exports(owner.backend, owner.account).start()
    addresses = {
        "suite_id": suite,
        "run_id": owner.run(suite),
        "file_id": owner.post(f"{suite}/import", files={"file": ("a.csv", "input\nx")}).url.path,
        "sweep_id": owner.post("/app/sweeps", data={"prompt": "Hi", "model": "echo", "iterations": "1"}).url.path,
    }
    owner.post("/app/account/keys")
    until(lambda: "data-progress" not in owner.get(addresses["sweep_id"]).text)
    until(lambda: Exports(owner.backend, owner.account).get(export.id).download_url)
    ids = {name: address.rpartition("/")[2] for name, address in addresses.items()} | {
        "case_id": Suites(owner.backend, owner.account).cases(suite_id).items[0].id,
        "key_id": Accounts(owner.backend).keys(owner.account.id)[0].id,
        "export_id": export.id,
        "member_id": owner.account.id,
        "account_id": owner.account.id,
        "name": Attachments(owner.backend, owner.account, suite_id).add(picture()).partition(":")[2],
        "judging_id": "j",
        "position": "0",
        "number": "1",
        "extension": "csv",
    }
    reserved = {"branch": "main", "keyIds": [ids["key_id"]]}
    ids["reservation_id"] = owner.post("/api/account/reserved-branches", json=reserved).json()["id"]
    found = [(method, rule, re.sub(r"<(\w+)>", lambda name: ids[name[1]], rule)) for method, rule in ROUTES]
    return [*found, ("GET", "/app/compare?<run_id>", "/app/compare?baseline={run_id}&candidate={run_id}".format(**ids))]


def test_with_no_session_every_page_leads_to_sign_in_and_every_form_is_refused(served, requests):
    with httpx.Client(base_url=served.url, headers={"Origin": served.url}) as stranger:
        replies = [(method, stranger.request(method, address)) for method, _, address in requests]

    answers = {(method, one.status_code, one.headers.get("location", "").partition("?")[0]) for method, one in replies}
    assert answers == {("GET", 303, "/app/sign-in"), ("POST", 401, "")}
    assert all("default-src 'none'" in one.headers["content-security-policy"] for _, one in replies)


@pytest.mark.parametrize("origin", ["null", "http://127.0.0.1:1", ""])
def test_every_form_from_another_origin_is_refused(owner, requests, origin):
    forms = (address for method, _, address in requests if method == "POST")

    assert {owner.post(address, data=FORM, headers={"Origin": origin}).status_code for address in forms} == {403}


def test_another_account_finds_nothing_at_any_address(owner, pro, requests):
    owned = [(method, rule, address) for method, rule, address in requests if "<" in rule]

    statuses = {(method, rule): pro.request(method, address, data=FORM).status_code for method, rule, address in owned}

    assert {route: status for route, status in statuses.items() if status != 404} == {}
    pages = [owner.get(address) for method, _, address in owned if method == "GET"]
    assert [page.url.path for page in pages if page.status_code == 404 or "Planted" in page.text] == []
