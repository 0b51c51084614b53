"""What the checks on one turn of a conversation see."""

from dataclasses import replace

from promptgauge.checks.check_input import CheckInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import OF_A_TURN


def turn_numbers(case: Case) -> list[int]:
    """The turn of each of the checks with which `checks_of` begins."""
    return [number for number, turn in enumerate(case.turns or (), 1) for _ in turn.checks]


def at_turn(subject: CheckInput, number: int) -> CheckInput:
    """As if the conversation had ended there, but with only that turn's steps, time and cost."""
    result = subject.result
    turns = (result.turns or [])[:number]
    turn = turns[-1]
    steps = (result.transcript or [])[slice(*turn.steps)] if turn.steps else None
    own = {name: getattr(turn, name) for name in OF_A_TURN} | {"raw_output": None, "turns": turns, "transcript": steps}
    case = subject.case.model_copy(update={"simulated_user": None})
    text = turn.output or ""
    return replace(subject, output=text, text=text, result=result.model_copy(update=own), case=case)
