"""Sign-in through OpenID Connect: the code flow with PKCE."""

import base64
import hashlib
import hmac
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import Conflict, Forbidden, SetupError

SELF_SIGN_UP_PLAN = "free"
_FAILED = "Sign-in failed"
_YES = ("1", "true", "yes")
_TIMEOUT_S = 8
_LEEWAY_S = 60
# Never HS256 or none: the token must be signed by a key that only the issuer has.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


@dataclass(frozen=True)
class Issuer:
    url: str
    client_id: str
    client_secret: str | None = None
    logout_url: str | None = None
    self_sign_up: bool = False
    # Whether an email counts as verified when the issuer does not say.
    trust_emails: bool = False


def read_issuer(env: Mapping[str, str]) -> Issuer | None:
    url, client_id = env.get("PROMPTGAUGE_OIDC_ISSUER"), env.get("PROMPTGAUGE_OIDC_CLIENT_ID")
    if not url:
        return None
    if not client_id:
        raise SetupError("PROMPTGAUGE_OIDC_ISSUER is set, so PROMPTGAUGE_OIDC_CLIENT_ID must be too.")
    return Issuer(
        url,
        client_id,
        env.get("PROMPTGAUGE_OIDC_CLIENT_SECRET"),
        env.get("PROMPTGAUGE_OIDC_LOGOUT_URL"),
        env.get("PROMPTGAUGE_SELF_SIGN_UP", "").lower() in _YES,
        env.get("PROMPTGAUGE_OIDC_TRUST_EMAILS", "").lower() in _YES,
    )


