"""Splits text into words, in any script. In one that is written without spaces, each character counts as a word."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]"
_DECIMALS = r"(?:(?<=\d)\.\d+)*"
_ASCII_WORD = re.compile(rf"[a-z0-9]+{_DECIMALS}")
_WORD = rf"{_UNSPACED}\p{{M}}*|{_LETTER}+{_DECIMALS}"
# As the Penn Treebank splits English: "don't" is "do" and "n't", and punctuation stands alone.
_TOKEN = rf"{_LETTER}+(?=n't\b)|n't\b|(?<=\w)'(?:s|m|d|ll|re|ve)\b|(?:{_WORD})(?:-{_LETTER}+)*|\S"
_CHUNK = rf"{_UNSPACED}\p{{M}}*|[\S--{_UNSPACED}]+"
_FEW_WORDS = 16


def folded(text: str) -> str:
    """Without letter case, and with each accent written one way."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def term_coverage(expected: str, output: str) -> float | None:
    if not (wanted := _expected_words(expected)):
        return None
    # Splitting is slow. It is not needed for a word that stands between spaces, or is nowhere in the text.
    text = folded(output)
    missing = wanted.difference(text.split())
    if len(missing) > _FEW_WORDS or any(word in text for word in missing):
        missing -= _words(output)
    return (len(wanted) - len(missing)) / len(wanted)


def tokens(text: str) -> list[str]:
    return _find(_TOKEN, folded(text))


def chunks(text: str) -> list[str]:
    """What stands between spaces, punctuation included."""
    return text.lower().split() if text.isascii() else _find(_CHUNK, folded(text))


@lru_cache(maxsize=64)
def _expected_words(expected: str) -> frozenset[str]:
    return frozenset(_words(expected))


def _words(text: str) -> set[str]:
    if text.isascii():
        return set(_ASCII_WORD.findall(text.lower()))
    # The pattern for any script is slow, so it sees only the pieces that need it, once each.
    pieces = set(text.split())
    others = " ".join([piece for piece in pieces if not piece.isascii()])
    return _words(" ".join(filter(str.isascii, pieces))) | set(_find(_WORD, folded(others)))


def _find(pattern: str, text: str) -> list[str]:
    return list(_compiled(pattern).findall(text))


@cache
def _compiled(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.V1)
