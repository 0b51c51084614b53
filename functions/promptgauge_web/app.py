"""Puts the pages together, behind the headers that every reply carries."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from promptgauge.accounts.oidc import Oidc, read_issuer
from promptgauge.http.request import Handler
from promptgauge.http.resolver import Resolver
from promptgauge.jobs.backend import Backend
from promptgauge_web.rendering import assets
from promptgauge_web.rendering.replies import error_page
from promptgauge_web.routes import (
    account,
    attachments,
    cases,
    compare,
    downloads,
    members,
    result_to_case,
    results,
    review,
    runs,
    sign_in,
    suites,
    sweeps,
    uploads,
)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)


def create_handler(
    backend: Backend, sign_in_token: str | None = None, *, env: Mapping[str, str] | None = None
) -> Handler:
    """`sign_in_token` signs in as the local owner. `env` holds the public address and the OIDC settings."""
    env = env or {}
    # Under `serve`, the site's settings are the process's own. On AWS, reading them would fetch the secret.
    issuer = read_issuer(backend.provider_env() if sign_in_token else env)
    app = Resolver(backend, error_page, public_url=env.get("PROMPTGAUGE_PUBLIC_URL"))
    app.include_router(sign_in.sign_in_routes(sign_in_token, Oidc(backend, issuer) if issuer else None))
    for routes in (
        assets,
        suites,
        cases,
        attachments,
        uploads,
        runs,
        results,
        review,
        result_to_case,
        downloads,
        compare,
        sweeps,
        members,
        account,
        sign_in,
    ):
        app.include_router(routes.router)

    # Browsers hold a form's redirects to the policy too, and signing out leads to the issuer.
    leaves_to = f" {'://'.join(urlsplit(issuer.logout_url)[:2])}" if issuer and issuer.logout_url else ""
    headers = {
        "Content-Security-Policy": _POLICY + leaves_to,
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        # With no-referrer, browsers would send forms with `Origin: null`.
        "Referrer-Policy": "same-origin",
        "Strict-Transport-Security": "max-age=31536000",
        "X-Content-Type-Options": "nosniff",
    }

    def handle(event: dict[str, Any], context: Any) -> dict[str, Any]:
        reply = app.resolve(event, context)
        return reply | {"headers": headers | reply["headers"]}

    return handle
