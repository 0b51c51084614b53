"""What every check has in common."""

import csv
import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.check_input import CheckInput
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.inputs.criteria import CriterionScore
from promptgauge.model.wording import clipped
from promptgauge.templates.render import as_text

MAX_QUOTED_CHARS = 120
# `1,000`, or India's `1,00,000`; but not the list `200,404,5000`.
_GROUPED_NUMBER = re.compile(r"(?<!\d)(?<!\d[,.])[1-9]\d{0,2}(?:(?:,\d{3})++|(?:,\d\d(?!\d))++,\d{3})(?!,?\d)")


class NoVerdict(PromptgaugeError):
    """The check cannot tell, which is neither a pass nor a fail."""

    title = "The check could not reach a verdict"


class CheckVerdict(NamedTuple):
    """`reason` states a fact about the output, so that it reads the same under `not-`."""

    passed: bool
    score: float
    reason: str = ""
    # The score under `not-`, where that is not the rest of 1.
    negated_score: float | None = None
    # From a judge that scores several criteria: each score, and what it would change.
    parts: Sequence[CriterionScore] = ()
    feedback: str = ""
    metrics: dict[str, float] | None = None

    def negated(self) -> "CheckVerdict":
        score = 1 - self.score if self.negated_score is None else self.negated_score
        return self._replace(passed=not self.passed, score=score, negated_score=None)


class Check:
    """Built afresh for each result, so `prepare` caches whatever is slow. Building raises `InvalidInput`."""

    type: ClassVar[str]
    # What the web app's picker says of it, and a value to show. With a list or mapping there, typed JSON is data.
    hint: ClassVar[str] = ""
    example: ClassVar[Any] = None
    # Whether only the user's own machine may run it.
    local: ClassVar[bool] = False
    needs_value: ClassVar[bool] = True
    # For a check that passes when its score is high enough.
    default_threshold: ClassVar[float | None] = None
    judge_calls = 0

    def __init__(self, spec: CheckSpec, expected: str | None) -> None:
        self.spec = spec
        value = spec.value
        if value is None and self.needs_value and (value := expected) is None:
            raise InvalidInput("it needs a value, or a case with an expected text.")
        if self.default_threshold is not None and not 0 <= self.threshold <= 1:
            raise InvalidInput(f"its threshold is {self.threshold:g}, but scores run from 0 to 1.")
        self.prepare(value)

    @property
    def threshold(self) -> float:
        return (self.default_threshold or 0.0) if self.spec.threshold is None else self.spec.threshold

    def prepare(self, value: Any) -> None:
        raise NotImplementedError

    def validate(self) -> None:
        """Looks for the faults that are too slow to look for on every result."""

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        raise NotImplementedError

    def scored(self, score: float, reason: str) -> CheckVerdict:
        return CheckVerdict(reaches(score, self.threshold), score, reason)


def verdict(passed: bool, reason: str) -> CheckVerdict:
    return CheckVerdict(passed, 1.0 if passed else 0.0, reason)


def quoted(text: str) -> str:
    return f'"{clipped(text, MAX_QUOTED_CHARS)}"'


def one_text(value: Any, *, may_be_empty: bool = False) -> str:
    if isinstance(value, list | dict):
        raise InvalidInput(f"its value must be text, not a {'list' if isinstance(value, list) else 'mapping'}.")
    text = as_text(value)
    if not text and not may_be_empty:
        raise InvalidInput("its value is empty.")
    return text


def some_texts(value: Any) -> list[str]:
    if value == []:
        raise InvalidInput("its list is empty.")
    return [one_text(entry) for entry in (value if isinstance(value, list) else [value])]


def terms(value: Any, *, whole_numbers: bool = False) -> list[str]:
    """A list, or text with commas between its terms and quotes or `\\,` for a comma in one.

    With `whole_numbers`, `1,000` is one term, and so is `404,500`.
    """
    if isinstance(value, str):
        # No line separator is left in the text, so one can stand for the commas within a term.
        line = " ".join(value.splitlines()).replace("\\,", "\u2028")
        if whole_numbers:
            line = _GROUPED_NUMBER.sub(lambda number: number[0].replace(",", "\u2028"), line)
        try:
            row = next(csv.reader([line], skipinitialspace=True), [])
        except csv.Error as error:
            raise InvalidInput(f"its value is not a list of terms: {error}.") from error
        value = [term.strip().replace("\u2028", ",") for term in row if term.strip()]
    return some_texts(value)
