"""JSON and text from parties that do not keep to the standards."""

import json
import re
from typing import Any

from pydantic_core import from_json, to_json

MAX_REPLY_BYTES = 16 * 2**20
_MAX_COUNT = 2**40
_KEEP_ALIVE_LINES = re.compile(r"\A(?:\s*+:[^\n]*+)++")


def well_formed(text: str) -> str:
    """Replaces half of a surrogate pair, which no file or database can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(value: object) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null", fallback=str)
    except ValueError:
        return well_formed(json.dumps(value, ensure_ascii=False, default=str)).encode()


def decode(body: bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError:
        text = _KEEP_ALIVE_LINES.sub("", body.decode("utf-8-sig", "replace"))
    try:
        return from_json(encode(json.loads(text, strict=False)))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def as_output(value: object) -> str:
    return well_formed(value) if isinstance(value, str) else encode(value).decode()


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _MAX_COUNT else None


def as_amount(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < _MAX_COUNT else None
