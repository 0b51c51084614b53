"""A suite's `extensions`: scripts that are called before and after the run, and before and after each result."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from promptgauge.checks.judge import Judge
from promptgauge.checks.scoring import grade, is_unfinished
from promptgauge.checks.secrets import without_secrets
from promptgauge.model.inputs.as_test import as_test
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Contest, Slot
from promptgauge.sandbox.blocking import run_script
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.node import node_request
from promptgauge.sandbox.references import is_python_file, script_file

_HOOKS = ("beforeAll", "beforeEach", "afterEach", "afterAll")


class Extensions:
    def __init__(self, scripts: list[str], local: LocalAccess) -> None:
        self._scripts = scripts
        # With an owner of their own and one call at a time, the hooks keep one process, and so their state.
        self._local = replace(local)
        self._thread = ThreadPoolExecutor(1, "extensions")

    def call(self, hook: str, context: dict[str, Any]) -> dict[str, Any]:
        """The context as the scripts leave it."""
        for script in self._scripts:
            file = script_file(script)
            assert file
            if file.function in _HOOKS and file.function != hook:
                continue
            args = [context, {"hookName": hook}] if file.function in _HOOKS else [hook, context]
            try:
                if is_python_file(script):
                    made = run_script(script, "extension_hook", args, self._local)
                else:
                    made = node_request(script, "default", args, self._local, orArgument=args.index(context)).run()
            except ScriptFailed as error:
                cause = without_secrets(error.detail, self._local)
                raise ScriptFailed(f"The extension {file.path.name} failed in {hook}: {cause}") from None
            if isinstance(made, dict):
                context = context | {key: made[key] for key in context if isinstance(made.get(key), dict)}
        return context

    async def before_each(self, slot: Slot) -> Slot:
        """With the variables and metadata that the hooks give it; or else, with their failure as its result."""
        if slot.result:
            return slot
        try:
            test = (await self._ask("beforeEach", {"test": (given := as_test(slot.case))}))["test"]
            if changed := [key for key in ("assert", "options", "threshold") if test.get(key) != given.get(key)]:
                raise ScriptFailed(f"An extension changed the test's {changed[0]!r} in beforeEach. Do so in beforeAll.")
            if not isinstance(test.get("vars"), dict):
                raise ScriptFailed("An extension's beforeEach returned a test with no 'vars'.")
        except ScriptFailed as error:
            return slot._replace(result=slot.new_result(status="error", error=error.detail))
        update = {"variables": test["vars"], "metadata": test.get("metadata") or {}}
        return slot._replace(case=slot.case.model_copy(update=update))

    async def grade(
        self,
        result: Result,
        case: Case,
        variant: Variant,
        local: LocalAccess | None,
        judge: Judge | None,
        rubric: str | None,
        contest: Contest | None,
    ) -> None:
        """As `scoring.grade`, and then calls `afterEach` once nothing is left for a judge."""
        await grade(result, case, variant, local, judge, rubric, contest)
        if not is_unfinished(result, rubric):
            await self._after_each(case, result)

    async def _after_each(self, case: Case, result: Result) -> None:
        try:
            context = await self._ask("afterEach", {"test": as_test(case), "result": as_row(case, result)})
        except ScriptFailed as error:
            result.status, result.score, result.error = "error", None, result.error or error.detail
            return
        named = context["result"].get("namedScores")
        for name, value in named.items() if isinstance(named, dict) else ():
            if type(value) in (int, float) and math.isfinite(value):
                result.metrics = {**(result.metrics or {}), without_secrets(name, self._local): float(value)}

    async def _ask(self, hook: str, context: dict[str, Any]) -> dict[str, Any]:
        return await asyncio.wrap_future(self._thread.submit(self.call, hook, context))


def as_row(case: Case, result: Result) -> dict[str, Any]:
    """A result under promptfoo's names."""
    passed, metadata = result.status in ("passed", "ungraded"), result.reply_metadata or {}
    checks = [{"pass": bool(check.passed), "score": check.score, "reason": check.reason} for check in result.checks]
    return {
        "success": passed,
        "score": result.score,
        "error": result.error,
        "namedScores": result.metrics or {},
        "latencyMs": result.latency_ms,
        "cost": result.cost_usd,
        "vars": case.variables,
        "testCase": as_test(case),
        "metadata": case.metadata | metadata,
        "provider": {"id": result.model, "label": result.variant},
        "response": {"output": result.output, "metadata": metadata, "tokenUsage": {"total": result.total_tokens}},
        "gradingResult": {"pass": passed, "score": result.score, "componentResults": checks},
    }
