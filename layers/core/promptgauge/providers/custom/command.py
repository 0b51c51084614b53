"""Models that are programs: `exec:COMMAND`, and `codex`."""

import os
import re
import shlex
import shutil

from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.custom.process import run_process
from promptgauge.providers.custom.script import script_arguments
from promptgauge.providers.encoding import encode, well_formed
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Provider
from promptgauge.providers.settings import ModelSettings, real_id, settings_of
from promptgauge.providers.tracing.switch import tracer_for

# Linux takes 128 KiB in one argument, and Windows 32,767 characters in a whole command.
_MAX_ARGUMENT_BYTES = 30_000 if os.name == "nt" else 130_000
_CHOICES = {
    "promptVia": ("promptfoo", "argument", "stdin"),
    "sandbox": ("read-only", "workspace-write", "danger-full-access"),
}
_SHELL_WORDS = ("|", "||", "&&", ";", ">", ">>", "<")


class Command:
    def __init__(self, model: Model, local: LocalAccess) -> None:
        self._model = model
        self._settings = settings_of(model, local)
        self._folder = local.folder / str(self._settings.get("basePath", ""))
        # Its streams are UTF-8, where Python on Windows would use the code page.
        self._env = {**os.environ, **local.env, "PYTHONIOENCODING": "utf-8"}
        self._local = local
        self._is_codex = not model.id.startswith("exec:")
        self._words = ["codex", "exec"] if self._is_codex else _words(model.id, real_id(model, local))
        for name, choices in _CHOICES.items():
            if (self._is_codex or name != "sandbox") and self._settings.get(name, choices[0]) not in choices:
                raise InvalidInput(f"{model.id}: {name} must be one of {', '.join(choices)}.")

    def check_present(self) -> None:
        if not self._program():
            raise SetupError(
                f"{self._model.id}: the program {self._words[0]!r} is not installed, or is not executable."
            )

    async def answer(self, call: Call, provider: Provider) -> Reply:
        program = self._program() or self._words[0]
        arguments, stdin = self._arguments(call, {**self._settings, **call.asked})
        # Windows hands a batch file's arguments to its shell.
        if program.lower().endswith((".bat", ".cmd")) and stdin is None:
            raise Failure("final", "A batch file can take a prompt safely only with the setting promptVia: stdin.")
        words = [program, *self._words[1:], *arguments]
        tracer = tracer_for(self._local)
        env = self._env | tracer.environment(call.traceparent) if tracer else self._env
        ended = await run_process(words, (stdin or "").encode(), self._folder, env, provider.rules.deadline_s)
        output = ended.output.strip()
        if ended.code or (ended.errors.strip() and not output):
            # Scrubbed whole, since the cut could leave half of a key.
            said = "\n".join(map(provider.redactor.scrub, (ended.errors.strip() or output).splitlines()[-12:]))[-800:]
            how = f"exited with code {ended.code}" if ended.code else "wrote only to standard error"
            raise Failure("final", f"{self._words[0]} {how}. {said}".strip())
        return Reply(output)

    def _arguments(self, call: Call, settings: ModelSettings) -> tuple[list[str], str | None]:
        """What follows the command's own words, and its standard input."""
        prompt = well_formed(call.text)
        if self._is_codex:
            name = self._model.id.partition(":")[2] or settings.get("model")
            flags = [
                "--skip-git-repo-check",
                "--color",
                "never",
                "--sandbox",
                settings.get("sandbox", "workspace-write"),
            ]
            return [*flags, *([f"--model={name}"] if name else []), "-"], prompt
        via = settings.get("promptVia", "promptfoo")
        if via == "promptfoo":
            arguments = [
                prompt,
                *(encode(part).decode() for part in script_arguments(self._model, self._settings, call)),
            ]
            if not all(map(_fits, arguments)):
                raise Failure(
                    "final", "The prompt is too long for an argument, or holds a NUL. Use the setting promptVia: stdin."
                )
            return arguments, None
        if via == "argument" and _fits(prompt):
            # The space keeps a prompt that opens with a list from being read as an option.
            return [f" {prompt}" if prompt.startswith("-") else prompt], None
        return [], prompt

    def _program(self) -> str | None:
        word = self._words[0]
        beside = shutil.which(str(self._folder.absolute() / word))
        return beside if re.search(r"[/\\]", word) else shutil.which(word, path=self._env.get("PATH")) or beside


def _words(model_id: str, command: str) -> list[str]:
    line = command.removeprefix("exec:")
    try:
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as problem:
        raise InvalidInput(f"{model_id}: {problem}.") from None
    if not words:
        raise InvalidInput("exec: needs a command, as in exec:python answer.py.")
    if operator := next((word for word in words if word in _SHELL_WORDS and f" {word} " in line), None):
        raise InvalidInput(f"{model_id}: commands run without a shell, so {operator!r} cannot work. Use a script.")
    return words


def _fits(argument: str) -> bool:
    return "\0" not in argument and len(argument.encode()) < _MAX_ARGUMENT_BYTES
