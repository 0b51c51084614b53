"""promptgauge tells you whether a change of prompt or model made things better or worse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptgauge.library.local.evaluate import compare, evaluate, pick
    from promptgauge.library.local.outcomes.outcome import Outcome
    from promptgauge.library.local.prompts.improve_prompt import improve_prompt
    from promptgauge.library.local.prompts.improvement import Improvement
    from promptgauge.library.local.sweep import SweepOutcome, sweep
    from promptgauge.library.remote.client import Client
    from promptgauge.model.errors import PromptgaugeError

__all__ = [
    "Client",
    "Improvement",
    "Outcome",
    "PromptgaugeError",
    "SweepOutcome",
    "compare",
    "evaluate",
    "improve_prompt",
    "pick",
    "sweep",
]

# Imported on first use, so that no command or Lambda pays for what it does not call.
_MODULES = {
    "Client": "library.remote.client",
    "Improvement": "library.local.prompts.improvement",
    "Outcome": "library.local.outcomes.outcome",
    "PromptgaugeError": "model.errors",
    "SweepOutcome": "library.local.sweep",
    "compare": "library.local.evaluate",
    "evaluate": "library.local.evaluate",
    "improve_prompt": "library.local.prompts.improve_prompt",
    "pick": "library.local.evaluate",
    "sweep": "library.local.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'promptgauge' has no attribute {name!r}")
    return getattr(import_module(f"promptgauge.{_MODULES[name]}"), name)
