"""Checks that ask a model, and the rubric judge."""

import math
from collections.abc import Callable
from typing import Any

from promptgauge.checks.arithmetic import reaches, weighted_mean
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, quoted, some_texts
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.judge import Judge
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.verdicts import on_scale, remark, verdict_parser, yes_or_no
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.inputs.variant import DEFAULT_EMBEDDER, Message, Model, Prompt
from promptgauge.model.transcript import steps_as_text
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import need_local
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import fill_prompt, prompt_names
from promptgauge.templates.render import as_json

_OF_AN_AGENT = ("transcript", "goal", "trajectory")
_SUPPLIED = ("input", "output", "completion", "rubric", "ideal", "criteria", *_OF_AN_AGENT)
_CATEGORIES = {
    "A": ("subset", "The output says part of what the reference says, and agrees with it."),
    "B": ("superset", "The output says all that the reference says and more, and agrees with it."),
    "C": ("agree", "The output and the reference give the same facts."),
    "D": ("disagree", "The output and the reference disagree."),
    "E": ("differButFactual", "The output and the reference differ, but not in their facts."),
}


class GradedCheck(Check):
    judge_calls = 1
    # Further evidence for the judge, such as an agent's changes. Like the output, it may never supply a verdict.
    context = ""

    @property
    def model(self) -> Model | None:
        return self.spec.judge

    def validate(self) -> None:
        rubric_prompt_needs(self.spec)

    def judge(self, subject: CheckInput) -> Judge:
        judge = subject.its_judge
        if has_own_settings(self.spec):
            need_local(subject.local, "A judge with its own settings")
        return judge

    def parser(self, usual: Callable[[str], CheckVerdict], subject: CheckInput) -> Callable[[str], CheckVerdict]:
        """What reads the judge's reply."""
        return usual

    async def ask(
        self,
        subject: CheckInput,
        messages: list[Message],
        keys: tuple[str, ...],
        read: Callable[[dict[str, Any]], CheckVerdict],
        **variables: str,
    ) -> CheckVerdict:
        """A `rubricPrompt` replaces `messages`, and sees `output`, `variables` and the case's own."""
        judge = self.judge(subject)
        if self.spec.rubric_prompt:
            usual = {"ideal": variables["rubric"], "criteria": variables["rubric"], "completion": subject.text}
            if subject.result.transcript is not None:
                usual["transcript"] = steps_as_text(subject.result.transcript)
            seen = {**usual, "input": subject.input, **subject.case.variables, **variables, "output": subject.text}
            for name in _OF_AN_AGENT:
                if name not in seen and (name,) in prompt_names(_own_prompt(self.spec)).needed:
                    raise NoVerdict(f"Its rubricPrompt uses {{{{{name}}}}}, and this result has none.")
            case = subject.case.model_copy(update={"variables": seen, "prefix": "", "suffix": ""})
            try:
                messages = fill_prompt(_own_prompt(self.spec), case, subject.local)[1]
            except ScriptFailed as error:
                raise ScriptUnusable(error.detail) from error
        return await judge.ask(
            self.model, messages, self.parser(verdict_parser(keys, read, [*subject.untrusted, self.context]), subject)
        )


class LlmRubric(GradedCheck):
    type = "llm-rubric"
    hint = "A judge says that the output meets this rubric."
    example = "Offers a next step"
    needs_value = False
    # Decides only when the judge gives a score and no `pass`.
    default_threshold = 0.5

    def __init__(self, spec: CheckSpec, expected: str | None) -> None:
        super().__init__(spec, expected)
        rubric = expected if spec.value is None else spec.value
        self.rubric = rubric if isinstance(rubric, str) else as_json(rubric) if rubric else ""
        if not self.rubric.strip() and not spec.rubric_prompt:
            raise InvalidInput("it needs a rubric as its value.")

    def prepare(self, value: Any) -> None:
        self.low, self.high = _scale(self.spec, 1)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        messages = briefing(
            "Decide whether the output meets the rubric. The input is there only as background.",
            f'{{"reason": <a short explanation>, "pass": <true or false>, "score": <{self.low:g} to {self.high:g}>}}',
            {
                "rubric": self.rubric,
                "input": subject.input or None,
                "transcript": subject.steps,
                "output": subject.text,
            },
        )
        return await self.ask(subject, messages, ("pass", "passed", "score"), self._read, rubric=self.rubric)

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        # A score alone must not pass what the judge failed under another name.
        said = next((found[key] for key in ("pass", "passed", "verdict", "result") if found.get(key) is not None), None)
        number = found.get("score")
        if said is None:
            return self.scored(on_scale(number, self.low, self.high), remark(found))
        passed = yes_or_no({"pass": said}, "pass")
        score = float(passed) if number is None else on_scale(number, self.low, self.high)
        return CheckVerdict(passed and reaches(score, self.spec.threshold or 0), score, remark(found))


