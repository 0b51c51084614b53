"""A result's steps, as a page shows them."""

from typing import Any

from promptgauge.checks.json_values import as_data
from promptgauge.model.inputs.attachment import labelled
from promptgauge.model.results.result import Result
from promptgauge.model.transcript import MessageStep, Step, ToolStep, content_text
from promptgauge.model.wording import clipped, count
from promptgauge.templates.render import as_json

# Data that is shorter reads better on one line, and a longer text starts folded.
_ONE_LINE_CHARS = 100
_OPEN_CHARS = 600
_LEAST_CHARS = 500


def timeline(result: Result, limit: int | None = None) -> list[dict[str, Any]]:
    """`limit` is for the texts together."""
    steps = result.transcript or []
    described = [_described(step) for step in steps]
    each = limit and max(4 * limit // (sum(len(parts) for _, parts in described) or 1), _LEAST_CHARS)
    rows, turn = [], 0
    # An app may write messages of its own in the user's role.
    its_own = {number for each in result.turns or () if each.steps for number in range(*each.steps)}
    for number, (step, (title, parts)) in enumerate(zip(steps, described, strict=True)):
        from_user = isinstance(step, MessageStep) and step.role == "user" and number not in its_own
        opens_turn = bool(result.turns) and from_user
        turn += opens_turn
        rows.append(
            {
                "type": step.type,
                "title": title,
                "turn": turn if opens_turn else None,
                "failing": turn == result.failing_turn,
                "failed": isinstance(step, ToolStep) and bool(step.error),
                "duration_ms": step.duration_ms,
                "parts": [
                    (label, clipped(text, each) if each else text, len(text) > _OPEN_CHARS) for label, text in parts
                ],
            }
        )
    return rows


def _described(step: Step) -> tuple[str, list[tuple[str, str]]]:
    if isinstance(step, MessageStep):
        return step.role.capitalize(), [("", labelled(content_text(step.content)))]
    if isinstance(step, ToolStep):
        parts = {"Arguments": step.arguments, "Result": step.result, "Error": step.error}
        return step.name, [(label, _text(value)) for label, value in parts.items() if value is not None]
    passages = [(one.id or f"Passage {rank}", one.text) for rank, one in enumerate(step.documents, 1)]
    return f"Retrieved {count(len(passages), 'passage')}", passages


def _text(value: Any) -> str:
    data = as_data(value)
    line = value if isinstance(value, str) else as_json(value)
    return as_json(data, indent=2) if len(line) > _ONE_LINE_CHARS and isinstance(data, dict | list) else line
