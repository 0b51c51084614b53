"""Where a model's calls go, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.settings import (
    ModelSettings,
    check_settings,
    private_of,
    sent_part,
    settings_of,
    standardise,
)
from promptgauge.providers.transport.addresses import checked_headers, host_of, split_address
from promptgauge.providers.vendors.table import VENDORS, ModelTarget, Vendor, parse_id, protocol_of

if TYPE_CHECKING:
    from promptgauge.providers.vendors.aws_credentials import Signer

BEDROCK_MODELS = "PROMPTGAUGE_BEDROCK_MODELS"
_OPENAI_AT_BEDROCK = "/openai/v1"


@dataclass(frozen=True, repr=False)
class Endpoint:
    model_id: str
    target: ModelTarget
    # Calls that share this name share a key, its credit and their connections.
    provider: str
    address: SplitResult
    # What to change when the address or the key is wrong.
    address_source: str
    key_source: str
    key: str
    settings: ModelSettings
    sent: ModelSettings
    headers: dict[str, str]
    # Why it cannot be called. It can still be validated and replayed.
    lacks: str | None
    protocol: str | None
    # The region that its calls are signed for, if they use AWS credentials in place of a key.
    signed_in: str | None

    def url(self, path: str) -> str:
        return self.address._replace(path=f"{self.address.path}/{path}").geturl()

    def signer(self, env: Mapping[str, str]) -> "Signer | None":
        if not self.signed_in:
            return None
        from promptgauge.providers.vendors.aws_credentials import Signer

        return Signer(env, self.settings.get("profile"), self.signed_in)


def endpoint_of(model: Model, env: Mapping[str, str], local: LocalAccess | None) -> Endpoint:
    settings = standardise(settings_of(model, local))
    target = parse_id(model.id, settings.get("model"))
    check_settings(model.id, settings, hosted=local is None)
    vendor = VENDORS[target.vendor]
    protocol = protocol_of(model.id, target)
    region = _region(settings, env) if target.vendor == "bedrock" else None
    home = vendor.address.format(region=region)
    address_variable, from_env = _first_set(env, vendor.address_variables)
    usual = _address(from_env or home, vendor, address_variable)
    own = settings.get("apiBaseUrl") or (f"https://{settings['apiHost']}" if settings.get("apiHost") else "")
    address_source = "its apiBaseUrl setting" if own else address_variable
    address = (
        _address(own, vendor, f"{model.id}: {address_source}", bare="apiBaseUrl" not in settings) if own else usual
    )
    at_vendor = address.netloc == urlsplit(home).netloc or (address.hostname or "").endswith(vendor.domains)

    trusted = address[:2] == usual[:2] or (at_vendor and address.scheme == "https")
    key_source, key = _key(settings, env, vendor, trusted=trusted)
    authorised = key or settings.get("apiKeyRequired") is False or _has_own_authorisation(settings)
    # A signature would lend the user's whole AWS identity to whatever address a suite names.
    signed_in = None if authorised or own or "apiKeyEnvar" in settings else region
    if region:
        path = address.path.removesuffix(_OPENAI_AT_BEDROCK)
        address = address._replace(path=path if protocol == "converse" else address.path or _OPENAI_AT_BEDROCK)
    self_hosted = home.startswith("http://") or (not at_vendor and (bool(own) or target.vendor == "openai"))
    if lacks := private_of(model, local).lacks:
        lacks = f"{model.id}: {lacks}."
    elif not address.netloc or (local is None and home.startswith("http://") and not from_env):
        lacks = f"{model.id} needs an address: set {address_variable}."
    elif signed_in:
        key_source = "the AWS credentials"
        lacks = None if local else _not_allowed(model.id, target.name, env)
    elif not authorised and ("apiKeyEnvar" in settings or not self_hosted):
        lacks = f"{model.id} needs a key: set {key_source}."

    provider = f"{target.vendor} at {host_of(address)}" if own else target.vendor
    if region and "region" in settings:
        provider += f" in {region}"
    if settings.keys() & {"apiKey", "apiKeyEnvar", "headers", "profile"}:
        provider += f" ({settings.get('apiKeyEnvar') or model.binding or model.name})"
    headers = checked_headers(model.id, _headers(key, settings, protocol))
    return Endpoint(
        model.id,
        target,
        provider,
        address,
        address_source,
        key_source,
        key,
        settings,
        sent_part(settings),
        headers,
        lacks,
        protocol,
        signed_in,
    )


def bedrock_models(env: Mapping[str, str]) -> list[str]:
    """Those that a deployment's role may call."""
    return env.get(BEDROCK_MODELS, "").replace(",", " ").split()


def _not_allowed(model_id: str, name: str, env: Mapping[str, str]) -> str | None:
    """A server spends with its own AWS identity only where its operator has said that it may."""
    allowed = bedrock_models(env)
    if name in allowed or (not allowed and (env.get("AWS_ACCESS_KEY_ID") or env.get("AWS_PROFILE"))):
        return None
    names = ", ".join(one for one in allowed if not one.startswith("arn:")) or "none"
    return (
        f"{model_id} is not among the Bedrock models that this deployment may call ({names}). The operator can add it "
        f"to bedrockModels in cdk.json (with `promptgauge serve`, to {BEDROCK_MODELS}), "
        "or set AWS_BEARER_TOKEN_BEDROCK."
    )


def _address(text: str, vendor: Vendor, source: str, *, bare: bool = False) -> SplitResult:
    if not text:
        return urlsplit("")
    address = split_address(f"https://{text}" if source.endswith("_HOST") and "://" not in text else text, source)
    path = address.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    return address._replace(path=path or vendor.path or ("/v1" if bare else ""), fragment="")


def _key(settings: ModelSettings, env: Mapping[str, str], vendor: Vendor, *, trusted: bool) -> tuple[str, str]:
    if key := str(settings.get("apiKey", "")).strip():
        source = "its apiKey setting"
    elif variable := settings.get("apiKeyEnvar"):
        source, key = _first_set(env, (variable,))
    elif trusted:
        source, key = _first_set(env, vendor.key_variables)
    else:
        source = (
            f"its apiKeyEnvar setting ({vendor.key_variables[0]} is not sent to another address unless named there)"
        )
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"The key in {source} holds a character that no key has. Copy it again.")
    return source, key


def _headers(key: str, settings: ModelSettings, protocol: str | None) -> dict[str, object]:
    headers = {"content-type": "application/json"}
    if key and protocol == "messages":
        headers["x-api-key"] = key
    elif key:
        headers["authorization"] = f"Bearer {key}"
    if organization := settings.get("organization"):
        headers["openai-organization"] = organization
    return {**headers, **settings.get("headers", {})}


def _has_own_authorisation(settings: ModelSettings) -> bool:
    return any(str(name).lower() in ("authorization", "api-key", "x-api-key") for name in settings.get("headers", ()))


def _first_set(env: Mapping[str, str], names: tuple[str, ...]) -> tuple[str, str]:
    return next(((name, value) for name in names if (value := env.get(name, "").strip())), (names[0], ""))


def _region(settings: ModelSettings, env: Mapping[str, str]) -> str:
    variables = ("AWS_BEDROCK_REGION", "AWS_REGION", "AWS_DEFAULT_REGION")
    region: str = settings.get("region") or _first_set(env, variables)[1]
    if not region and env:  # with no environment, only the id is being checked
        from promptgauge.providers.vendors.aws_credentials import region_of_profile

        region = region_of_profile(settings.get("profile") or env.get("AWS_PROFILE")) or ""
    region = region or "us-east-1"
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", region):
        raise InvalidInput(f"{region!r} is not an AWS region.")
    return region
