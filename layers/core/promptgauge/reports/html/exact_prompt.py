"""What a model was sent."""

import re
from dataclasses import dataclass, field

from promptgauge.model.inputs.attachment import labelled
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Message, Prompt
from promptgauge.model.results.result import Result
from promptgauge.reports.html.markup import shown
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.prompts import fill_prompt, is_chat, templates_of
from promptgauge.templates.render import long_numbers
from promptgauge.templates.sent import env_in


@dataclass(frozen=True)
class ExactPrompt:
    # Each message's role and text.
    messages: list[tuple[str, str]] = field(default_factory=list)
    # Why there are none, or why they may not be what was sent.
    note: str = ""


def exact_prompt(prompt: Prompt, case: Case, result: Result, *, pushed: bool = False) -> ExactPrompt:
    """For a result that holds no prompt, it is made again from the run's frozen case and variant."""
    if result.prompt and len(turns := result.turns or ()) > 1:  # the timeline shows the rest
        return ExactPrompt(
            _passages(result.prompt[: 2 - 2 * len(turns)]), "Each later turn also sent all that had been said."
        )
    if result.prompt:
        return ExactPrompt(_passages(result.prompt))
    if case.provider_output is not None:
        return ExactPrompt(note="The case gave its own output, so no prompt was sent.")
    if pushed:
        return ExactPrompt(note="The machine that pushed this run did not store this prompt.")
    if prompt.function:
        return ExactPrompt(note="A function on the machine that ran this made the prompt, so it cannot be shown.")
    if env_in(prompt, case):
        return ExactPrompt(note="The prompt reads environment variables, which are not stored, so it cannot be shown.")
    try:
        _, messages = fill_prompt(prompt, case, None)
    except ScriptFailed as failed:
        return ExactPrompt(note=f"The prompt could not be filled in: {failed.detail}")
    note = "This run did not store its prompts. This one was made again, and may differ from the one that was sent."
    return ExactPrompt(_passages(messages), note if _may_differ(prompt, case) else "")


def _may_differ(prompt: Prompt, case: Case) -> bool:
    """0.1.0 rounded long numbers, and sent a chat inside another as JSON."""
    is_random = any(re.search(r"\|\s*random\b", template) for template in templates_of(prompt))
    return is_random or is_chat(case.variables.get("input")) or any(long_numbers(case.variables))


def _passages(messages: list[Message]) -> list[tuple[str, str]]:
    return [(str(message["role"]), labelled(shown(message.get("content", message)))) for message in messages]
