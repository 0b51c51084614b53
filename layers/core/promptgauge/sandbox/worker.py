"""The program in a worker process: one JSON request a line in, one `[outcome, value]` a line out.

It may run in the user's own Python, so it imports nothing of promptgauge's.
"""

from __future__ import annotations

import faulthandler
import io
import json
import os
import re
import signal
import sys
import time
from functools import lru_cache, reduce
from typing import Any

JS_SECONDS = 1
JS_MEGABYTES = 256
_MAX_YIELDED_CHARS = 16 * 2**20
_MAX_FRAMES = 8
_NOT_IN_QUICKJS = re.compile(
    r"ReferenceError: (require|process|Buffer|fetch|URL|URLSearchParams|Intl|TextEncoder|TextDecoder|crypto"
    r"|setTimeout|setInterval|structuredClone|__dirname|__filename) is not defined"
)
_JS_HOST = """
globalThis.console = {log() {}, info() {}, warn() {}, error() {}, debug() {}};
(stringify => (main, json) => {
  let outcome = '["threw", "The promise that it returned never settled."]', lacked;
  // A script would take their absence for a fault of the output, in a `catch` or in a number printed another way.
  const lacking = name => function () { throw lacked = `ReferenceError: ${name} is not defined` };
  for (const name of ["URL", "URLSearchParams", "fetch"]) globalThis[name] = lacking(name);
  for (const owner of [Number, Date]) owner.prototype.toLocaleString = lacking("Intl");
  Date.prototype.toLocaleDateString = Date.prototype.toLocaleTimeString = lacking("Intl");
  const args = JSON.parse(json), provider = args[1]?.provider, id = provider?.id;
  // In promptfoo's checks, it is a method.
  if (id) provider.id = Object.assign(() => id, {toString: () => id, toJSON: () => id});
  if (args[1]?.prompt?.raw) args[1].prompt.toString = () => args[1].prompt.raw;
  const kind = value => value?.[Symbol.toStringTag];
  // JSON would turn a Map, a promise and their like into {}.
  const plain = (_, value) => {
    if (kind(value)) throw `It returned a ${kind(value)}, which is not JSON.`;
    return value;
  };
  const joined = async value => {
    if (!/Generator$/.test(kind(value))) return value;
    const parts = [];
    for await (const part of value) parts.push(part);
    return parts.length && parts.every(part => typeof part === "string") ? parts.join("") : value;
  };
  (async () => stringify(["returned", await joined(await main(...args))], plain))().then(
    text => { outcome = text },
    error => { outcome = stringify(["threw", String(error)]) });
  return () => lacked ? stringify(["threw", lacked]) : outcome;
})(JSON.stringify)
"""


def run_javascript(request: dict[str, Any]) -> Any:
    """`source` evaluates to a function. Each call has a context of its own, so that nothing outlives it."""
    import _quickjs  # type: ignore[import-not-found,unused-ignore]

    context = _quickjs.Context()
    context.set_memory_limit(JS_MEGABYTES << 20)
    context.set_time_limit(JS_SECONDS)
    started = time.process_time()
    try:
        start = context.eval_bytecode(_bytecode(_JS_HOST))
        read = start(context.eval_bytecode(_bytecode(request["source"])), json.dumps(request["args"]))
        while time.process_time() - started < JS_SECONDS and context.execute_pending_job():
            pass
        outcome, value = json.loads(read())
    except _quickjs.JSException as error:
        outcome, value = "unusable", str(error).partition("\n")[0]
    if time.process_time() - started >= JS_SECONDS:
        return "runaway", f"Stopped after {JS_SECONDS} s."
    if outcome != "returned":
        # With no memory left for an error, QuickJS throws null.
        if re.match(r"null$|InternalError|RangeError: (Maximum call stack|string too long)", value):
            return "runaway", f"Stopped at its limit of {JS_MEGABYTES} MB, or of nested calls."
        if missing := _NOT_IN_QUICKJS.match(value):
            return "unusable", f"It needs `{missing[1]}`, which is part of Node and not available here."
        if value.startswith("ReferenceError"):
            return "unusable", value
    return outcome, value


@lru_cache(maxsize=64)
def _bytecode(source: str) -> Any:
    import _quickjs

    context = _quickjs.Context()
    context.set_memory_limit(JS_MEGABYTES << 20)
    return context.compile(source)


def check_schema(request: dict[str, Any]) -> Any:
    """Null if any of `values` fits the schema; otherwise, why the first does not."""
    try:
        validator = _validator(request["schema"])
    except ValueError as error:
        return "unusable", "Not a valid JSON Schema: " + str(error).partition("\n")[0]
    problems = []
    for value in request["values"]:
        problem = next(validator.iter_errors(value), None)
        if problem is None:
            return "returned", None
        if "Backtrack" in type(problem.kind).__name__:
            return "runaway", "A pattern in the schema backtracked too much."
        problems.append(f"/{'/'.join(map(str, problem.instance_path))}: {problem.message}"[:500])
    return "returned", problems[0] if problems else None


@lru_cache(maxsize=64)
def _validator(text: str) -> Any:
    import jsonschema_rs

    schema = json.loads(text, object_hook=_with_null)
    # promptfoo reads a schema that names no draft as draft 7. Only that draft has a list under `items`.
    build: Any = jsonschema_rs.Draft7Validator if '"items":[' in text and '"$schema"' not in text else None
    return (build or jsonschema_rs.validator_for)(schema, validate_formats=True, offline=True)


