"""An output, with all that a check may know about it."""

from dataclasses import dataclass, replace
from typing import Any

from promptgauge.checks.judge import Judge
from promptgauge.model.inputs.as_test import as_test
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Contest
from promptgauge.model.transcript import steps_as_data, steps_as_text
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import is_local, is_python
from promptgauge.templates.prompts import render_prompt
from promptgauge.templates.render import as_json, as_text
from promptgauge.templates.sent import env_in, text_of

TRANSFORM_FUNCTION = "get_transform"


@dataclass(slots=True)
class CheckInput:
    # What a script gets: text, or whatever a transform or a tool call made.
    output: Any
    text: str
    result: Result
    case: Case
    variant: Variant
    local: LocalAccess | None
    # Without one, only the checks that need none are run.
    judge: Judge | None
    # The output before the case's transform and the check's.
    reply: Any = None
    contest: Contest | None = None

    @property
    def its_judge(self) -> Judge:
        assert self.judge
        return self.judge

    def holding(self, output: Any) -> "CheckInput":
        return replace(self, output=output, text=output if isinstance(output, str) else as_json(output))

    def untransformed(self) -> "CheckInput":
        return self.holding(self.reply)

    def without_variable(self, name: str) -> "CheckInput":
        variables = {key: value for key, value in self.case.variables.items() if key != name}
        return replace(self, case=self.case.model_copy(update={"variables": variables}))

    @property
    def input(self) -> str:
        """The case's variables, and a conversation up to this reply, as a judge is shown them."""
        variables = {name: value for name, value in self.case.variables.items() if name != "expected"}
        texts = {name: as_json(v) if isinstance(v, list) else as_text(v) for name, v in variables.items()}
        if self.result.turns and not self.case.simulated_user:  # with one, the output has all that was said
            from promptgauge.templates.conversations import as_dialogue, history_of

            texts["conversation"] = "\n" + as_dialogue(history_of(self.case, self.result.turns)[:-1])
        return texts["input"] if texts.keys() == {"input"} else "\n".join(f"{n}: {text}" for n, text in texts.items())

    @property
    def steps(self) -> str | None:
        """The transcript as a judge is shown it, if it has more than the input and the output do."""
        result = self.result
        steps = [] if result.tool_calls else result.transcript or []
        says_more = any(step.type != "message" for step in steps) or (len(steps) > 2 and not result.turns)
        return steps_as_text(steps) if says_more else None

    @property
    def untrusted(self) -> list[str]:
        """The texts that may never supply a verdict."""
        return [self.text, self.input, self.case.expected or "", steps_as_text(self.result.transcript or [])]

    async def transformed(self, transform: str) -> "CheckInput":
        output = await self.run(transform, TRANSFORM_FUNCTION, python=is_python(transform))
        if output is None:
            raise ScriptFailed("The transform returned nothing.")
        return self.holding(output)

    async def run(self, script: str, function: str, *, python: bool, config: dict[str, Any] | None = None) -> Any:
        context = await self._context(script, config)
        if function == TRANSFORM_FUNCTION:  # in promptfoo, only a check's is plain text
            prompt, text = self.variant.prompt, context["prompt"]
            context["prompt"] = {"raw": text, "label": prompt.label or text, "config": prompt.config}
        arguments = [self.output, context]
        if python:
            from promptgauge.sandbox.python import call_python

            return await call_python(script, function, arguments, self.local)
        from promptgauge.sandbox.javascript import call_javascript

        return await call_javascript(script, function, arguments, self.local)

    async def _context(self, script: str, config: dict[str, Any] | None) -> dict[str, Any]:
        case, result, model = self.case, self.result, self.variant.model
        return {
            "vars": dict(case.variables),
            "expected": case.expected,
            "prompt": await self._prompt() if is_local(script) or "prompt" in script else None,
            "config": config or {},
            "test": as_test(case) if is_local(script) or "test" in script else None,
            "provider": {"id": model.id, "label": model.name},
            "toolCalls": result.tool_calls or [],
            "transcript": self._transcript() if is_local(script) or "transcript" in script else None,
            "metadata": result.reply_metadata or {},
            "providerResponse": {
                "output": self.output,
                "metadata": result.reply_metadata or {},
                "cost": result.cost_usd,
                "latencyMs": result.latency_ms,
                "cached": result.cached,
                "finishReason": result.finish_reason,
                "tokenUsage": {"total": result.total_tokens},
            },
        }

    def _transcript(self) -> list[dict[str, Any]] | None:
        return None if self.result.transcript is None else steps_as_data(self.result.transcript)

    async def _prompt(self) -> str:
        prompt = self.variant.prompt
        if self.result.prompt and not env_in(prompt, self.case):
            return text_of(self.result.prompt, prompt, self.case)
        try:
            return (await render_prompt(prompt, self.case, self.local, self.variant.model))[0]
        except ScriptFailed as error:
            raise ScriptUnusable(error.detail) from error
