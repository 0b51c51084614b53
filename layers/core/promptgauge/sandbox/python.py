"""Users' Python: inline, from a file, or a function handed to the library."""

import ast
import os
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from contextvars import copy_context
from functools import lru_cache, partial
from typing import Any

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable, with_safe_traceback
from promptgauge.sandbox.references import BOUND, need_local, script_file
from promptgauge.sandbox.runaways import RunawayGuard

TIMEOUT_S = 10.0
# A file may load a model, or call one.
FILE_TIMEOUT_S = 60.0


async def call_python(
    reference: str,
    default_function: str,
    args: list[Any],
    local: LocalAccess | None,
    timeout_s: float | None = None,
    *,
    as_model: bool = False,
    tracing: dict[str, Any] | None = None,
) -> Any:
    """Inline source is an expression or a function's body, and sees its arguments as `output` and `context`."""
    from promptgauge.sandbox.workers import PROGRAM, Launch, WorkerRequest

    local = need_local(local, "Python")
    if reference.startswith(BOUND):
        return await call_bound(reference, args, local)
    request = {**_program(reference, default_function), "kind": "python", "args": args, "tracing": tracing}
    env = {**os.environ, **local.env}
    command = (_interpreter(env) or sys.executable, PROGRAM)
    # Each evaluation has workers of its own: an older one may hold modules that have since been edited.
    launch = Launch(command, local.folder, frozenset(env.items()), (id(local), local))
    timeout_s = timeout_s or (FILE_TIMEOUT_S if request["path"] else TIMEOUT_S)
    # A model's slow answer to one case says nothing about the next.
    with nullcontext() if as_model else RunawayGuard(reference):
        return await WorkerRequest(launch, request, timeout_s).wait(as_model=as_model)


async def call_bound(reference: str, args: list[Any], local: LocalAccess | None) -> Any:
    """Calls the function with as many of `args` as it takes."""
    bound = need_local(local, "A Python function").bound
    function = bound.get(reference.removeprefix(BOUND), bound.get(reference))
    if not callable(function):
        raise ScriptUnusable(f"The function {reference} exists only in the program that started this run.")
    return await call_function(function, args[: _arity(function)])


async def call_function(function: Callable[..., Any], args: list[Any]) -> Any:
    """A plain or async function of the user's. Whatever it raises, but Ctrl-C, is a `ScriptFailed`."""
    import asyncio
    import inspect

    from promptgauge.sandbox.threads import submit

    def guarded() -> Any:
        try:
            return function(*args)
        except BaseException as error:  # a future that is given StopIteration never ends
            raise _failure(error) from error

    if not inspect.iscoroutinefunction(function):
        value = await asyncio.wrap_future(submit(partial(copy_context().run, guarded)))
    try:
        value = function(*args) if inspect.iscoroutinefunction(function) else value
        return await value if inspect.isawaitable(value) else value
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _failure(error) from error


def _failure(error: BaseException) -> ScriptFailed:
    from promptgauge.sandbox.worker import described, is_own_fault

    return (ScriptUnusable if is_own_fault(error) else ScriptFailed)(with_safe_traceback(described(error)))


def validate_python(reference: str, default_function: str) -> None:
    """Finds what can be found without running anything."""
    if reference.startswith(BOUND):
        return
    try:
        program = _program(reference, default_function)
    except ScriptFailed as error:
        raise InvalidInput(error.detail) from error
    if program["path"]:
        _validate_file(**program)


@lru_cache(maxsize=256)
def _validate_file(path: str, source: str, function: str) -> None:
    if not re.search(rf"\b{re.escape(function.partition('.')[0])}\b|import \*", source):
        raise InvalidInput(f"{path} has no function {function}. Define it, or name another as file://PATH:function.")
    if not _interpreter(os.environ):  # another Python may accept what this one does not
        try:
            ast.parse(source)
        except (SyntaxError, ValueError) as error:
            raise InvalidInput(f"{path} is not valid Python: {error}") from error


def _interpreter(env: Mapping[str, str]) -> str | None:
    return env.get("PROMPTGAUGE_PYTHON") or env.get("PROMPTFOO_PYTHON")


def _program(reference: str, default_function: str) -> dict[str, str]:
    if file := script_file(reference):
        return {"path": str(file.path), "source": file.read(), "function": file.function or default_function}
    return {"path": "", "source": _inline(reference, default_function), "function": "main"}


@lru_cache(maxsize=1024)
def _inline(source: str, default_function: str) -> str:
    module = ast.parse("import json\ndef main(output, context): pass")
    try:
        body = ast.parse(textwrap.dedent(source).strip()).body
        if any(isinstance(node, ast.FunctionDef) and node.name == default_function for node in body):
            body += ast.parse(f"return {default_function}(output, context)").body
        elif body and isinstance(body[-1], ast.Expr):
            body[-1] = ast.Return(body[-1].value)
        if not any(isinstance(node, ast.Return | ast.Raise | ast.Assert) for part in body for node in ast.walk(part)):
            raise ScriptUnusable("The Python returns nothing. End it with an expression or a `return`.")
        module.body[1].body = body  # type: ignore[attr-defined]
        program = ast.unparse(ast.fix_missing_locations(module))
        compile(program, "<inline>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ScriptUnusable(f"Not valid Python: {error}") from error
    return program


def _arity(function: Callable[..., Any]) -> int | None:
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return 1
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    positional = [parameter for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]
    return max(min(len(positional), 1), sum(parameter.default is parameter.empty for parameter in positional))
