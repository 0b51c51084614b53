"""Checks that look for given text in the output."""

from typing import Any, ClassVar

from promptgauge.checks.check import Check, CheckVerdict, one_text, quoted, terms, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.deterministic.words import folded
from promptgauge.checks.json_values import NOT_JSON, parse_json, same_json
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.sandbox.patterns import compile_pattern, refuse_misspelt, search
from promptgauge.templates.render import as_json


class TextCheck(Check):
    # What the output does when the check holds, and when it does not.
    says: ClassVar[tuple[str, str]]

    def prepare(self, value: Any) -> None:
        self.value = one_text(value)

    def holds(self, output: str) -> bool:
        raise NotImplementedError

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        held = self.holds(subject.text)
        return verdict(held, f"The output {self.says[not held]} {quoted(self.value)}.")


class Equals(TextCheck):
    type = "equals"
    hint = "The output is the value, letter for letter."
    example = "Paris"
    says = ("equals", "does not equal")

    def prepare(self, value: Any) -> None:
        text = as_json(value) if isinstance(value, list | dict) else one_text(value, may_be_empty=True)
        self.answers = [*_spelling(self.spec), text]
        self.value = self.answers[0]
        self.data = _data(value, self.spec)

    def holds(self, output: str) -> bool:
        return output in self.answers or _holds_data(output, self.data)


class Exact(TextCheck):
    type = "exact"
    hint = "The output is the value, trimmed and in any letter case."
    example = "Paris"
    says = ("is", "is not")

    def prepare(self, value: Any) -> None:
        answers = value if isinstance(value, list) and value else [*_spelling(self.spec), value]
        self.answers = [one_text(answer, may_be_empty=True).strip() for answer in answers]
        self.value = '" or "'.join(self.answers)
        self.data = NOT_JSON if isinstance(value, list) else _data(value, self.spec)

    def holds(self, output: str) -> bool:
        return folded(output.strip()) in map(folded, self.answers) or _holds_data(output, self.data)


class Contains(TextCheck):
    type = "contains"
    hint = "The output contains the value."
    example = "Paris"
    says = ("contains", "does not contain")

    def holds(self, output: str) -> bool:
        return self.value in output


class IContains(Contains):
    type = "icontains"
    hint = "The output contains the value, in any letter case."

    def holds(self, output: str) -> bool:
        return folded(self.value) in folded(output)


class StartsWith(TextCheck):
    type = "starts-with"
    hint = "The output starts with the value."
    example = "Dear"
    says = ("starts with", "does not start with")

    def holds(self, output: str) -> bool:
        return output.startswith(self.value)


class Regex(TextCheck):
    type = "regex"
    hint = "The JavaScript pattern matches somewhere in the output."
    example = r"\d{4}"
    says = ("matches", "does not match")

    def prepare(self, value: Any) -> None:
        super().prepare(value)
        refuse_misspelt(self.value)

    def validate(self) -> None:
        compile_pattern(self.value)

    def holds(self, output: str) -> bool:
        return search(self.value, output)


class TermsCheck(Check):
    any_case: ClassVar[bool] = False

    def prepare(self, value: Any) -> None:
        self.terms = terms(value)

    def weigh(self, found: int, reason: str) -> CheckVerdict:
        raise NotImplementedError

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        fold = folded if self.any_case else str
        output = fold(subject.text)
        found: list[str] = []
        missing: list[str] = []
        for term in self.terms:
            (found if fold(term) in output else missing).append(quoted(term))
        facts = (f"{verb} {', '.join(some[:10])}" for verb, some in (("contains", found), ("lacks", missing)) if some)
        return self.weigh(len(found), f"The output {' and '.join(facts)}.")


class ContainsAny(TermsCheck):
    type = "contains-any"
    hint = "The output contains at least one of the terms."
    example = "refund, money back"

    def weigh(self, found: int, reason: str) -> CheckVerdict:
        return verdict(found > 0, reason)


class ContainsAll(TermsCheck):
    type = "contains-all"
    hint = "The output contains all of the terms."
    example = "refund, receipt"

    def weigh(self, found: int, reason: str) -> CheckVerdict:
        return verdict(found == len(self.terms), reason)


class IContainsAny(ContainsAny):
    type = "icontains-any"
    hint = "The output contains at least one of the terms, in any letter case."
    any_case = True


class IContainsAll(ContainsAll):
    type = "icontains-all"
    hint = "The output contains all of the terms, in any letter case."
    any_case = True


class Keywords(TermsCheck):
    type = "keywords"
    hint = "The share of the terms found reaches the threshold."
    example = "refund, receipt"
    any_case = True
    default_threshold = 1.0

    def weigh(self, found: int, reason: str) -> CheckVerdict:
        return self.scored(found / len(self.terms), reason)


def _spelling(spec: CheckSpec) -> list[str]:
    """How a suite wrote an unquoted number, such as `1.10` or `007`. It is accepted beside the number."""
    return [one_text(spec.config["spelling"])] if spec.config and "spelling" in spec.config else []


def _data(value: Any, spec: CheckSpec) -> Any:
    """What JSON can spell in several ways. An expected list or mapping is stored as its JSON."""
    if spec.value is None and value.lstrip().startswith(("{", "[")):
        return parse_json(value)
    return value if isinstance(value, list | dict | float) else NOT_JSON


def _holds_data(output: str, data: Any) -> bool:
    return data is not NOT_JSON and same_json(parse_json(output), data)


CHECKS = (
    *(Equals, Exact, Contains, IContains, StartsWith, Regex),
    *(ContainsAny, ContainsAll, IContainsAny, IContainsAll, Keywords),
)
