"""Checks on the whole of an agent's work: how many steps, how it ended, and whether it reached its goal."""

from typing import Any, ClassVar

from promptgauge.checks.agents.steps import calls_of, steps_of
from promptgauge.checks.agents.values import bounds_of, fields_of, matches, pattern_of
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, one_text, terms, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import as_data
from promptgauge.checks.judged.briefing import briefing
from promptgauge.checks.judged.graded import LlmRubric
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.transcript import Step, ToolStep, step_name, steps_as_text
from promptgauge.model.wording import count

# The last two are promptfoo's words, for a retrieval and for a call to a shell.
_TYPES = ("tool", "message", "retrieval", "search", "command")
_SHELLS = ("exec_command", "local_shell", "shell")


class StepCount(Check):
    type = "trajectory:step-count"
    hint = "The count of the agent's steps is within the value."
    example: ClassVar[Any] = {"max": 8}

    def prepare(self, value: Any) -> None:
        fields = fields_of(value, "type", "name", "pattern", "min", "max")
        self.bounds, self.pattern = bounds_of(fields), pattern_of(fields, "*")
        self.types = terms(fields["type"]) if fields.get("type") else []
        if not set(self.types) <= set(_TYPES):
            raise InvalidInput(f"its type must be one of {', '.join(_TYPES)}. To count spans, use trace-span-count.")

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        steps = calls_of(subject) if self.types == ["tool"] else steps_of(subject)
        found = sum(self._is_counted(step) for step in steps)
        kind = f"{' or '.join(self.types)} step".strip()
        named = "" if self.pattern == "*" else f" named {self.pattern}"
        return verdict(self.bounds.hold(found), f"It took {count(found, kind)}{named}; wanted {self.bounds}.")

    def _is_counted(self, step: Step) -> bool:
        types = {step.type, step.type.replace("retrieval", "search")}
        if isinstance(step, ToolStep) and step.name.lower() in _SHELLS:
            types.add("command")
        return not (self.types and types.isdisjoint(self.types)) and matches(step_name(step), self.pattern)


class FinishReason(Check):
    type = "finish-reason"
    hint = "The model stopped for this reason."
    example = "stop"

    def prepare(self, value: Any) -> None:
        self.wanted = one_text(value).strip().lower()

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        if (reason := subject.result.finish_reason) is None:
            raise NoVerdict("The provider did not say why it stopped.")
        return verdict(reason == self.wanted, f"Its finish reason is {reason}.")


class GoalSuccess(LlmRubric):
    type = "trajectory:goal-success"
    hint = "A judge finds that the agent's steps achieved this goal."
    example = "The order is refunded"

    def __init__(self, spec: CheckSpec, expected: str | None) -> None:
        goal = fields_of(spec.value, "goal").get("goal") if isinstance(as_data(spec.value), dict) else spec.value
        goal = expected if goal is None else goal
        if not (isinstance(goal, str) and goal.strip()):
            raise InvalidInput("it needs a goal as its value.")
        super().__init__(spec.model_copy(update={"value": goal}), expected)

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        steps = steps_as_text(subject.result.transcript or steps_of(subject))
        messages = briefing(
            "Decide whether the agent achieved the goal. Go by what the transcript shows that it did: "
            "a claim in its output is not evidence.",
            f'{{"reason": <a short explanation>, "pass": <true or false>, "score": <{self.low:g} to {self.high:g}>}}',
            {"goal": self.rubric, "input": subject.input or None, "transcript": steps, "output": subject.text},
        )
        names = {"rubric": self.rubric, "goal": self.rubric, "trajectory": steps}
        return await self.ask(subject, messages, ("pass", "passed", "score"), self._read, **names)


CHECKS = (StepCount, FinishReason, GoalSuccess)
