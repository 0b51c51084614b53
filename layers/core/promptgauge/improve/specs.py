"""Fills in what a request, a prompt file or the flags leave unsaid."""

from typing import Any

from promptgauge.checks.judged.criteria import read_criteria
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.criteria import DEFAULT_THRESHOLD
from promptgauge.model.inputs.suite import MAX_NAME_CHARS
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.sweep import Scoring
from promptgauge.model.wording import one_line


def is_evaluated(wanted: bool | None, *settings: object) -> bool | None:
    """Giving criteria, a threshold or a judge asks for evaluation. None if nothing says either way."""
    given = any(setting is not None for setting in settings)
    if wanted is False and given:
        raise InvalidInput("Evaluation is turned off, so criteria, a threshold or a judge would do nothing.")
    return given or wanted


def scoring_of(judge: Model, criteria: Any, threshold: float | None) -> Scoring:
    return Scoring(
        judge=judge,
        criteria=read_criteria(criteria),
        pass_threshold=DEFAULT_THRESHOLD if threshold is None else threshold,
    )


def title_of(title: str | None, prompt: str) -> str:
    return one_line(title or prompt.lstrip().partition("\n")[0].lstrip("# "), MAX_NAME_CHARS) or "Sweep"
