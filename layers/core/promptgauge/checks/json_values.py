"""Reads JSON, and finds it in prose, in time that is linear in the text."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import from_json

from promptgauge.checks.check import NoVerdict

NOT_JSON: Any = object()
# How many times over a search may read its text.
MAX_PASSES = 20
STRING = r'"(?:[^"\\]|\\.)*+"'
# Only as a whole key or value, since anywhere else it is an apostrophe.
SINGLY_QUOTED = r"'(?:[^'\\\n]|\\.){0,4000}+'(?=\s*+[:,}\]])"
COMMENT = r"//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/"
_OPENING = re.compile(r"[{\[]")
# Up to the next bracket. It takes more than JSON does, and leaves the last word to the parser.
_STRETCH = re.compile(rf"(?:[\s\w,:.+-]++|{STRING}|{SINGLY_QUOTED}|{COMMENT})*+", re.DOTALL)


def parse_json(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return NOT_JSON


def as_data(value: Any) -> Any:
    """A flag or a cell can give a list or a mapping only as JSON."""
    return data if isinstance(value, str) and isinstance(data := parse_json(value), dict | list) else value


def same_json(left: Any, right: Any) -> bool:
    """Python's own equality would take `true` for 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def find_json(text: str, parse: Callable[[str], Any] = parse_json) -> Iterator[tuple[Any, str]]:
    """Each outermost object or array that parses, with its source."""
    ends: dict[int, int | None] = {}
    budget = MAX_PASSES * len(text) + 100_000
    at = 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        at = start + 1
        if start not in ends:
            budget -= _pair_brackets(text, start, ends)
        if end := ends[start]:
            budget -= end - start
            if (value := parse(text[start:end])) is not NOT_JSON:
                yield value, text[start:end]
                at = end
        if budget < 0:
            raise NoVerdict("The text has too many broken brackets and quotes to search for JSON.")


def _pair_brackets(text: str, start: int, ends: dict[int, int | None]) -> int:
    """Notes where each bracket from `start` on closes, if it does. Returns how many characters it read."""
    unclosed = []
    at = start
    while at < len(text) and text[at] in "{[]}":
        if text[at] in "{[":
            unclosed.append(at)
            ends[at] = None
        else:
            ends[unclosed.pop()] = at + 1
            if not unclosed:
                return at - start
        stretch = _STRETCH.match(text, at + 1)
        at = stretch.end() if stretch else at + 1
    # A string or comment that never closes was read to the end of the text.
    return (len(text) if text.startswith(('"', "/*"), at) else at) - start
