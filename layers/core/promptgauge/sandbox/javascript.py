"""Users' JavaScript, run by QuickJS with no files or network. A file that needs more is handed to Node."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import ScriptFile, need_local, script_file
from promptgauge.sandbox.runaways import RunawayGuard
from promptgauge.sandbox.source import JAVASCRIPT, MAX_SOURCE_CHARS, TEXT, imports_of, needs_node

if TYPE_CHECKING:
    from promptgauge.sandbox.workers import WorkerRequest

# Ends what the worker's own limit on CPU time cannot interrupt.
TIMEOUT_S = 5.0
_EXPORT = (
    rf"{TEXT}|(?<![\w.$])export\s++(?:(?P<default>default\b)|\{{(?P<list>[\w\s,$]*)\}}"
    r"|(?=(?:async\s+)?(?:function|const|let|var|class)[\s*]+(?P<name>[\w$]+)))"
)
_SEPARATOR = rf"{TEXT}|(?P<separator>;)"
_INLINE = "(async function (output, context) {{ const json = output, text = output; {{ {}\n}} }})"
_CALL_OR_RETURN = 'return typeof $ === "function" ? $(output, context) : $'
_MODULE = """(async function (...args) {{
  const module = {{exports: {{}}}};
  await (async function (exports) {{ {source}
  }}).call(module.exports, module.exports);
  const found = {named} ? {named}.split(".").reduce((holder, key) => holder?.[key], module.exports)
    : [module.exports, module.exports.default, module.exports[{default}]].find(f => typeof f === "function");
  return {ending};
}})"""


def run_javascript(reference: str, default_function: str, args: list[Any], local: LocalAccess | None) -> Any:
    """Inline source is an expression or a function's body, and sees its arguments as `output` and `context`."""
    with RunawayGuard(reference):
        return _request(reference, default_function, args, local, None).run()


async def call_javascript(
    reference: str, default_function: str, args: list[Any], local: LocalAccess | None, timeout_s: float | None = None
) -> Any:
    with RunawayGuard(reference):
        return await _request(reference, default_function, args, local, timeout_s).wait()


def validate_javascript(reference: str, default_function: str = "default") -> None:
    try:
        if needs_node(reference):
            from promptgauge.sandbox.node import validate_node

            validate_node(reference)
        elif file := script_file(reference):
            _module(file, file.read(), default_function)
        else:
            _inline(reference)
    except ScriptFailed as error:
        raise InvalidInput(error.detail) from error


def request(function: str, args: list[Any], timeout_s: float = TIMEOUT_S) -> "WorkerRequest":
    from promptgauge.sandbox.workers import WorkerRequest, sealed

    return WorkerRequest(sealed("_quickjs"), {"kind": "javascript", "source": function, "args": args}, timeout_s)


def _request(
    reference: str, default_function: str, args: list[Any], local: LocalAccess | None, timeout_s: float | None
) -> "WorkerRequest":
    if local and needs_node(reference):
        from promptgauge.sandbox.node import node_request

        return node_request(reference, default_function, args, local, timeout_s)
    return request(_program(reference, default_function, local), args, timeout_s or TIMEOUT_S)


def _program(reference: str, default_function: str, local: LocalAccess | None) -> str:
    if file := script_file(reference):
        need_local(local, "A JavaScript file")
        return _module(file, file.read(), default_function)
    return _inline(reference)


@lru_cache(maxsize=1024)
def _inline(source: str) -> str:
    _refuse_imports(source)
    code = source.strip().rstrip(";")
    if not _syntax_error(program := _INLINE.format(f"const $ = ({code}\n); {_CALL_OR_RETURN}")):
        return program
    if problem := _syntax_error(body := _INLINE.format(source)):
        raise ScriptUnusable(f"Not valid JavaScript: {problem}")
    if "\n" in code:
        return body
    # As in promptfoo, statements on one line return their last expression.
    ends = [found.end() for found in re.finditer(_SEPARATOR, code, re.DOTALL) if found["separator"]]
    for end in ends[:-4:-1]:
        if not _syntax_error(program := _INLINE.format(f"{code[:end]} return ({code[end:]}\n)")):
            return program
    return body


@lru_cache(maxsize=64)
def _module(file: ScriptFile, source: str, default_function: str) -> str:
    if file.path.suffix not in JAVASCRIPT:
        raise ScriptUnusable(f"{file.path} is not a JavaScript or TypeScript file.")
    parts = {
        "source": _as_commonjs(re.sub(r"\A#!.*", "", source)),
        "named": to_json(file.function or "").decode(),
        "default": to_json(default_function).decode(),
    }
    try:
        exported = request(_MODULE.format(**parts, ending='typeof found === "function"'), []).run()
    except ScriptFailed as error:
        raise ScriptUnusable(f"{file.path} does not load: {error.detail}") from error
    if not exported:
        raise ScriptUnusable(f"{file.path} exports no function {file.function or 'as its default'}.")
    return _MODULE.format(**parts, ending="found(...args)")


def _as_commonjs(source: str) -> str:
    """QuickJS's binding can run an ES module, but cannot read its exports."""
    exported: list[str] = []

    def rewrite(found: re.Match[str]) -> str:
        if found["default"]:
            return "module.exports.default ="
        if (names := found["name"] or found["list"]) is None:
            return found[0]
        exported.extend(names.split(","))
        return ""

    body = re.sub(_EXPORT, rewrite, source, flags=re.DOTALL)
    return body + "".join(f"\n;exports.{words[-1]} = {words[0]};" for words in map(str.split, exported) if words)


def _refuse_imports(source: str) -> None:
    if len(source) > MAX_SOURCE_CHARS:
        raise ScriptUnusable(f"The JavaScript is longer than {MAX_SOURCE_CHARS:,} characters.")
    if found := next(imports_of(source), None):
        raise ScriptUnusable(
            f"The JavaScript needs the module '{found.module}', but inline JavaScript runs without Node. "
            "Put it in a file, and name that as file://PATH."
        )


def _syntax_error(program: str) -> str | None:
    """Compiles in the worker, since deep nesting can exhaust the parser's stack."""
    try:
        request("(source => { new Function(source) })", [program]).run()
    except ScriptUnusable:
        raise
    except ScriptFailed as error:
        return error.detail
    return None
