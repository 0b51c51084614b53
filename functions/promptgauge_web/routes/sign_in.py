"""Signing in, by the link that `serve` prints or through an OIDC issuer, and out."""

import hmac
import re
from urllib.parse import quote, unquote

from aws_lambda_powertools.event_handler.api_gateway import Router
from aws_lambda_powertools.shared.cookies import Cookie, SameSite

from promptgauge.accounts.oidc import Oidc, state_of
from promptgauge.accounts.sessions import SESSION_LIFE_S, Sessions
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.http import services
from promptgauge.http.request import (
    SESSION_COOKIE,
    cookie,
    current_backend,
    current_caller,
    current_origin,
    needs,
    public,
    signed_in,
)
from promptgauge.model.errors import Forbidden, NotFound, Unauthorized
from promptgauge_web.forms.form import queries, query
from promptgauge_web.rendering.replies import HOME, HttpReply, page, redirect

_CALLBACK = "/app/callback"
_SIGNED_OUT = "/app/signed-out"
_ATTEMPT_LIFE_S = 1800
# Remembers the workspace that was last switched to, for the next sign-in.
_WORKSPACE_COOKIE = "promptgauge_workspace"
_WORKSPACE_LIFE_S = 365 * 24 * 3600
# Browsers read a second slash, or a backslash, as the start of another host.
_ON_THIS_SITE = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")

router = Router()


def sign_in_routes(token: str | None, oidc: Oidc | None) -> Router:
    router = Router()

    @router.get("/app/sign-in")
    @public
    def sign_in() -> HttpReply:
        after = _on_this_site(query("next"))
        if token and hmac.compare_digest(query("token").encode(), token.encode()):
            return _admit(services.accounts().local().id, None, after)
        if signed_in():
            return redirect(after)
        if not oidc:
            refusal = Unauthorized("Open the sign-in link.")
            return page("account/sign_in.html", error=refusal, stale=bool(query("token")))
        address, secret = oidc.begin(current_origin() + _CALLBACK)
        return redirect(address, _attempt_cookie(secret, f"{secret}.{quote(after, safe='')}"))

    @router.get(_CALLBACK)
    @public
    def callback() -> HttpReply:
        if not oidc:
            raise NotFound("This server has no OpenID Connect issuer.")
        secret, _, after = cookie(_attempt_name(query("state"))).partition(".")
        email = oidc.finish(current_origin() + _CALLBACK, secret, queries())
        workspaces = SignIns(current_backend()).workspaces(email)
        account, member = min(workspaces, key=lambda pair: pair[0].id != cookie(_WORKSPACE_COOKIE))
        return _admit(account.id, member.id, _on_this_site(unquote(after)), _attempt_cookie(secret, ""))

    @router.post("/app/sign-out")
    @public
    def sign_out() -> HttpReply:
        if not (session := cookie(SESSION_COOKIE)):  # as when another site posts here
            return redirect(_SIGNED_OUT)
        Sessions(current_backend()).close(session)
        return redirect((oidc and oidc.issuer.logout_url) or _SIGNED_OUT, _cookie(SESSION_COOKIE, ""))

    @router.get(_SIGNED_OUT)
    @public
    def signed_out() -> HttpReply:
        return redirect(HOME) if signed_in() else page("account/signed_out.html")

    return router


@router.post("/app/workspaces/<account_id>")
@needs("viewer")
def switch_workspace(account_id: str) -> HttpReply:
    if current_caller().key_id:
        raise Forbidden("An API key opens one workspace. Sign in to switch.")
    member = next((member for account, member in services.workspaces() if account.id == account_id), None)
    if member is None:
        raise NotFound("You are not a member of that workspace.")
    # Switching proves nothing new, so it does not make a sign-in last longer.
    life_s = Sessions(current_backend()).life_left_s(cookie(SESSION_COOKIE))
    remembered = _cookie(_WORKSPACE_COOKIE, account_id, _CALLBACK, _WORKSPACE_LIFE_S)
    return _admit(account_id, member.id, _on_this_site(query("next")), remembered, life_s=life_s)


def _admit(
    account_id: str, member_id: str | None, after: str, *cookies: Cookie, life_s: int = SESSION_LIFE_S
) -> HttpReply:
    sessions = Sessions(current_backend())
    if earlier := cookie(SESSION_COOKIE):
        sessions.close(earlier)
    return redirect(after, _cookie(SESSION_COOKIE, sessions.open(account_id, member_id, life_s=life_s)), *cookies)


def _on_this_site(address: str) -> str:
    return address if _ON_THIS_SITE.fullmatch(address) else HOME


def _attempt_name(state: str) -> str:
    """Each attempt has its own cookie, so that one tab's does not replace another's."""
    return f"promptgauge_sign_in_{state[:12]}"


def _attempt_cookie(secret: str, value: str) -> Cookie:
    return _cookie(_attempt_name(state_of(secret)), value, _CALLBACK, _ATTEMPT_LIFE_S)


def _cookie(name: str, value: str, path: str = "/", life_s: int = SESSION_LIFE_S) -> Cookie:
    """With no value, it removes the cookie."""
    secure, max_age = current_origin().startswith("https:"), life_s if value else -1
    return Cookie(name, value, path=path, secure=secure, http_only=True, max_age=max_age, same_site=SameSite.LAX_MODE)
