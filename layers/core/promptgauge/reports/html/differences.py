"""Marks the words that differ between two outputs."""

import re
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

# Scripts that are written without spaces are compared character by character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|\s+|.", re.DOTALL)
# In pairs of tokens. Indel keeps the most words but needs a bit of memory for each pair; Levenshtein only needs time.
_MAX_INDEL = 10**8
_MAX_ALIGNED = 3 * 10**9


class Span(NamedTuple):
    text: str
    changed: bool


def differences(before: str, after: str) -> tuple[list[Span], list[Span]]:
    """The spans of each text, which join up to it exactly."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    old_changed, new_changed = [True] * len(old), [True] * len(new)
    for old_start, new_start, size in _shared(old, new):
        old_changed[old_start : old_start + size] = new_changed[new_start : new_start + size] = [False] * size
    return _spans(old, old_changed), _spans(new, new_changed)


def _shared(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    ends = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    pairs = len(old) * len(new)
    if pairs > _MAX_ALIGNED:
        return ends
    edits = Indel.editops(old, new) if pairs <= _MAX_INDEL else Levenshtein.editops(old, new)
    return ends + [(head + block.a, head + block.b, block.size) for block in edits.as_matching_blocks()]


def _spans(tokens: list[str], changed: list[bool]) -> list[Span]:
    # A phrase reads better marked as one than word by word.
    for index in range(1, len(tokens) - 1):
        if changed[index - 1] and changed[index + 1] and tokens[index] == " ":
            changed[index] = True
    runs = groupby(zip(tokens, changed, strict=True), key=lambda pair: pair[1])
    return [Span("".join(token for token, _ in run), flag) for flag, run in runs]
