"""The changed parts of two prompts, to be set side by side."""

from dataclasses import dataclass

from promptgauge.reports.edits import Edits
from promptgauge.reports.html.differences import Span, differences
from promptgauge.reports.html.markup import excerpt

_MAX_CHARS = 20_000
_MAX_PROMPTS = 8


@dataclass(frozen=True)
class PromptChange:
    title: str
    before: list[Span]
    after: list[Span]


def prompt_changes(edits: Edits) -> list[PromptChange]:
    changes = []
    for diff in edits.prompts[:_MAX_PROMPTS]:
        sides = ("\n".join("…" if mark == "…" else text for mark, text in diff.lines if mark != skip) for skip in "+-")
        changes.append(PromptChange(diff.title, *differences(*(excerpt(side, _MAX_CHARS) for side in sides))))
    return changes
