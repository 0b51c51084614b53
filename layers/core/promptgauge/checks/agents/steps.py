"""The steps that a check reads. A result that reports none gets no verdict: unknown is not empty."""

from typing import Any

from promptgauge.checks.check import NoVerdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import as_data
from promptgauge.model.transcript import RetrievalStep, Step, ToolStep

_UNKNOWN = "This result reports no {}. Have the app return `messages` or `toolCalls`, or turn on `tracing`."


def steps_of(subject: CheckInput) -> list[Step]:
    steps = None if subject.result.reported_steps is None else subject.result.transcript
    if steps is None and not (steps := _calls_in(as_data(subject.output))):
        raise NoVerdict(_UNKNOWN.format("steps"))
    return steps


def calls_of(subject: CheckInput) -> list[ToolStep]:
    steps = steps_of(subject)
    own = subject.result.reported_steps
    if own and subject.result.spans is None and all(isinstance(step, RetrievalStep) for step in own):
        raise NoVerdict(_UNKNOWN.format("tool calls, only passages"))
    return [step for step in steps if isinstance(step, ToolStep)]


def _calls_in(output: Any) -> list[Step]:
    """promptfoo's providers give OpenAI's calls as their output."""
    calls = output.get("tool_calls") if isinstance(output, dict) else output
    functions = [call.get("function") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
    return [
        ToolStep(type="tool", name=function["name"], arguments=as_data(function.get("arguments")))
        for function in functions
        if isinstance(function, dict) and isinstance(function.get("name"), str)
    ]
