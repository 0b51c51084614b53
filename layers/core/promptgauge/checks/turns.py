"""What the checks on one turn of a conversation see."""

from dataclasses import replace

from promptgauge.checks.check_input import CheckInput
from promptgauge.model.results.result import OF_A_TURN


def at_turn(subject: CheckInput, number: int) -> CheckInput:
    """As if the conversation had ended there, but with only that turn's steps, time and cost."""
    result = subject.result
    turn = (result.turns or [])[number - 1]
    steps = (result.transcript or [])[slice(*turn.steps)] if turn.steps else None
    spans = (result.spans or [])[slice(*turn.spans)] if turn.spans else None
    turns = [each.model_copy(update={"steps": (0, 0)}) for each in (result.turns or [])[:number]]
    turns[-1].steps = None if steps is None else (0, len(steps))
    own = {name: getattr(turn, name) for name in OF_A_TURN}
    own |= {"raw_output": None, "turns": turns, "transcript": steps, "spans": spans}
    case = subject.case.model_copy(update={"simulated_user": None})
    text = turn.output or ""
    return replace(subject, output=text, text=text, result=result.model_copy(update=own), case=case)
