"""The first step at which two results' transcripts differ."""

from itertools import zip_longest
from typing import NamedTuple

from promptgauge.checks.json_values import same_json
from promptgauge.model.results.result import Result
from promptgauge.model.transcript import MessageStep, RetrievalStep, Step, ToolStep, step_text
from promptgauge.model.wording import clipped
from promptgauge.templates.render import as_json

_MAX_CHARS = 600


class Parting(NamedTuple):
    # From 1, in the later transcript.
    number: int
    before: str
    after: str


def parting_of(before: Result, after: Result) -> Parting | None:
    """Calls and retrievals come first, since two runs seldom word their messages alike."""
    if before.transcript is None or after.transcript is None:
        return None
    for pick in (_actions, _messages):
        for old, new in zip_longest(pick(before.transcript), pick(after.transcript)):
            if not (old and new and _alike(old[1], new[1])):
                texts = [step_text(side[1]) if side else "nothing more" for side in (old, new)]
                if texts[0] == texts[1]:
                    texts = [f"{text} → {_outcome(side[1])}" for text, side in zip(texts, (old, new), strict=True)]
                return Parting((new or old)[0], *_from_difference(*texts))
    return None


def _actions(steps: list[Step]) -> list[tuple[int, Step]]:
    return [(number, step) for number, step in enumerate(steps, 1) if not isinstance(step, MessageStep)]


def _messages(steps: list[Step]) -> list[tuple[int, Step]]:
    """Without the instructions and the last reply, which a comparison shows anyway."""
    said = [(number, step) for number, step in enumerate(steps, 1) if isinstance(step, MessageStep)]
    return [(number, step) for number, step in said[:-1] if step.role not in ("system", "developer")]


def _alike(one: Step, other: Step) -> bool:
    if isinstance(one, ToolStep) and isinstance(other, ToolStep):
        return same_json(*([step.name, step.arguments, step.result, step.error] for step in (one, other)))
    if isinstance(one, RetrievalStep) and isinstance(other, RetrievalStep):
        return one.documents == other.documents
    return step_text(one) == step_text(other)


def _outcome(step: Step) -> str:
    return (f"error: {step.error}" if step.error else as_json(step.result)) if isinstance(step, ToolStep) else ""


def _from_difference(one: str, other: str) -> tuple[str, str]:
    """Long texts lose the middle of what they share, so that the difference is in view."""
    shared = next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )
    if shared > 70:
        one, other = (f"{text[:30]}…{text[shared - 30 :]}" for text in (one, other))
    return clipped(one, _MAX_CHARS), clipped(other, _MAX_CHARS)
