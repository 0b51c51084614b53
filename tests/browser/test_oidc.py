"""Signs in through a real OpenID Connect server."""

import json
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import request
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.oidc import Issuer, Oidc
from promptgauge.hosting.local import open_backend
from promptgauge.model.errors import Forbidden
from tests.support.sites import serving

CALLBACK = "http://127.0.0.1/app/callback"
USERS = [
    User(sub="ada", claims={"email": "Ada@example.com", "email_verified": True}),
    User(sub="other-ada", claims={"email": "ada@example.com", "email_verified": True}),
    User(sub="unverified", claims={"email": "ada@example.com", "email_verified": False}),
    User(sub="unsaid", claims={"email": "ada@example.com"}),
    User(sub="stranger", claims={"email": "new@example.com", "email_verified": True}),
]


def require_pkce(app):
    """The test server ignores PKCE, so this holds each code to its challenge by authlib's reckoning."""
    challenges = {}

    @app.after_request
    def remember(reply):
        for code in parse_qs(urlsplit(reply.location or "").query).get("code", ()):
            challenges[code] = request.args["code_challenge"]
        return reply

    @app.before_request
    def verify():
        if code := request.form.get("code"):
            verifier = request.form["code_verifier"]
            if not 43 <= len(verifier) <= 128 or create_s256_code_challenge(verifier) != challenges[code]:
                return {"error": "invalid_grant"}, 400
        return None


@pytest.fixture(scope="module")
def issuer():
    with run_server_in_thread(user_claims=USERS, require_nonce=True) as server:
        require_pkce(server.app)
        yield f"http://localhost:{server.server_port}"


@pytest.fixture
def backend(home):
    backend = open_backend({"PROMPTGAUGE_HOME": str(home)})
    Accounts(backend).add("ada@example.com", "pro")
    return backend


def is_elsewhere(address):
    """The issuer's own page asks a CDN for its styles."""
    return urlsplit(address).hostname not in ("127.0.0.1", "localhost")


def sign_in(oidc, subject, changed=lambda address: address):
    address, secret = oidc.begin(CALLBACK)
    back = httpx.post(changed(address), data={"sub": subject}).headers["location"]
    return oidc.finish(CALLBACK, secret, {name: one for name, [one] in parse_qs(urlsplit(back).query).items()})


def test_an_invited_person_signs_in_lands_where_they_asked_and_signs_out(home, issuer, open_page):
    env = {"ISSUER": issuer, "CLIENT_ID": "web", "CLIENT_SECRET": "s", "LOGOUT_URL": f"{issuer}/"}
    with serving(home, {f"PROMPTGAUGE_OIDC_{name}": value for name, value in env.items()}) as served:
        Accounts(served.backend).add("ada@example.com", "pro")
        page, url = open_page(), served.url
        page.route(is_elsewhere, lambda one: one.abort())
        page.goto(f"{url}/app/account")
        assert parse_qs(urlsplit(page.url).query)["code_challenge_method"] == ["S256"]
        page.locator('button[value="ada"]').click()

        expect(page).to_have_url(f"{url}/app/account")
        expect(page.get_by_role("main")).to_contain_text("ada@example.com")
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{issuer}/")


def test_two_tabs_can_both_sign_in(home, issuer, open_page):
    env = {"ISSUER": issuer, "CLIENT_ID": "web", "CLIENT_SECRET": "s"}
    with serving(home, {f"PROMPTGAUGE_OIDC_{name}": value for name, value in env.items()}) as served:
        Accounts(served.backend).add("ada@example.com", "pro")
        first = open_page()
        first.context.route(is_elsewhere, lambda one: one.abort())
        tabs = {f"{served.url}/app/account": first, f"{served.url}/app/sweeps": first.context.new_page()}
        for address, tab in tabs.items():
            tab.goto(address)

        for address, tab in tabs.items():
            tab.locator('button[value="ada"]').click()
            expect(tab).to_have_url(address)


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("other-ada", "belongs to another identity"),
        ("unverified", "Verify your email"),
        ("stranger", "not been invited"),
    ],
)
def test_only_the_first_verified_and_invited_identity_gets_the_account(backend, issuer, subject, message):
    oidc = Oidc(backend, Issuer(issuer, "web", "s"))
    assert sign_in(oidc, "ada") == "ada@example.com"

    with pytest.raises(Forbidden, match=message):
        sign_in(oidc, subject)


def test_an_issuer_that_never_says_verified_must_be_trusted_and_one_that_says_no_never_is(backend, issuer):
    trusting = Oidc(backend, Issuer(issuer, "web", "s", trust_emails=True))

    with pytest.raises(Forbidden, match="trustEmails"):
        sign_in(Oidc(backend, Issuer(issuer, "web", "s")), "unsaid")
    with pytest.raises(Forbidden, match="Verify your email"):
        sign_in(trusting, "unverified")
    assert sign_in(trusting, "unsaid") == "ada@example.com"


def test_userinfo_is_asked_when_the_token_does_not_say_verified(backend):
    with run_server_in_thread(user_claims=USERS) as server:

        @server.app.after_request
        def as_okta_does(reply):
            if request.path == "/userinfo":
                reply.data = json.dumps(reply.json | {"email_verified": True})
            return reply

        oidc = Oidc(backend, Issuer(f"http://localhost:{server.server_port}", "web", "s"))
        assert sign_in(oidc, "unsaid") == "ada@example.com"


def test_self_sign_up_makes_a_free_account(backend, issuer):
    email = sign_in(Oidc(backend, Issuer(issuer, "web", "s", self_sign_up=True)), "stranger")

    assert Accounts(backend).named(email).plan == "free"


@pytest.mark.parametrize(
    ("part", "message"),
    [("state", "began in another browser"), ("nonce", "token is not valid"), ("code_challenge", "issuer refused")],
)
def test_a_reply_to_another_attempt_is_refused(backend, issuer, part, message):
    with pytest.raises(Forbidden, match=message):
        sign_in(
            Oidc(backend, Issuer(issuer, "web", "s")), "ada", lambda address: address.replace(f"{part}=", f"{part}=x")
        )
