"""Addresses and headers, checked before any call."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from promptgauge.model.errors import InvalidInput

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def host_of(address: SplitResult) -> str:
    """Without the user name and password that an address may hold."""
    return address.netloc.rpartition("@")[2]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def split_address(text: str, source: str) -> SplitResult:
    try:
        address = urlsplit(text.strip())
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address
    except ValueError:
        pass
    raise InvalidInput(f"{source} is not an address. It should look like https://host/v1.")


def checked_headers(model_id: str, given: Mapping[str, object]) -> dict[str, str]:
    headers = {str(name).lower(): str(value).strip() for name, value in given.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or _CONTROL.search(value):
            raise InvalidInput(f"{model_id}: the header {name!r} holds a line break or another forbidden character.")
    return headers
