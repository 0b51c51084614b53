"""A prompt under trial: the user's own, with other instructions and with examples."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from promptgauge.improve.prompt.split import inputs_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Message, Prompt
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.prompts import is_chat, prompt_names, writes_a_chat
from promptgauge.templates.render import as_text, render

_MAX_EXAMPLE_CHARS = 2000
# In a .txt file this line would start another prompt.
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)
# An example becomes part of a template, so it must hold nothing that a template would act on.
_TAG = re.compile(r"\{[{%#]")


class Example(NamedTuple):
    case: Case
    answer: str


@dataclass(frozen=True)
class Candidate:
    original: Prompt
    # A text prompt, or the message of a chat that holds its instructions.
    instructions: str
    examples: tuple[Example, ...] = ()

    @classmethod
    def of(cls, prompt: Prompt) -> Self:
        if prompt.function:
            raise InvalidInput("A prompt that a function writes cannot be rewritten. Give its text with --prompt.")
        if prompt.template and writes_a_chat(prompt.template):
            with suppress(ValueError):
                if is_chat(chat := json.loads(prompt.template)):
                    prompt = prompt.model_copy(update={"template": None, "messages": chat})
        if not prompt.messages:
            return cls(prompt, prompt.template or "")
        return cls(prompt, prompt.messages[_instructions_at(prompt.messages)]["content"])

    @cached_property
    def prompt(self) -> Prompt:
        if not self.original.messages:
            shown = [f"{self._asked(one.case)}\nAnswer: {one.answer}" for one in self.examples]
            parts = ["Examples of right answers:", *shown, "Now the task."] if shown else []
            return self.original.model_copy(update={"template": "\n\n".join([*parts, self.instructions])})
        *earlier, last = self._messages
        for case, answer in self.examples:
            earlier += [{"role": "user", "content": self._asked(case)}, {"role": "assistant", "content": answer}]
        return self.original.model_copy(update={"messages": [*earlier, last]})

    @property
    def text(self) -> str:
        """As `--prompt` or a prompt's file takes it."""
        return self.prompt.template or json.dumps(self.prompt.messages, indent=2, ensure_ascii=False)

    def rewritten(self, instructions: str) -> Self:
        """Raises `InvalidInput` unless it uses the same variables: one more could be the answer, or a secret."""
        made = replace(self, instructions=_SEPARATOR.sub("----", instructions))
        was, now = prompt_names(self.prompt).named, prompt_names(made.prompt).named
        for names, verb in ((was - now, "drops"), (now - was, "adds")):
            if names:
                raise InvalidInput(f"it {verb} {{{{{'.'.join(min(names))}}}}}")
        return made

    def can_show(self, example: Example) -> bool:
        if (
            example.case.is_conversation
            or not self._takes_examples
            or not (sent := inputs_of(example.case, self.original))
        ):
            return False
        if attachments_in(sent) or not all(isinstance(value, str | int | float) for value in sent.values()):
            return False
        try:
            text = f"{self._asked(example.case)}\n{example.answer}"
        except ScriptFailed:
            return False
        return len(text) <= _MAX_EXAMPLE_CHARS and not (_TAG.search(text) or _SEPARATOR.search(text))

    @cached_property
    def _takes_examples(self) -> bool:
        if not self.original.messages:
            return not re.match(r"\s*(\[|\{(?![{%#]))", self.instructions)  # JSON would no longer be JSON
        last = self._messages[-1]
        return last.get("role") == "user" and isinstance(last.get("content"), str) and "env" not in _names(last)

    @cached_property
    def _messages(self) -> list[Message]:
        messages = list(self.original.messages or [])
        at = _instructions_at(messages)
        messages[at] = {**messages[at], "content": self.instructions}
        return messages

    def _asked(self, case: Case) -> str:
        if self.original.messages:
            return render(self._messages[-1]["content"], case.variables)
        sent = inputs_of(case, self.original)
        return "\n".join(f"{name[:1].upper()}{name[1:]}: {as_text(value)}" for name, value in sent.items())


def _names(message: Message) -> set[str]:
    return {path[0] for path in prompt_names(Prompt(messages=[message])).named}


def _instructions_at(messages: list[Message]) -> int:
    texts = {n: message.get("role") for n, message in enumerate(messages) if isinstance(message.get("content"), str)}
    system = [n for n, role in texts.items() if role in ("system", "developer")]
    if found := system[:1] or [n for n, role in texts.items() if role == "user"][-1:]:
        return found[0]
    raise InvalidInput("The prompt has no system or user message that is plain text, so there is nothing to rewrite.")
