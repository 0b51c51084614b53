"""Finds the passages that an output was made from."""

from typing import Any

from promptgauge.checks.check import NoVerdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.transcript import Passage, RetrievalStep
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.render import as_text

_UNKNOWN = (
    "The result reports no passages. Return them as `context`, set the variable `context`, or add a contextTransform."
)


async def passages_of(spec: CheckSpec, subject: CheckInput, *, ranked: bool = False) -> list[Passage]:
    """From the check's `contextTransform`, or else the reply, or else the variable `context`. In rank order.

    Each turn of a conversation has its own ranks, so `ranked` takes only the latest turn that retrieved.
    """
    if spec.context_transform:
        try:
            return _read((await subject.untransformed().transformed(spec.context_transform)).output, "contextTransform")
        except ScriptFailed as error:  # it says nothing of the answer, so it cannot fail it
            raise NoVerdict(f"contextTransform: {error.detail}") from error
    transcript, turns = subject.result.transcript or [], subject.result.turns
    parts = [transcript[slice(*turn.steps)] for turn in turns if turn.steps] if ranked and turns else [transcript]
    for part in reversed(parts):
        if steps := [step for step in part if isinstance(step, RetrievalStep)]:
            return [passage for step in steps for passage in step.documents]
    if (given := subject.case.variables.get("context")) is None:
        raise NoVerdict(_UNKNOWN)
    return _read(given, "The variable `context`")


def _read(given: Any, source: str) -> list[Passage]:
    passages = []
    for entry in given if isinstance(given, list) else [given]:
        id_, text = (entry.get("id"), entry.get("text")) if isinstance(entry, dict) else (None, entry)
        if (id_ is None and text is None) or any(isinstance(part, list | dict | bool) for part in (id_, text)):
            raise NoVerdict(f"{source} must give a text, or a list of texts or of {{id, text}}.")
        if id_ is not None or as_text(text).strip():
            passages.append(Passage(id=None if id_ is None else as_text(id_), text=as_text(text)))
    return passages
