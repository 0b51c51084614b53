import re

import httpx
import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.http.request import SESSION_COOKIE
from tests.support.sites import serving


def test_the_printed_link_signs_in_with_a_guarded_cookie(served):
    reply = httpx.get(served.server.sign_in_link("/app/account"))

    assert reply.headers["location"] == "/app/account"
    assert reply.headers["set-cookie"].endswith("HttpOnly; SameSite=Lax")


def test_the_printed_links_session_ends_with_its_server_and_other_accounts_stay_signed_in(home):
    with serving(home, {}) as first:
        sessions = [httpx.get(first.server.sign_in_link()).cookies[SESSION_COOKIE], first.visitor("pro").session]

    with serving(home, {}) as second:
        replies = [httpx.get(f"{second.url}/api/account", cookies={SESSION_COOKIE: one}) for one in sessions]

    assert [reply.status_code for reply in replies] == [401, 200]


@pytest.mark.parametrize(
    "after", ["//elsewhere.test", "/\\elsewhere.test", "https://elsewhere.test", "/\t/x", "/\nA: b"]
)
def test_signing_in_never_leads_to_another_site(served, after):
    assert httpx.get(served.server.sign_in_link(after)).headers["location"] == "/app/evals"


@pytest.mark.parametrize("address", ["/", "/app/account", "/app/sign-in?token=wrong", "/app/sign-in?token=é"])
def test_a_stranger_is_told_how_to_sign_in(served, address):
    reply = httpx.get(served.url + address, follow_redirects=True)

    assert (reply.status_code, "promptgauge serve" in reply.text, dict(reply.cookies)) == (401, True, {})


def test_a_form_from_another_site_changes_nothing(pro):
    reply = pro.post("/app/evals", data={"name": "Planted"}, headers={"Origin": "http://elsewhere.test"})

    assert reply.status_code == 403
    assert "Planted" not in pro.get("/app/evals").text


def test_signing_out_and_deleting_an_account_end_sessions_on_the_server(served, pro, owner):
    pro.post("/app/sign-out")
    Accounts(served.backend).delete(owner.account.id)

    for visitor in (pro, owner):
        assert httpx.get(f"{served.url}/app/evals", cookies={SESSION_COOKIE: visitor.session}).status_code == 303


def test_pages_are_never_cached_and_their_assets_always_are(pro):
    page = pro.get("/app/evals")
    script = re.search(r'src="([^"]+)"', page.text)[1].replace("&#x2f;", "/")

    assert page.headers["cache-control"] == "no-store"
    assert page.headers["content-security-policy"].startswith(
        "default-src 'none'; script-src 'self'; style-src 'self';"
    )
    assert pro.get(script).headers["cache-control"] == "public, max-age=31536000, immutable"
