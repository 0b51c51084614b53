"""Replies: pages, redirects and errors."""

import re
import secrets
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.shared.cookies import Cookie
from minijinja import Environment

from promptgauge.http import services
from promptgauge.http.request import current_event, signed_in
from promptgauge.http.statuses import headers_of, status_of
from promptgauge.model.errors import NotFound, PromptgaugeError, Unauthorized
from promptgauge.model.inputs.attachment import PREFIX
from promptgauge.model.results.run import Run
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID
from promptgauge.reports.html.markup import environment
from promptgauge_web.forms.case_fields import read_terms
from promptgauge_web.forms.check_fields import offered_checks
from promptgauge_web.forms.form import Form, fingerprint, query
from promptgauge_web.rendering.assets import asset_url

HttpReply = Response[Any]

HOME = "/app/evals"
NAVIGATION = {
    "Evals": HOME,
    "Compare": "/app/compare",
    "Sweeps": "/app/sweeps",
    "Members": "/app/members",
    "Account": "/app/account",
}
# What a redirect can announce. The address holds only the key, so a link cannot put words on the page.
NEWS = {
    "suite-created": "Evaluation suite created.",
    "suite-saved": "Suite saved.",
    "suite-deleted": "Suite deleted.",
    "case-added": "Test case added.",
    "case-saved": "Test case saved.",
    "case-deleted": "Test case deleted.",
    "file-attached": "File attached.",
    "file-removed": "File removed.",
    "cases-deleted": "Test cases deleted.",
    "sweep-deleted": "Sweep deleted.",
    "member-added": "Member added.",
    "role-changed": "Role saved.",
    "member-removed": "Member removed.",
    "key-revoked": "API key revoked.",
}


def page(
    template: str, *, sent: Form | None = None, error: PromptgaugeError | None = None, **context: Any
) -> HttpReply:
    """`sent` is a form that comes back as it was typed. If it was refused, the reply has that error's status."""
    error = error or (sent.error if sent else None)
    caller = signed_in()
    html = _templates().render_template(
        template,
        account=caller and caller.account,
        member=caller and caller.member,
        may_edit=caller and caller.may("editor"),
        is_admin=caller and caller.may("admin"),
        local=caller and caller.member.id == LOCAL_ACCOUNT_ID,
        news=NEWS.get(query("done")),
        sent=sent,
        error=error,
        # One for each page, so that a form sent twice starts its work once.
        once=secrets.token_urlsafe(16),
        **context,
    )
    if error:
        return Response(status_of(error), "text/html; charset=utf-8", html, dict(headers_of(error)))
    return Response(200, "text/html; charset=utf-8", html)


def redirect(address: str, *cookies: Cookie) -> HttpReply:
    # A script cannot read a redirect, and following one would lose its anchor.
    status = 200 if current_event().headers.get("x-redirect") == "manual" else 303
    return Response(status, "text/plain", "", {"Location": address}, list(cookies))


def link(path: str, anchor: str = "", **parameters: object) -> str:
    given = urlencode({name: value for name, value in parameters.items() if value})
    return path + (f"?{given}" if given else "") + (f"#{anchor}" if anchor else "")


def suite_address(suite_id: str) -> str:
    return f"{HOME}/{suite_id}"


def run_address(run: Run) -> str:
    return f"{suite_address(run.suite_id)}/runs/{run.id}"


def _file_url(reference: str, suite_id: str | None = None, ending: str = "") -> str | None:
    """In that suite, or else in the one that this page belongs to."""
    suite = re.match(rf"{HOME}/[^/]+", suite_address(suite_id) if suite_id else current_event().path)
    return f"{suite[0]}/attachments/{reference.removeprefix(PREFIX)}{ending}" if suite else None


def error_page(error: PromptgaugeError) -> HttpReply:
    event = current_event()
    asked = event.path + (f"?{event.raw_query_string}" if event.raw_query_string else "")
    if not isinstance(error, Unauthorized):
        # A colleague's link may be to another of this person's workspaces.
        elsewhere = isinstance(error, NotFound) and event.http_method == "GET" and signed_in()
        return page("error.html", error=error, workspaces=services.workspaces() if elsewhere else [], asked=asked)
    # A script's request cannot follow a redirect to the issuer.
    if event.http_method == "GET" and event.headers.get("sec-fetch-mode", "navigate") == "navigate":
        return redirect(link("/app/sign-in", next=asked))
    return page("account/signed_out.html", error=error, resend=True)


@cache
def _templates() -> Environment:
    names = {"NAVIGATION": NAVIGATION, "asset_url": asset_url, "link": link, "run_address": run_address}
    names |= {"file_url": _file_url, "thumbnail_url": partial(_file_url, ending="/thumbnail")}
    names |= {"offered_checks": offered_checks, "plan": services.plan}
    return environment(Path(__file__).parents[1] / "templates", fingerprint=fingerprint, read_terms=read_terms, **names)
