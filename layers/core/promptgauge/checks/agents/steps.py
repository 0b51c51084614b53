"""The steps that a check reads. A result that reports none gets no verdict: unknown is not empty."""

from typing import Any

from promptgauge.checks.check import NoVerdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import as_data
from promptgauge.model.transcript import RetrievalStep, Step, ToolStep


def steps_of(subject: CheckInput) -> list[Step]:
    reported = subject.result.reported_steps
    if None not in reported:
        return subject.result.transcript or []
    if not any(reported) and (calls := _calls_in(as_data(subject.output))):
        return calls
    raise _unknown(subject, reported.index(None), "steps")


def calls_of(subject: CheckInput) -> list[ToolStep]:
    steps = steps_of(subject)
    for number, own in enumerate(subject.result.reported_steps if subject.result.spans is None else ()):
        if own and all(isinstance(step, RetrievalStep) for step in own):
            raise _unknown(subject, number, "tool calls, only passages")
    return [step for step in steps if isinstance(step, ToolStep)]


def _unknown(subject: CheckInput, number: int, what: str) -> NoVerdict:
    whose = f"Turn {number + 1}" if subject.result.turns else "This result"
    return NoVerdict(f"{whose} reports no {what}. Have the app return `messages` or `toolCalls`, or turn on `tracing`.")


def _calls_in(output: Any) -> list[Step]:
    """promptfoo's providers give OpenAI's calls as their output."""
    calls = output.get("tool_calls") if isinstance(output, dict) else output
    functions = [call.get("function") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
    return [
        ToolStep(type="tool", name=function["name"], arguments=as_data(function.get("arguments")))
        for function in functions
        if isinstance(function, dict) and isinstance(function.get("name"), str)
    ]
