"""Checks on an output's size, time and price."""

import math
from contextlib import suppress
from typing import Any, ClassVar

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.model.errors import InvalidInput


class WordCount(Check):
    type = "word-count"
    hint = "The count of words is the value, or within it."
    example: ClassVar[Any] = {"min": 5, "max": 80}

    def prepare(self, value: Any) -> None:
        bounds = value if isinstance(value, dict) else {"min": value, "max": value}
        if not bounds or not bounds.keys() <= {"min", "max"}:
            raise InvalidInput("its value is a number, or a mapping with min, max or both.")
        self.least, self.most = _amount(bounds.get("min", 0)), _amount(bounds.get("max", math.inf))
        if self.least > self.most:
            raise InvalidInput("its min is above its max.")

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        count = len(subject.text.split())
        wanted = f"{self.least:g}" if self.least == self.most else f"{self.least:g} to {self.most:g}"
        reason = f"The output's word count is {count}, against {wanted.replace('to inf', 'or more')}."
        return verdict(self.least <= count <= self.most, reason)


class Ceiling(Check):
    needs_value = False
    unit: ClassVar[str]

    def prepare(self, value: Any) -> None:
        if self.spec.threshold is None and value is None:
            raise InvalidInput(f"it needs a threshold, in {self.unit}.")
        self.limit = _amount(value if self.spec.threshold is None else self.spec.threshold)

    def within(self, amount: float | None) -> CheckVerdict:
        if amount is None:
            raise NoVerdict(f"The {self.type} of this output is not known.")
        reason = f"The {self.type} is {amount:g} {self.unit}; the limit is {self.limit:g}."
        return verdict(reaches(self.limit, amount), reason)


class Latency(Ceiling):
    type = "latency"
    hint = "The call took at most this many milliseconds."
    example = 2000
    unit = "ms"

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        return self.within(subject.result.latency_ms)


class Cost(Ceiling):
    type = "cost"
    hint = "The call cost at most this many US dollars."
    example = 0.01
    unit = "USD"

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        return self.within(subject.result.cost_usd)


class MinChars(Check):
    type = "min-chars"
    hint = "The output has at least this many characters."
    example = 20

    def prepare(self, value: Any) -> None:
        self.bound = _amount(value)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        length = len(subject.text)
        return verdict(length >= self.bound, f"The output's length is {length}; the minimum is {self.bound:g}.")


class MaxChars(MinChars):
    type = "max-chars"
    hint = "The output has at most this many characters."
    example = 400

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        length = len(subject.text)
        return verdict(length <= self.bound, f"The output's length is {length}; the maximum is {self.bound:g}.")


def _amount(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and float(value) >= 0:
            return float(value)
    raise InvalidInput(f"it needs a number that is not negative, and got {str(value)[:80]!r}.")


CHECKS = (WordCount, Latency, Cost, MinChars, MaxChars)