def _with_null(node: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI's `nullable`, which promptfoo's validator follows."""
    kinds = [node["type"]] if isinstance(node.get("type"), str) else node.get("type")
    if node.get("nullable") is True and isinstance(kinds, list) and "null" not in kinds:
        node["type"] = [*kinds, "null"]
    return node


def run_python(request: dict[str, Any]) -> Any:
    import inspect

    try:
        function = _load(request["path"], request["source"], request["function"])
    except (Exception, SystemExit) as error:
        return "unusable", described(error)
    try:
        value = function(*request["args"])
        if inspect.iscoroutine(value):
            value = _loop().run_until_complete(value)
        if inspect.isasyncgen(value):
            value = _loop().run_until_complete(joined_async(value))
        elif inspect.isgenerator(value):
            value = joined(value)
    except (MemoryError, RecursionError) as error:
        return "runaway", _describe(error)
    except (Exception, SystemExit) as error:
        return "unusable" if is_own_fault(error) else "threw", described(error)
    return "returned", value


def joined(parts: Any) -> str:
    """The text that a generator yields."""
    text = io.StringIO()
    for part in parts:
        _add(text, part)
    return text.getvalue()


async def joined_async(parts: Any) -> str:
    text = io.StringIO()
    async for part in parts:
        _add(text, part)
    return text.getvalue()


def _add(text: io.StringIO, part: Any) -> None:
    if not isinstance(part, str) and part is not None:  # vendors' streams end with an empty delta
        raise TypeError(f"it yielded a {type(part).__name__}, which is not text")
    text.write(part or "")
    if text.tell() > _MAX_YIELDED_CHARS:
        raise ValueError("it yielded more than 16 MB")


def is_own_fault(error: BaseException) -> bool:
    """Whether the script names something that does not exist, which no other output would have mended."""
    from traceback import walk_tb
    from types import ModuleType

    if any(frame.f_code.co_filename == "<string>" for frame, _ in list(walk_tb(error.__traceback__))[-1:]):
        return False  # the fault is in text that it gave to `eval`
    return isinstance(error, (NameError, ImportError)) or isinstance(getattr(error, "obj", None), ModuleType)


@lru_cache(maxsize=256)
def _load(path: str, source: str, function: str) -> Any:
    from pathlib import Path
    from types import ModuleType

    module = ModuleType(f"script_{abs(hash((path, source)))}")
    if path:
        module.__file__ = path
        sys.modules[module.__name__] = module  # dataclasses and pickle look there
        sys.path.insert(0, str(Path(path).parent))
    exec(compile(source, path or "<inline>", "exec", dont_inherit=True), module.__dict__)
    return reduce(getattr, function.split("."), module)


@lru_cache(maxsize=1)
def _loop() -> Any:
    """One for the worker's life, as a script's clients are tied to the loop that they first ran on."""
    import asyncio

    return asyncio.new_event_loop()


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]


def described(error: BaseException) -> str:
    """The error, and the innermost frames of the user's files. Libraries' frames give way to those."""
    from traceback import extract_tb

    ours, libraries = os.path.dirname(__file__), ("site-packages", os.path.dirname(os.__file__))  # noqa: PTH120
    frames = [one for one in extract_tb(error.__traceback__) if not one.filename.startswith((ours, "<"))]
    own = [one for one in frames[:-1] if not any(folder in one.filename for folder in libraries)]
    here, lines = os.getcwd() + os.sep, []  # noqa: PTH109
    for frame in [*own, *frames[-1:]][-_MAX_FRAMES:]:
        path = frame.filename.rpartition(f"site-packages{os.sep}")[2].removeprefix(here)
        lines += [f'  File "{path}", line {frame.lineno}, in {frame.name}', f"    {(frame.line or '')[:160]}"]
    return "\n".join([_describe(error), *(["Traceback (most recent call last):", *lines] if lines else [])])


def plain(value: Any) -> Any:
    for method in ("tolist", "model_dump"):  # NumPy's numbers and pydantic's models
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "__dataclass_fields__"):
        return vars(value)
    raise TypeError(f"it returned a {type(value).__name__}, which is not JSON")


def _encode(answer: Any) -> bytes:
    try:
        # Half of an emoji, which `slice` can leave, cannot be stored.
        return json.dumps(answer, default=plain, ensure_ascii=False).encode(errors="replace")
    except (TypeError, ValueError, RecursionError) as error:
        return json.dumps(["threw", _describe(error)]).encode()


@lru_cache(maxsize=1)
def _run_traced() -> Any:
    from pathlib import Path

    path = Path(__file__).with_name("span_capture.py")
    return _load("", path.read_text("utf-8"), "run_traced")


_KINDS = {"javascript": run_javascript, "python": run_python, "schema": check_schema}


def main() -> None:
    # The protocol moves to descriptors of its own, out of reach of a script's `print` and `input`.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, answers.fileno()))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
    sys.path += sys.argv[1:]
    for line in requests:
        request = json.loads(line)
        # faulthandler's timer needs no GIL, so it also ends code that is stuck inside one C call.
        faulthandler.dump_traceback_later(request["timeout_s"], file=nowhere, exit=True)
        run = _KINDS[request["kind"]]
        answer = _encode(_run_traced()(run, request) if request.get("tracing") else run(request))
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        answers.write(answer + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
