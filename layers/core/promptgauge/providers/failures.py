"""What a failed attempt means: try again, give up on the call, or give up on the model or the provider."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal

from promptgauge.providers.encoding import as_output, decode

Cause = Literal[
    "passing", "limited", "unreachable", "untrusted", "rejected", "final", "key", "credit", "daily", "model"
]

_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_exceeded|usage_limit_exceeded|credit balance is too low"
    r"|Key limit exceeded|enforced_spend_limit_reached|specified (?:workspace )?API usage limits"
)
_BAD_KEY = re.compile(r"API key not valid|API key expired|API_KEY_INVALID|invalid.api.key|Incorrect API key", re.I)
_DAILY = re.compile(r"free-models-per-day|PerDay|Too many tokens per day")
# The same request would fail again, whatever its status says.
_FINAL = re.compile(r"Request too large|PROHIBITED_CONTENT")
_NAMED_IN_ERRORS = {
    "temperature": r"temperature",
    "max_tokens": r"max_(?:completion_|output_)?tokens",
    "reasoning_effort": r"reasoning[_. ]effort|reasoning is mandatory|'reasoning'",
    "response_format": r"response_format|json_schema|json_object|text\.format",
}


class Failure(Exception):
    """One attempt's end. It never leaves this package."""

    def __init__(self, cause: Cause, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.wait_s = wait_s


def failure_of(status: int, headers: Mapping[str, str], body: bytes, now: float) -> Failure:
    try:
        data = decode(body)
    except ValueError:
        text = " ".join(body.decode(errors="replace").split())
        data = f"HTTP {status}: {text}" if text else None
    if isinstance(data, list) and data:
        data = data[0]
    return failure_in(data.get("error") or data if isinstance(data, dict) else data, status, _wait_s(headers, now))


def failure_in(error: Any, status: int = 200, wait_s: float | None = None) -> Failure:
    """`error` is the provider's error object, which may have come inside a 200."""
    fields = error if isinstance(error, dict) else {"message": error}
    message = as_output(
        fields.get("message") or fields.get("Message") or fields.get("detail") or error or f"HTTP {status}"
    )
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    if status == 200:
        code = str(fields.get("code"))
        status = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 429 if "rate_limit" in code else 502
    details = f"{fields.get('details')}"
    marks = f"{fields.get('type')} {fields.get('code')} {details} {message}"
    if wait_s is None and (delay := re.search(r"'retryDelay': '(\d{1,9}(?:\.\d+)?)s'", details)):
        wait_s = float(delay[1])
    if isinstance(raw := metadata.get("raw"), str):
        message = f"{message}: {raw}"
    if status == 402 and metadata.get("limit_source") == "openrouter_in_flight_budget":
        return Failure("limited", message, wait_s)
    # A gateway's trouble with its own account at one upstream says nothing of ours.
    if "provider_name" not in metadata and (cause := _lasting_cause(status, marks)):
        return Failure(cause, message, wait_s)
    if _FINAL.search(f"{marks} {message}"):
        return Failure("final", message)
    if status == 429:
        return Failure("limited", message, wait_s)
    if status in (408, 409) or (status >= 500 and status != 501):
        return Failure("passing", message, wait_s)
    return Failure("rejected" if status in (400, 422) else "final", message)


def blamed_setting(message: str, added: list[str]) -> str | None:
    """The first of our own settings that a rejection names."""
    if re.search(r"context.(?:length|window)", message, re.I):
        return None
    return next((name for name in added if re.search(_NAMED_IN_ERRORS.get(name, re.escape(name)), message, re.I)), None)


def _lasting_cause(status: int, marks: str) -> Cause | None:
    if status == 402 or (status < 500 and _NO_CREDIT.search(marks)):
        return "credit"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(marks)):
        return "key"
    return "daily" if status == 429 and _DAILY.search(marks) else None


def _wait_s(headers: Mapping[str, str], now: float) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, seconds in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - now),
        ("x-ratelimit-reset", lambda text: float(text) / 1000 - now if float(text) > 1e12 else math.nan),
    ):
        try:
            if math.isfinite(wait_s := seconds(headers[name])):
                return max(wait_s, 0.0)
        except (KeyError, ValueError, OverflowError):
            continue
    return None
