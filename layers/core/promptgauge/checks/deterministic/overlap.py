"""Checks that measure how close the output is to a reference text."""

import math
from collections import Counter
from typing import Any

from promptgauge.checks.check import Check, CheckVerdict, one_text, quoted, some_texts, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.deterministic.words import chunks, tokens
from promptgauge.model.errors import InvalidInput

DEFAULT_EDITS = 5
MAX_EDITS = 100_000
# Stands in for a precision of 0, whose logarithm would zero the whole of BLEU.
_SMOOTHING = 1e-7


class Levenshtein(Check):
    type = "levenshtein"
    hint = "The output is at most 5 edits from the value, or as many as the threshold."
    example = "Paris"

    def prepare(self, value: Any) -> None:
        self.reference = one_text(value, may_be_empty=True)
        if not 0 <= self.threshold <= MAX_EDITS:
            raise InvalidInput(f"its threshold is a number of edits, from 0 to {MAX_EDITS:,}.")
        self.edits = DEFAULT_EDITS if self.spec.threshold is None else int(self.threshold)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        from rapidfuzz.distance.Levenshtein import distance

        edits = distance(subject.text, self.reference, score_cutoff=self.edits)
        close = edits <= self.edits
        count = edits if close else f"more than {self.edits}"
        return verdict(close, f"The edit distance from {quoted(self.reference)} is {count}.")


class RougeN(Check):
    type = "rouge-n"
    hint = "The words shared with the value (ROUGE-1) reach the threshold."
    example = "It ships on Monday."
    default_threshold = 0.75

    def prepare(self, value: Any) -> None:
        self.references = some_texts(value)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        output = Counter(tokens(subject.text))
        references = (Counter(tokens(reference)) for reference in self.references)
        score = max(2 * (output & other).total() / (output.total() + other.total() or 1) for other in references)
        return self.scored(score, f"ROUGE-1 is {score:.3f}; the threshold is {self.threshold:g}.")


class Bleu(RougeN):
    type = "bleu"
    hint = "BLEU against the value reaches the threshold."
    default_threshold = 0.5

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        score = _bleu(chunks(subject.text), [chunks(reference) for reference in self.references])
        return self.scored(score, f"BLEU is {score:.3f}; the threshold is {self.threshold:g}.")


class RougeL(RougeN):
    type = "rouge-l"
    hint = "The words shared with the value in order (ROUGE-L) reach the threshold."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        output = tokens(subject.text)
        score = max(_rouge_l(output, tokens(reference)) for reference in self.references)
        return self.scored(score, f"ROUGE-L is {score:.3f}; the threshold is {self.threshold:g}.")


class Gleu(Bleu):
    type = "gleu"
    hint = "GLEU against the value reaches the threshold."

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        output = _short_grams(subject.text)
        references = map(_short_grams, self.references)
        score = max((output & other).total() / max(output.total(), other.total(), 1) for other in references)
        return self.scored(score, f"GLEU is {score:.3f}; the threshold is {self.threshold:g}.")


def _rouge_l(output: list[str], reference: list[str]) -> float:
    from rapidfuzz.distance.LCSseq import similarity

    return 2 * similarity(output, reference) / (len(output) + len(reference) or 1)


def _short_grams(text: str) -> Counter[tuple[str, ...]]:
    words = [word.rstrip(".") for word in chunks(text)]
    return sum((_grams(words, size) for size in range(1, 5)), Counter())


def _bleu(output: list[str], references: list[list[str]]) -> float:
    if not output:
        return 0.0
    logs = []
    for size in range(1, min(4, len(output)) + 1):
        grams = _grams(output, size)
        allowed: Counter[tuple[str, ...]] = Counter()
        for reference in references:
            allowed |= _grams(reference, size)
        matched = (grams & allowed).total()
        logs.append(math.log(matched / grams.total() or _SMOOTHING))
    nearest = min((len(reference) for reference in references), key=lambda length: (abs(length - len(output)), length))
    return math.exp(min(0, 1 - nearest / len(output)) + sum(logs) / len(logs))


def _grams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[offset:] for offset in range(size)), strict=False))


CHECKS = (Levenshtein, RougeN, RougeL, Bleu, Gleu)
