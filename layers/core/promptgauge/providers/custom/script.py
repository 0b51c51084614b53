"""Models that are Python or JavaScript: a file in promptfoo's convention, or a function handed to the library."""

import asyncio
import inspect
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.as_test import as_test
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.reply_keys import CONTENT_KEYS
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Provider
from promptgauge.providers.reply_fields import reply_of, script_fields
from promptgauge.providers.settings import ModelSettings, bound_to, real_id, settings_of
from promptgauge.providers.tracing.switch import tracer_for
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.javascript import call_javascript, validate_javascript
from promptgauge.sandbox.python import call_function, call_python, validate_python
from promptgauge.sandbox.references import FILE, script_file
from promptgauge.sandbox.source import JAVASCRIPT, TYPESCRIPT, needs_node
from promptgauge.sandbox.worker import joined, joined_async

# The file's export is a class or object with `callApi`, or the function itself.
_JAVASCRIPT = """const module = {{exports: {{}}}};
await (async function (exports) {{ {source}
}}).call(module.exports, module.exports);
const found = module.exports.default ?? module.exports;
const provider = found.prototype?.callApi ? new found(output.options) : found;
return provider.callApi ? provider.callApi(output.prompt, context) : provider(output.prompt, context);"""


class Script:
    def __init__(self, model: Model, local: LocalAccess) -> None:
        self._model = model
        self._settings = settings_of(model, local)
        python = self._settings.get("pythonExecutable")
        self._local = replace(local, env={**local.env, "PROMPTGAUGE_PYTHON": str(python)}) if python else local
        file = script_file(re.sub(r"^python:(?:file://)?", FILE, real_id(model, local)))
        if not file or file.path.suffix not in (".py", *JAVASCRIPT, *TYPESCRIPT):
            raise InvalidInput(
                f"{model.id}: a provider's file must be .py, .js or .ts. Run anything else with exec:COMMAND."
            )
        self._file = file._replace(path=Path(os.path.normpath(local.folder / file.path)))
        self._reference = f"{FILE}{self._file.path}" + (f":{file.function}" if file.function else "")
        self._in_node = needs_node(self._reference)

    def check_present(self) -> None:
        if self._file.path.suffix == ".py":
            validate_python(self._reference, "call_api")
            return
        try:
            validate_javascript(self._javascript)
        except (InvalidInput, ScriptFailed) as problem:
            raise InvalidInput(f"{self._model.id}: {problem.detail}") from None

    async def answer(self, call: Call, provider: Provider) -> Reply:
        options, context = script_arguments(self._model, self._settings, call)
        context |= _context(call)
        tracer = tracer_for(self._local)
        tracing = tracer.for_worker(call.traceparent) if tracer and call.traceparent else None
        context["prompt"]["label"] = call.prompt_label or call.text
        if call.case:
            context |= {"test": as_test(call.case), "testCaseId": call.case.id}
        if self._file.path.suffix == ".py":
            arguments = [call.text, options, context]
            value = await call_python(
                self._reference,
                "call_api",
                arguments,
                self._worker_access,
                provider.rules.deadline_s,
                as_model=True,
                tracing=tracing,
            )
        elif self._in_node:
            from promptgauge.sandbox.node import node_request

            request = node_request(
                self._reference,
                "callApi",
                [call.text, context],
                self._worker_access,
                provider.rules.deadline_s,
                tracing=tracing,
                provider=options,
            )
            value = await request.wait(as_model=True)
        else:
            arguments = (
                [call.text, context] if self._file.function else [{"prompt": call.text, "options": options}, context]
            )
            value = await call_javascript(
                self._javascript, "default", arguments, self._local, provider.rules.deadline_s
            )
        if isinstance(value, dict) and not {*CONTENT_KEYS, "error"} & value.keys():
            keys = "'output' or 'error', or with 'messages' or 'toolCalls'"
            raise Failure("final", f"{self._file.path.name} must return an object with {keys}.")
        return reply_of(script_fields(value), provider, call.messages)

    @cached_property
    def _worker_access(self) -> LocalAccess:
        tracer = tracer_for(self._local)
        return replace(self._local, env={**self._local.env, **tracer.environment()}) if tracer else self._local

    @cached_property
    def _javascript(self) -> str:
        if self._file.function or self._in_node:
            return self._reference
        source = re.sub(r"(?m)^[ \t]*export\s+default\b", "module.exports =", self._file.read())
        return _JAVASCRIPT.format(source=re.sub(r"(?m)^[ \t]*export\s+(?=async|function|const|let|class)", "", source))


class Function:
    def __init__(self, model: Model, local: LocalAccess) -> None:
        self._function = bound_to(model, local)
        self._takes_context = _takes_context(self._function)

    def check_present(self) -> None:
        """It was found when it was bound."""

    async def answer(self, call: Call, provider: Provider) -> Reply:
        try:
            async with asyncio.timeout(provider.rules.deadline_s):
                arguments = [call.text, deepcopy(_context(call))] if self._takes_context else [call.text]
                value = await call_function(self._function, arguments)
                if isinstance(value, Iterator | AsyncIterator):
                    value = await call_function(joined if isinstance(value, Iterator) else joined_async, [value])
        except TimeoutError:
            raise Failure("final", f"No reply within {provider.rules.deadline_s:g} s.") from None
        return reply_of(script_fields(value), provider, call.messages)


def script_arguments(model: Model, settings: ModelSettings, call: Call) -> tuple[ModelSettings, ModelSettings]:
    """The `options` and `context` that promptfoo passes after the prompt."""
    options = {"id": model.id, "config": {**settings, **call.asked}}
    context = {"vars": call.variables, "prompt": {"raw": call.text, "config": call.asked}, "repeatIndex": call.repeat}
    return options, context


def _context(call: Call) -> dict[str, Any]:
    return {
        "vars": call.variables,
        "messages": call.messages,
        "repeatIndex": call.repeat,
        "traceparent": call.traceparent,
    }


def _takes_context(function: Callable[..., Any]) -> bool:
    """A second parameter with a default is the function's own, unless it is `context=None`."""
    try:
        second = list(inspect.signature(function).parameters.values())[1]
    except (ValueError, IndexError):  # some built-in functions have no signature
        return False
    wanted = second.default is second.empty or (second.name == "context" and second.default is None)
    return wanted and second.kind < second.VAR_POSITIONAL
