"""The parts that these checks' values share: names with wildcards, and bounds on a count."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from promptgauge.checks.json_values import as_data, parse_json
from promptgauge.model.errors import InvalidInput
from promptgauge.model.wording import clipped, closest

_MAX_LISTED_CHARS = 400


class Bounds(NamedTuple):
    least: float | None
    most: float | None

    def hold(self, count: int) -> bool:
        return count >= (self.least or 0) and (self.most is None or count <= self.most)

    def __str__(self) -> str:
        if self.most is None:
            return f"at least {self.least:g}"
        if self.least == self.most:
            return f"exactly {self.most:g}"
        return f"{self.least:g} to {self.most:g}" if self.least else f"at most {self.most:g}"


def fields_of(value: Any, *keys: str) -> dict[str, Any]:
    if not isinstance(value := as_data(value), dict):
        raise InvalidInput(f"its value must be a mapping with some of: {', '.join(keys)}.")
    for key in value.keys() - keys:
        meant = closest(str(key), keys)
        advice = f"Did you mean {meant!r}?" if meant else f"It takes: {', '.join(keys)}."
        raise InvalidInput(f"its value has the key {str(key)[:60]!r}. {advice}")
    return value


def number(fields: dict[str, Any], key: str) -> float | None:
    value = parse_json(given) if isinstance(given := fields.get(key), str) else given
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value < 1e15:
        raise InvalidInput(f"its {key} must be a number, 0 or more.")
    return float(value)


def bounds_of(fields: dict[str, Any], least: int | None = None) -> Bounds:
    """`least` is the default `min`, but `max: 0` means none."""
    low, most = number(fields, "min"), number(fields, "max")
    low = least if low is None and most != 0 else low
    if low is None and most is None:
        raise InvalidInput("its value needs a min or a max.")
    if low is not None and most is not None and low > most:
        raise InvalidInput("its min is above its max.")
    return Bounds(low, most)


def choice(fields: dict[str, Any], key: str, *choices: str) -> str:
    if (chosen := fields.get(key, choices[0])) not in choices:
        raise InvalidInput(f"its {key} must be {' or '.join(choices)}.")
    return str(chosen)


def pattern_of(value: Any, default: str | None = None) -> str:
    pattern = (value.get("pattern") or value.get("name") or default) if isinstance(value, dict) else value
    if not (isinstance(pattern, str) and pattern.strip()):
        raise InvalidInput("it needs a name or a pattern, as text.")
    return pattern.strip()


def matches(name: str, pattern: str) -> bool:
    """`*` and `?` are wildcards, and letter case is ignored."""
    return _glob(pattern).match(name) is not None


def listed(names: Iterable[str]) -> str:
    return clipped(", ".join(names), _MAX_LISTED_CHARS) or "none"


@lru_cache(maxsize=512)
def _glob(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE)
