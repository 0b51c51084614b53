"""Checks on a trace's spans. Without a trace, each step stands for a span."""

import math
from typing import Any, ClassVar

from promptgauge.checks.agents.steps import steps_of
from promptgauge.checks.agents.values import bounds_of, fields_of, listed, matches, number, pattern_of
from promptgauge.checks.check import Check, CheckVerdict, NoVerdict, verdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import as_data, same_json
from promptgauge.model.errors import InvalidInput
from promptgauge.model.transcript import Span, Step, ToolStep, step_name
from promptgauge.model.wording import count, duration


class _SpanCheck(Check):
    def read(self, value: Any, *keys: str) -> dict[str, Any]:
        fields = fields_of(value, "pattern", "attributes", *keys)
        self.pattern, self.attributes = pattern_of(fields, "*"), fields.get("attributes", {})
        if not isinstance(self.attributes, dict):
            raise InvalidInput("its attributes must be a mapping.")
        return fields

    def spans(self, subject: CheckInput) -> list[Span]:
        if (spans := subject.result.spans) is None:
            if self.attributes:
                raise NoVerdict("Only spans have attributes. Turn on `tracing`.")
            spans = [_span(step) for step in steps_of(subject)]
        return spans

    def matching(self, subject: CheckInput) -> list[Span]:
        return [
            span
            for span in self.spans(subject)
            if (matches(span.name, self.pattern) or (span.tool and matches(span.tool, self.pattern)))
            and all(same_json(span.attributes.get(name), value) for name, value in self.attributes.items())
        ]


class SpanCount(_SpanCheck):
    type = "trace-span-count"
    hint = "The count of matching spans is within the value."
    example: ClassVar[Any] = {"pattern": "*", "max": 8}

    def prepare(self, value: Any) -> None:
        self.bounds = bounds_of(self.read(value, "min", "max"))

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        found = len(self.matching(subject))
        return verdict(
            self.bounds.hold(found), f"It has {count(found, 'span')} like {self.pattern}; wanted {self.bounds}."
        )


class SpanDuration(_SpanCheck):
    type = "trace-span-duration"
    hint = "No matching span took more milliseconds than `max`."
    example: ClassVar[Any] = {"max": 2000}

    def prepare(self, value: Any) -> None:
        fields = self.read(value, "max", "percentile")
        most, percentile = number(fields, "max"), number(fields, "percentile")
        if most is None or (percentile or 0) > 100:
            raise InvalidInput("its value needs a max in milliseconds, and may have a percentile from 0 to 100.")
        self.most, self.percentile = most, 100 if percentile is None else percentile

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        spans = self.matching(subject)
        timed = sorted((span.duration_ms, span.name) for span in spans if span.duration_ms is not None)
        if not timed and (spans or all(span.duration_ms is None for span in self.spans(subject))):
            raise NoVerdict("This result's steps have no times. Turn on `tracing`.")
        if not timed:
            return verdict(True, f"It has no span like {self.pattern}.")
        ms, name = timed[max(math.ceil(self.percentile / 100 * len(timed)) - 1, 0)]
        which = "The slowest span" if self.percentile == 100 else f"The span at percentile {self.percentile:g}"
        return verdict(ms <= self.most, f"{which}, {name}, took {duration(ms)}; the limit is {duration(self.most)}.")


class ErrorSpans(_SpanCheck):
    type = "trace-error-spans"
    hint = "No more spans failed than the value allows."
    example: ClassVar[Any] = {"max_count": 0}
    needs_value = False

    def prepare(self, value: Any) -> None:
        value = as_data(value)
        fields = self.read(value if isinstance(value, dict) else {"max_count": value}, "max_count", "max_percentage")
        self.most, self.most_percent = number(fields, "max_count"), number(fields, "max_percentage")
        if self.most is None and self.most_percent is None:
            self.most = 0

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        spans = self.matching(subject)
        errors = [f"{span.name} ({span.error})" for span in spans if span.error]
        too_many = self.most is not None and len(errors) > self.most
        too_often = self.most_percent is not None and 100 * len(errors) > self.most_percent * len(spans)
        which = f": {listed(errors)}" if errors else ""
        return verdict(not (too_many or too_often), f"{len(errors)} of {count(len(spans), 'span')} failed{which}.")


def _span(step: Step) -> Span:
    if isinstance(step, ToolStep):
        return Span(name=f"execute_tool {step.name}", tool=step.name, duration_ms=step.duration_ms, error=step.error)
    return Span(name=step_name(step), duration_ms=step.duration_ms)


CHECKS = (SpanCount, SpanDuration, ErrorSpans)
