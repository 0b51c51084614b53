"""Regular expressions with JavaScript's meaning and no flags, translated for an engine that can time out."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import Runaway
from promptgauge.sandbox.runaways import RunawayGuard

if TYPE_CHECKING:
    import regex

TIMEOUT_S = 1.0
# The engine writes out each counted repeat when it compiles, so `(a{999}){999}` is a million terms.
MAX_TERMS = 100_000
MAX_DEPTH = 50
_WORD = [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)]
_SPACES = (0x20, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF)
_SETS = {"d": _WORD[:1], "w": _WORD, "s": sorted([(9, 13), (0x2000, 0x200A), *((c, c) for c in _SPACES)])}
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "b": 8}
_BREAKS = r"\n\r\u2028\u2029"
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[a-zA-Z]|[0-3][0-7]{0,2}|[4-7][0-7]?|[^c]|(?=c))"
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<set>\[(?:[^\]\\]|\\.)*+\]?)"
    r"|(?P<open>\((?:\?(?:[:=!]|<[=!]|<(?P<name>(?!\d)[\w$]+)>|(?=[ims-])[ims]*(?:-[ims]+)?:))?)"
    r"|(?P<repeat>(?:[*+?]|\{(?P<least>[0-9]{1,9})(?:,(?P<most>[0-9]{0,9}))?\})\??)"
    r"|\\(?P<number>[1-9][0-9]{0,8})|\\k<(?P<named>[\w$]+)>"
    rf"|{_ESCAPE}|.",
    re.DOTALL,
)
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_LITERAL = re.compile(
    r"/((?:[^/\\\[]|\\.|\[(?:[^\]\\]|\\.)*+\])++)/(?![a-z]*?([a-z])[a-z]*\2)([dgimsuvy]{0,8})", re.DOTALL
)
# What other dialects give a meaning, and JavaScript without flags takes as plain text.
_FOREIGN = {
    r"\\A": "write ^",
    r"\\[Zz]": "write $",
    r"\\[pP]\{\w[\w=]*\}": "list the characters, as in [a-zà-ÿ]",
    r"\\[ux]\{[0-9a-fA-F]+\}": "write the character itself",
    r"\[:(?:al(?:pha|num)|x?digit|space|upper|lower|punct):\]": "list the characters, as in [a-z]",
    r"\{,[0-9]+\}": "write {0,N}",
    "\b": "it is a backspace, which is what \\b gives between double quotes; use single quotes",
}
_FOREIGN_OR_ESCAPE = "|".join([*(f"({spelling})" for spelling in _FOREIGN), r"\\."])


@lru_cache(maxsize=512)
def refuse_misspelt(pattern: str) -> None:
    """These compile, but would never match what their author meant."""
    if literal := _LITERAL.fullmatch(pattern):
        flags = "".join(flag for flag in "ims" if flag in literal[3])
        right = f"(?{flags}:{literal[1][:200]})" if flags else literal[1][:200]
        raise InvalidInput(
            f"a pattern has no slashes or flags around it: write {right}. To match a first slash, write \\/."
        )
    for found in re.finditer(_FOREIGN_OR_ESCAPE, pattern, re.DOTALL):
        if found.lastindex:
            written = found[0][:40].replace("\b", "\\x08")
            advice = list(_FOREIGN.values())[found.lastindex - 1]
            raise InvalidInput(f"a JavaScript pattern takes {written} as plain text: {advice}.")


def search(pattern: str, text: str) -> bool:
    compiled = compile_pattern(pattern)
    with RunawayGuard(pattern):
        try:
            return compiled.search(_as_utf16(text), timeout=TIMEOUT_S) is not None
        except (TimeoutError, MemoryError) as error:
            raise Runaway(f"The pattern was stopped after {TIMEOUT_S:g} s of backtracking.") from error


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        if len(pattern) > MAX_TERMS:
            raise ValueError("it is too long")
        return regex.compile(_Translation(_as_utf16(pattern)).run(), regex.ASCII | regex.V0)
    except (ValueError, regex.error) as error:
        hint = " JavaScript writes a flag as (?i:…)." if re.search(r"\(\?[ims]+\)", pattern) else ""
        problem = getattr(error, "msg", error)
        raise InvalidInput(f"/{pattern[:200]}/ is not a valid regular expression: {problem}.{hint}") from error


class _Translation:
    def __init__(self, pattern: str) -> None:
        self._tokens = list(_TOKEN.finditer(pattern))
        self._captures = [token["name"] for token in self._tokens if token[0] == "(" or token["name"]]
        # For each group that is open: how it opened, the flags outside it, and the terms before it.
        self._open: list[tuple[str, frozenset[str], int]] = []
        self._flags: frozenset[str] = frozenset()
        self._terms = 0
        # The terms in what a quantifier here would repeat; 0 where there is nothing to repeat.
        self._last = 0

    def run(self) -> str:
        translated = "".join(map(self._translate, self._tokens))
        if self._open:
            raise ValueError("a group is not closed")
        return translated

    def _translate(self, token: re.Match[str]) -> str:
        text = token[0]
        if token["repeat"]:
            return self._repeat(token)
        if token["open"]:
            return self._enter(token)
        if text == ")":
            return self._leave()
        if text in ("|", "^", "$", r"\b", r"\B"):
            self._last = 0
            lines = {"^": f"(?<![^{_BREAKS}])", "$": f"(?![^{_BREAKS}])"}
            return (lines if "m" in self._flags else {"^": r"\A", "$": r"\Z"}).get(text, text)
        self._terms += 1
        self._last = 1
        return self._atom(token)

    def _atom(self, token: re.Match[str]) -> str:
        text = token[0]
        if token["set"]:
            return _set(text)
        if text == ".":
            return "(?s:.)" if "s" in self._flags else f"[^{_BREAKS}]"
        if token["number"] and int(token["number"]) <= len(self._captures):
            return _reference(int(token["number"]))
        if token["named"] and any(self._captures):
            if token["named"] not in self._captures:
                raise ValueError(f"no group is named {token['named']}")
            return _reference(self._captures.index(token["named"]) + 1)
        if token.end() == len(token.string) and text == "\\":
            raise ValueError("it ends in a backslash")
        # A reference to no group is an escape and then plain text.
        return "".join(_characters(_ranges(part)) for part in re.findall(f"{_ESCAPE}|.", text, re.DOTALL))

    def _repeat(self, token: re.Match[str]) -> str:
        if not self._last:
            raise ValueError("there is nothing to repeat")
        least = int(token["least"] or 0)
        if token["most"] and int(token["most"]) < least:
            raise ValueError(f"the numbers in {token[0]} are out of order")
        self._terms += self._last * (least or token[0].startswith("+"))
        if self._terms > 2 * MAX_TERMS:
            raise ValueError(f"its repeats come to more than {MAX_TERMS:,} terms")
        self._last = 0
        return token[0]

    def _enter(self, token: re.Match[str]) -> str:
        text = "(" if token["name"] else token[0]
        self._open.append((text, self._flags, self._terms))
        if len(self._open) > MAX_DEPTH:
            raise ValueError(f"its groups nest more than {MAX_DEPTH} deep")
        self._terms += 1
        self._last = 0
        if not text.endswith(":"):
            return text
        on, _, off = text[2:-1].partition("-")
        self._flags = (self._flags | set(on)) - set(off)
        return "(?i:" if "i" in on else "(?-i:" if "i" in off else "(?:"

    def _leave(self) -> str:
        if not self._open:
            raise ValueError("a ) closes no group")
        opening, self._flags, before = self._open.pop()
        self._last = 0 if opening in ("(?<=", "(?<!") else self._terms - before
        return ")"


def _reference(group: int) -> str:
    """In JavaScript, a reference to a group that took no part matches nothing, successfully."""
    return rf"(?({group})\g<{group}>|)"


def _set(text: str) -> str:
    if not re.fullmatch(r"\[(?:[^\]\\]|\\.)*+\]", text, re.DOTALL):
        raise ValueError("a [ is not closed")
    ranges = []
    for first, last in _MEMBER.findall(text[1:-1].removeprefix("^")):
        low, high = _ranges(first), _ranges(last) if last else []
        if not last or _is_set(first) or _is_set(last):
            ranges += low + high + (_ranges("-") if last else [])
        elif low > high:
            raise ValueError("a range of characters is out of order")
        else:
            ranges.append((low[0][0], high[0][0]))
    negated = text.startswith("[^")
    if not ranges:
        return "(?s:.)" if negated else r"[\U0010ffff]"
    return _characters(ranges, negated)


def _is_set(member: str) -> bool:
    return member[1:].lower() in _SETS


def _ranges(member: str) -> list[tuple[int, int]]:
    escaped = member[1:]
    if escaped in _SETS:
        return _SETS[escaped]
    if _is_set(member):
        edges = [-1, *(edge for pair in _SETS[escaped.lower()] for edge in pair), 0x10000]
        return [(low + 1, high - 1) for low, high in zip(edges[::2], edges[1::2], strict=True) if high - low > 1]
    if escaped and escaped[0] in "01234567":
        code = int(escaped, 8)
    elif len(escaped) > 1:
        code = ord(escaped[1]) % 32 if escaped[0] == "c" else int(escaped[1:], 16)
    else:
        code = _CONTROLS.get(escaped, ord(member[-1]))
    return [(code, code)]


def _characters(ranges: list[tuple[int, int]], negated: bool = False) -> str:
    body = "".join(rf"\u{low:04x}" + (rf"-\u{high:04x}" if high > low else "") for low, high in ranges)
    return f"[{'^' * negated}{body}]"


def _as_utf16(text: str) -> str:
    """JavaScript sees an emoji as two characters."""
    return text if text.isascii() else _ASTRAL.sub(_surrogates, text)


def _surrogates(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
