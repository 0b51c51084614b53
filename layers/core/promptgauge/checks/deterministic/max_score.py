"""Passes the variant whose output scores best on the case's other checks."""

import math
from typing import Any, ClassVar

from promptgauge.checks.arithmetic import reaches, weighted_mean
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.result import Result

_RANKINGS = ("max-score", "select-best")


class MaxScore(Check):
    """Those that tie with the best pass too. `scoring` has settled every variant's other checks by now."""

    type = "max-score"
    hint = "No other variant scores higher on the case's other checks."
    example: ClassVar[Any] = {"method": "average"}
    needs_value = False

    def prepare(self, value: Any) -> None:
        given = {} if value is None else value
        if not isinstance(given, dict) or given.keys() - {"method", "weights", "threshold"}:
            raise InvalidInput("its value is a mapping with any of method, weights and threshold.")
        self.method, self.weights = given.get("method", "average"), given.get("weights", {})
        self.least = given.get("threshold", self.threshold)
        if self.method not in ("average", "sum"):
            raise InvalidInput("its method must be average or sum.")
        numbers: list[Any] = [self.least, *self.weights.values()] if isinstance(self.weights, dict) else [None]
        if not all(type(number) in (int, float) and 0 <= number < math.inf for number in numbers):
            raise InvalidInput("its threshold, and its weight for each type of check, must be numbers, 0 or more.")

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        contest = subject.contest
        if contest is None or len(contest.variants) < 2:
            raise NoVerdict("It needs the final outputs of two or more variants of one run.")
        totals = {result.variant: self._total(result) for result in contest.results if result.output is not None}
        if missing := [name for name in contest.variants if name not in totals]:
            raise NoVerdict(f"{missing[0]} has no output to compare with.")
        own, best = totals[subject.variant.name], max(totals.values())
        reason = f"Its other checks score {own:.3f}; the best is {best:.3f}"
        reason += f", and the threshold {self.least:g}." if self.least else "."
        return verdict(reaches(own, max(best, self.least)), reason)

    def _total(self, result: Result) -> float:
        scores = []
        for check in result.checks:
            if not check.type.endswith(_RANKINGS):
                if check.score is None:
                    raise NoVerdict(f"The {check.type} check has no score for {result.variant}.")
                scores.append((check.score, self.weights.get(check.type, 1)))
        if not any(weight for _, weight in scores):
            raise NoVerdict("It needs another check, with a weight above 0, to rank by.")
        return sum(score * weight for score, weight in scores) if self.method == "sum" else weighted_mean(scores)


CHECKS = (MaxScore,)
