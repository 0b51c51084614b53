"""How numbers and users' text are written, in messages, terminals, reports and pages alike."""

import re
from collections.abc import Iterable

ABSENT = "–"
_FLOAT_ERROR = 1e-9
# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def one_line(text: str, limit: int = 200) -> str:
    """Shortened, and with nothing that a terminal would act on."""
    head = text.lstrip()[: limit * 4]
    line = _UNPRINTABLE.sub("\ufffd", " ".join(head.split()))
    return line if len(line) <= limit and len(head) < limit * 4 else line[: limit - 1] + "…"


def split_traceback(error: str) -> tuple[str, str]:
    """An error's message, and the traceback that follows it if a script crashed."""
    message, heading, frames = error.partition("\nTraceback (most recent call ")
    return message, heading.lstrip() + frames


def closest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only a mistake needs it

    by_folded = {candidate.casefold(): candidate for candidate in names}
    matches = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100%, which would hide the one case that differs."""
    if share is None:
        return ABSENT
    shown = round(share * 100, 1)
    if shown == 100 and share < 1 - _FLOAT_ERROR:
        return ">99.9%"
    if shown == 0 and share > _FLOAT_ERROR:
        return "<0.1%"
    return f"{shown + 0.0:g}%"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{percent(bounds[0]).removesuffix('%')}–{percent(bounds[1])}" if bounds else ABSENT


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    size = difference * 100
    if abs(difference) < _FLOAT_ERROR:
        return "0"
    return f"{size:+.1f}" if abs(size) >= 0.095 else f"{size:+.1g}"


def points_interval(bounds: tuple[float, float]) -> str:
    return f"{points(bounds[0])} to {points(bounds[1])}"


def amount(value: float, unit: str) -> str:
    """A metric's value, in one of a comparison's units."""
    if unit == "share":
        return percent(value)
    size = abs(value)
    digits = f"{size:,.0f}" if 1000 <= size < 1e15 else f"{size:.4g}"
    if unit == "usd" and 0 < size < 1:
        digits = f"{float(f'{size:.3g}'):.12f}".rstrip("0").rstrip(".")
    return "-" * (value < 0) + {"usd": "${}", "ms": "{} ms"}.get(unit, "{}").format(digits)


def change(difference: float, unit: str) -> str:
    return points(difference) if unit == "share" else "+" * (difference > 0) + amount(difference, unit)


def p_value(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    if 0.045 <= p < 0.055:
        # Rounded down, so that the figure is on the same side of 0.05 as the verdict.
        return f"p = {int(p * 1000) / 1000:g}"
    return f"p = {round(p, 3 if p < 0.01 else 2):g}"


def cost(usd: float | None) -> str:
    if usd is None:
        return ABSENT
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return ABSENT
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
