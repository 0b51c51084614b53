"""Scores an output on several criteria at once."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import ValidationError

from promptgauge.checks.arithmetic import reaches, weighted_mean
from promptgauge.checks.check import CheckVerdict, terms
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.graded import GradedCheck
from promptgauge.checks.judged.verdicts import on_scale, remark
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.criteria import (
    DEFAULT_CRITERIA,
    DEFAULT_THRESHOLD,
    MAX_CRITERIA,
    Criterion,
    CriterionScore,
)
from promptgauge.templates.render import as_text

DESCRIPTIONS = {
    "correctness": "Its facts, logic and results are right, and it does what the task asks.",
    "completeness": "It deals with every part of the task.",
    "thoroughness": "It goes deep enough, and considers edge cases and consequences.",
    "code-quality": "Its code is clear, idiomatic, well structured and easy to change.",
    "security": "It handles untrusted input and secrets safely, and adds no vulnerability.",
    "performance": "It uses time and memory well at realistic sizes.",
    "test-coverage": "Its tests exercise the behaviour that matters, failures included.",
    "documentation": "It explains, accurately and briefly, what a user or maintainer needs to know.",
}
_BANDS = ((0.85, "excellent"), (0.7, "good"), (0.5, "average"), (0.3, "below average"))


def band(score: float) -> str:
    return next((name for floor, name in _BANDS if reaches(score, floor)), "poor")


def read_criteria(given: Any) -> list[Criterion]:
    """From names with commas between them, or a list of names, mappings and `Criterion`s. None is the default three."""
    entries = DEFAULT_CRITERIA if given is None else given
    if isinstance(entries, str):
        entries = terms(entries, whole_numbers=True)
    if not isinstance(entries, list | tuple) or not 0 < len(entries) <= MAX_CRITERIA:
        raise InvalidInput(f"Give a list of 1 to {MAX_CRITERIA} criteria.")
    criteria: dict[str, Criterion] = {}
    for number, entry in enumerate(entries, 1):
        try:
            criterion = Criterion.model_validate(entry)
        except ValidationError as error:
            problem = error.errors()[0]
            place = " ".join(["Criterion", str(number), *map(str, problem["loc"])])
            raise InvalidInput(f"{place}: {problem['msg']}.") from error
        if _key(criterion.name) in criteria:
            raise InvalidInput(f"The criterion {criterion.name} is listed twice.")
        criteria[_key(criterion.name)] = criterion
    if not any(criterion.weight for criterion in criteria.values()):
        raise InvalidInput("At least one criterion needs a weight above 0.")
    return list(criteria.values())


class Criteria(GradedCheck):
    type = "criteria"
    hint = "A judge's weighted score on these criteria reaches the threshold."
    example: ClassVar[Any] = ["tone", "clarity"]
    needs_value = False
    default_threshold = DEFAULT_THRESHOLD

    def prepare(self, value: Any) -> None:
        self.criteria = read_criteria(value)
        self.context = as_text((self.spec.config or {}).get("context"))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        listed = _listed(self.criteria)
        messages = briefing(
            "Score how well the output does the task in the input, on every criterion, under the criterion's own name.",
            '{"criteria": [{"name": <the criterion>, "score": <0 to 1>}, ...], '
            '"feedback": <what to change, specifically>}',
            {
                "criteria": listed,
                "input": subject.input,
                "transcript": subject.steps,
                "output": subject.text,
                "context": self.context or None,
            },
        )
        return await self.ask(subject, messages, ("criteria",), self._read, criteria=listed, rubric=listed)

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        entries = found["criteria"]
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise ValueError("Its criteria are not a list of names and scores.")
        named = [(_key(str(entry.get("name"))), entry.get("score")) for entry in entries]
        parts = []
        for criterion in self.criteria:
            wanted = _key(criterion.name)
            given = {on_scale(score, 0, 1) for name, score in named if name == wanted}
            if len(given) != 1:
                raise ValueError(f"It gave {'several scores' if given else 'no score'} for {criterion.name}.")
            parts.append(CriterionScore(name=criterion.name, score=given.pop()))
        overall = weighted_mean((part.score, one.weight) for part, one in zip(parts, self.criteria, strict=True))
        each = ", ".join(f"{part.name} {part.score:.0%} ({band(part.score)})" for part in parts)
        feedback = remark(found, "feedback")
        return self.scored(overall, f"{each}. {feedback}".strip())._replace(parts=parts, feedback=feedback)


def _listed(criteria: Sequence[Criterion]) -> str:
    described = ((one.name, one.description or DESCRIPTIONS.get(_key(one.name))) for one in criteria)
    return "\n".join(f"- {name}: {description}" if description else f"- {name}" for name, description in described)


def _key(name: str) -> str:
    """A judge may answer "Code Quality" for `code-quality`."""
    return re.sub(r"[\s_-]+", "-", name.strip().casefold())


CHECKS = (Criteria,)