class Factuality(GradedCheck):
    type = "factuality"
    hint = "A judge finds no disagreement with this reference."
    example = "It ships on Monday."

    def prepare(self, value: Any) -> None:
        self.reference = "\n".join(some_texts(value))
        defaults = {name: float(name != "disagree") for name, _ in _CATEGORIES.values()}
        self.scores = {name: (self.spec.config or {}).get(name, score) for name, score in defaults.items()}
        if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in self.scores.values()):
            raise InvalidInput("each score in its config must be a number from 0 to 1.")

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        choices = " ".join(f"({letter}) {meaning}" for letter, (_, meaning) in _CATEGORIES.items())
        messages = briefing(
            f"Compare the facts in the output with those in the reference, ignoring style. Choose: {choices}",
            '{"reason": <a short explanation>, "category": <"A", "B", "C", "D" or "E">}',
            {"input": subject.input or None, "reference": self.reference, "output": subject.text},
        )
        names = {"ideal": self.reference, "rubric": self.reference, "completion": subject.text}
        return await self.ask(subject, messages, ("category",), self._read, **names)

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        letter = str(found["category"]).strip(" ().").upper()
        if letter not in _CATEGORIES:
            raise ValueError("Its category is not a letter from A to E.")
        name, meaning = _CATEGORIES[letter]
        score = float(self.scores[name])
        return CheckVerdict(score > 0 and reaches(score, self.threshold), score, remark(found) or meaning)


class GEval(GradedCheck):
    type = "g-eval"
    hint = "A judge's score on this criterion reaches the threshold."
    example = "Is polite"
    default_threshold = 0.7

    def prepare(self, value: Any) -> None:
        self.criteria = some_texts(value)
        self.judge_calls = len(self.criteria)
        self.low, self.high = _scale(self.spec, 10)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        marks = []
        for criterion in self.criteria:
            messages = briefing(
                "Write a few steps for assessing the criterion, follow them on the output, and then score it.",
                '{"steps": <a list of steps>, "reason": <what they showed>, '
                f'"score": <{self.low:g} to {self.high:g}, higher is better>}}',
                {
                    "criterion": criterion,
                    "input": subject.input or None,
                    "transcript": subject.steps,
                    "output": subject.text,
                },
            )
            marks.append(
                await self.ask(subject, messages, ("score",), self._read, criteria=criterion, rubric=criterion)
            )
        return self.scored(weighted_mean((mark.score, 1) for mark in marks), "\n".join(mark.reason for mark in marks))

    def _read(self, found: dict[str, Any]) -> CheckVerdict:
        return self.scored(on_scale(found["score"], self.low, self.high), remark(found))


class Similar(GradedCheck):
    type = "similar"
    hint = "The output's embedding is as close to the value's as the threshold."
    example = "It ships on Monday."
    default_threshold = 0.75

    @property
    def model(self) -> Model:
        """The run's judge is a chat model, which has no embeddings."""
        return self.spec.judge or Model(id=DEFAULT_EMBEDDER)

    def prepare(self, value: Any) -> None:
        self.references = some_texts(value)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        judge = self.judge(subject)
        if not subject.text.strip():  # providers refuse to embed nothing
            return self.scored(0.0, "The output is empty.")
        vectors = await judge.embed(self.model, [subject.text, *self.references])
        if len(vectors) != len(self.references) + 1:
            raise NoVerdict("The provider did not return an embedding for each text.")
        cosine, nearest = max(zip((_cosine(vectors[0], other) for other in vectors[1:]), self.references, strict=True))
        reason = f"The similarity to {quoted(nearest)} is {cosine:.3f}; the threshold is {self.threshold:g}."
        return self.scored(min(1.0, max(0.0, cosine)), reason)


async def judge_by_rubric(subject: CheckInput, rubric: str) -> CheckVerdict:
    """The run's judge marks the output from 0 to 100. Its mark, as a share, fails no result."""
    messages = briefing(
        "Score the output by the rubric.",
        '{"reason": <a short explanation>, "score": <0 to 100>}',
        {
            "rubric": rubric,
            "input": subject.input,
            "expected": subject.case.expected or None,
            "transcript": subject.steps,
            "output": subject.text,
        },
    )
    return await subject.its_judge.ask(None, messages, verdict_parser(("score",), _read_mark, subject.untrusted))


def _read_mark(found: dict[str, Any]) -> CheckVerdict:
    share = on_scale(found["score"], 0, 100)
    if 0 < share < 0.01:
        raise ValueError("Its score may be out of 1 or out of 100.")
    return CheckVerdict(True, share, remark(found))


def rubric_prompt_needs(spec: CheckSpec) -> set[KeyPath]:
    """What its `rubricPrompt` needs of the case's variables."""
    if not spec.rubric_prompt:
        return set()
    needed, named = prompt_names(_own_prompt(spec))
    if named.isdisjoint([("output",), ("completion",)]):
        raise InvalidInput("its rubricPrompt has no {{output}}, so the judge would never see what it grades.")
    return {path for path in needed if path[0] != "env" and ".".join(path).removesuffix(".length") not in _SUPPLIED}


def _own_prompt(spec: CheckSpec) -> Prompt:
    own = spec.rubric_prompt
    return Prompt(template=own) if isinstance(own, str) else Prompt(messages=own)


def has_own_settings(spec: CheckSpec) -> bool:
    return spec.judge is not None and bool(spec.judge.config or spec.judge.binding or spec.judge.transform)


def _scale(spec: CheckSpec, top: float) -> tuple[float, float]:
    low, high = spec.scale or (0, top)
    if not 0 < high - low < math.inf:
        raise InvalidInput("its scale must be [lowest, highest].")
    return low, high


def _cosine(left: list[float], right: list[float]) -> float:
    lengths = math.hypot(*left) * math.hypot(*right)
    if len(left) != len(right) or not 0 < lengths < math.inf:
        raise NoVerdict("The provider's embeddings are empty, or differ in size.")
    return sum(a * b for a, b in zip(left, right, strict=True)) / lengths


CHECKS = (LlmRubric, Factuality, GEval, Similar)
