"""The model settings that are templates, filled in for each case as promptfoo fills them."""

from collections.abc import Mapping
from typing import Any

from promptgauge.templates.prompts import texts_in

_FILLED = frozenset(
    {
        *("tools", "functions", "response_format", "responseSchema", "instructions", "systemInstruction"),
        *("reasoning", "reasoning_effort", "prompt_cache_key", "search_parameters"),
    }
)


def templates_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    names = _FILLED.intersection(settings)
    return {name: settings[name] for name in names if any("{{" in t or "{%" in t for t in texts_in(settings[name]))}
