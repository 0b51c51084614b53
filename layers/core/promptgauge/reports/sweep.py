"""A sweep in words, for the terminal, its folder and the web app alike."""

import re

from promptgauge.checks.arithmetic import reaches
from promptgauge.checks.judged.criteria import band
from promptgauge.model.results.sweep import Sweep
from promptgauge.model.wording import count, percent

_VENDORS = {"openai": "openai", "codex": "openai", "anthropic": "anthropic", "google": "google"}
_VENDOR_AND_MODEL = re.compile(r"([\w.-]+)/.+")


def output_name(number: int) -> str:
    return f"iteration-{number}.md"


def banded(score: float) -> str:
    return f"{percent(score)} ({band(score)})"


def sweep_verdict(sweep: Sweep) -> str:
    made = len(sweep.trend)
    if sweep.best_score is not None:
        best, needed = banded(sweep.best_score), percent(sweep.pass_threshold)
        if sweep.passed:
            return f"Passed at iteration {sweep.best_iteration} with {best}; the threshold is {needed}."
        if reaches(sweep.best_score, sweep.pass_threshold or 0):
            return f"Iteration {sweep.best_iteration} scored {best}, but was cut off at the token limit."
        return (
            f"No iteration {'reached' if sweep.ended else 'has yet reached'} {needed}. "
            f"The best is iteration {sweep.best_iteration}, with {best}."
        )
    if sweep.judge_model:
        return "No iteration could be scored." if sweep.ended else "No iteration has been scored yet."
    return f"Made {made - sweep.errors} of {count(sweep.max_iterations, 'iteration')}, with no evaluation."


def judge_sentence(sweep: Sweep) -> str:
    if sweep.ended and sweep.best_score is None:
        return ""
    if sweep.self_evaluated:
        return f"Self-evaluated: {sweep.model} scored its own output, which can flatter it."
    if not sweep.judge_model:
        return ""
    writer, judge = _vendor(sweep.model), _vendor(sweep.judge_model)
    kind = "Another model" if not (writer and judge) else "Same vendor" if writer == judge else "Cross-provider"
    return f"{kind}: {sweep.judge_model} scored the output."


def _vendor(model_id: str) -> str | None:
    """None where the id does not say who made the model, as with a command, a router or a host of others' models."""
    host, _, name = model_id.lower().partition(":")
    if host in _VENDORS:
        return _VENDORS[host]
    named = _VENDOR_AND_MODEL.fullmatch(name if host == "openrouter" else host)
    return named[1] if named and named[1] != "openrouter" else None