class Oidc:
    """The browser keeps one attempt's secret. Its state, nonce and verifier are all derived from that."""

    def __init__(self, backend: Backend, issuer: Issuer) -> None:
        self._backend, self.issuer = backend, issuer

    def begin(self, callback: str) -> tuple[str, str]:
        """Where to send the browser, and the secret for it to keep."""
        secret = secrets.token_urlsafe(32)
        query = {
            "response_type": "code",
            "client_id": self.issuer.client_id,
            "redirect_uri": callback,
            "scope": "openid email",
            "state": state_of(secret),
            "nonce": _digest(f"nonce {secret}"),
            "code_challenge": _digest(_digest(f"verifier {secret}")),
            "code_challenge_method": "S256",
        }
        endpoint = self._metadata["authorization_endpoint"]
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}", secret

    def finish(self, callback: str, secret: str, reply: Mapping[str, str]) -> str:
        """Returns the email of a person who belongs to an account. `reply` is the callback's query."""
        if not secret or not hmac.compare_digest(reply.get("state", "").encode(), state_of(secret).encode()):
            raise Forbidden("This sign-in has expired, or began in another browser. Start again.", title=_FAILED)
        if not reply.get("code"):
            raise Forbidden(f"The issuer answered {reply.get('error', 'with no code')[:60]}.", title=_FAILED)
        tokens = self._exchange(reply["code"], callback, _digest(f"verifier {secret}"))
        claims = self._verified(str(tokens.get("id_token")), _digest(f"nonce {secret}"))
        sign_ins = SignIns(self._backend)
        known = sign_ins.email_of(claims["iss"], claims["sub"])
        email = known or self._email(claims, tokens).strip().lower()
        self._require_invited(sign_ins, email)
        if not known:
            sign_ins.bind(email, claims["iss"], claims["sub"])
        return email

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        url = self.issuer.url.rstrip("/")
        metadata = _ask("GET", f"{url}/.well-known/openid-configuration")
        named = all(
            isinstance(metadata.get(name), str) for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")
        )
        if not named or str(metadata.get("issuer")).rstrip("/") != url:
            raise SetupError(f"{url} does not describe itself as that OpenID Connect issuer. Ask the operator.")
        return metadata

    def _exchange(self, code: str, callback: str, verifier: str) -> dict[str, Any]:
        client_id = self.issuer.client_id
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": callback, "code_verifier": verifier}
        secret = self.issuer.client_secret or self._backend.provider_env().get("PROMPTGAUGE_OIDC_CLIENT_SECRET")
        methods = self._metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if secret and "client_secret_basic" in methods:
            auth = (quote(client_id, safe=""), quote(secret, safe=""))
            return _ask("POST", self._metadata["token_endpoint"], data=form, auth=auth)
        form |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        return _ask("POST", self._metadata["token_endpoint"], data=form)

    def _verified(self, id_token: str, nonce: str) -> dict[str, Any]:
        from joserfc import jwt
        from joserfc.errors import JoseError
        from joserfc.jwk import KeySet

        # Fetched each time, so that a rotated key works at once. Sign-ins are rare.
        keys: Any = _ask("GET", self._metadata["jwks_uri"])
        required = jwt.JWTClaimsRegistry(
            now=int(self._backend.clock.now()),
            leeway=_LEEWAY_S,
            iss={"essential": True, "value": self._metadata["issuer"]},
            aud={"essential": True, "value": self.issuer.client_id},
            azp={"value": self.issuer.client_id},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(id_token, KeySet.import_key_set(keys), _ALGORITHMS).claims
            required.validate(claims)
        except (JoseError, ValueError, KeyError):
            raise Forbidden("The issuer's token is not valid for this sign-in. Start again.", title=_FAILED) from None
        return claims

    def _email(self, claims: dict[str, Any], tokens: dict[str, Any]) -> str:
        needed = {"email"} if self.issuer.trust_emails else {"email", "email_verified"}
        if needed - claims.keys() and (endpoint := self._metadata.get("userinfo_endpoint")):
            told = _ask("GET", endpoint, headers={"Authorization": f"Bearer {tokens.get('access_token')}"})
            # Both claims come from one place, so that one address is never verified by another's mark.
            claims = told if told.get("sub") == claims["sub"] and "email" in told else claims
        if not isinstance(claims.get("email"), str):
            raise Forbidden("Your sign-in provider gave no email address for you. Ask the operator.", title=_FAILED)
        if "email_verified" not in claims and not self.issuer.trust_emails:
            raise Forbidden(
                "Your sign-in provider does not say whether your email address is verified. If it controls its "
                "people's addresses, the operator can set the issuer's trustEmails (PROMPTGAUGE_OIDC_TRUST_EMAILS).",
                title=_FAILED,
            )
        if claims.get("email_verified", True) not in (True, "true"):  # Cognito writes it as text
            raise Forbidden("Verify your email address with your sign-in provider, then try again.", title=_FAILED)
        return str(claims["email"])

    def _require_invited(self, sign_ins: SignIns, email: str) -> None:
        if self.issuer.self_sign_up and not sign_ins.workspaces(email):
            with suppress(Conflict):
                Accounts(self._backend).add(email, SELF_SIGN_UP_PLAN)
        if sign_ins.workspaces(email):
            return
        whom = self._backend.settings.operator_contact or "the operator"
        raise Forbidden(f"{email} has not been invited. Ask {whom} for an account.", title=_FAILED)


def state_of(secret: str) -> str:
    return _digest(f"state {secret}")


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()


def _ask(method: str, url: str, **options: Any) -> dict[str, Any]:
    import httpx

    from promptgauge.providers.transport.certificates import trusted_certificates

    host = urlsplit(url).netloc
    try:
        reply = httpx.request(method, url, timeout=_TIMEOUT_S, verify=trusted_certificates(os.environ), **options)
        if method == "POST" and reply.is_client_error:
            advice = "Start again; if it persists, the operator should check the client id and secret."
            raise Forbidden(f"The issuer refused this sign-in. {advice}", title=_FAILED)
        if isinstance(document := reply.raise_for_status().json(), dict):
            return document
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        pass
    raise SetupError(f"The sign-in provider at {host} gave no usable answer. Try again shortly.", title=_FAILED)
