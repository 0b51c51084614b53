"""How large a transcript may be, and how one that breaks a rule is refused."""

from typing import Any

from promptgauge.providers.encoding import decode, encode
from promptgauge.providers.failures import Failure

MAX_STEPS = 2_000
MAX_BYTES = 4 * 2**20
MAX_DEPTH = 64


def malformed(place: str, cause: str) -> Failure:
    return Failure("final", f"The reply's {place} {cause}.")


def check_length(entries: list[Any], place: str) -> None:
    if len(entries) > MAX_STEPS:
        raise malformed(place, f"has {len(entries):,} entries, and the limit is {MAX_STEPS:,}")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise malformed("transcript", f"is larger than its limit of {MAX_BYTES // 2**20} MB")


def shallow(value: Any, place: str) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [entry for entry in level if isinstance(entry, dict | list)]
        if not nested:
            return value
        level = [inner for entry in nested for inner in (entry.values() if isinstance(entry, dict) else entry)]
    raise malformed(place, f"nests more than {MAX_DEPTH} deep")


def as_data(value: Any, place: str) -> Any:
    """Text that holds JSON is read, and other text is kept."""
    if isinstance(value, str):
        try:
            value = decode(value.encode())
        except ValueError:
            return value
    return shallow(value, place)


def kind_name(value: Any) -> str:
    names: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
    return names.get(type(value)) or encode(value).decode()[:40]
