"""The review queue in a terminal."""

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result
from promptgauge.model.results.review import Findings
from promptgauge.reports.terminal.screen import QUIET, Screen, text

_SHOWN_CHARS = 20_000


def print_findings(findings: Findings) -> None:
    screen = Screen(None)
    if findings.sentences:
        screen.gap()
    for sentence in findings.sentences:
        screen.say(sentence)


def print_for_review(case: Case, result: Result, title: str) -> None:
    """Without the variant or any verdict, which would sway the reader."""
    screen = Screen(None)
    screen.heading(f"{title}: {case.name}")
    passages = [(name, str(value)) for name, value in case.variables.items()]
    for turn in result.turns or ():
        passages += [("User", turn.user), ("Reply", turn.reply or "")]
    passages += [("Tool", f"{step.name} {step.arguments}") for step in result.transcript or () if step.type == "tool"]
    passages += [] if result.turns else [("Output", result.output or "")]
    passages += [("Expected", case.expected)] if case.expected else []
    for label, passage in passages:
        screen.say(label, QUIET)
        for line in passage[:_SHOWN_CHARS].splitlines():
            screen.say(text(line, limit=_SHOWN_CHARS))
        if len(passage) > _SHOWN_CHARS:
            screen.say(f"The first {_SHOWN_CHARS:,} of {len(passage):,} characters.", QUIET)
