"""Users' JavaScript, run by QuickJS with no files, network or Node."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import ScriptFile, need_local, script_file
from promptgauge.sandbox.runaways import RunawayGuard

if TYPE_CHECKING:
    from promptgauge.sandbox.workers import WorkerRequest

# Ends what the worker's own limit on CPU time cannot interrupt.
TIMEOUT_S = 5.0
MAX_SOURCE_CHARS = 2_000_000
# Each of these matches to the end when it is not closed, which keeps a scan linear.
_REGEX = r"(?:\A|(?<=[(,=:\[!&|?{;>])|(?<=return))\s*+/(?![/*])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?"
_TEXT = rf"""{_REGEX}|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_IMPORT = rf"""{_TEXT}|(?<![\w.$])(?:require\s*\(|import\s*\(?|from)\s*+["'](?P<module>[\w@./:-]+)["']"""
_EXPORT = (
    rf"{_TEXT}|(?<![\w.$])export\s++(?:(?P<default>default\b)|\{{(?P<list>[\w\s,$]*)\}}"
    r"|(?=(?:async\s+)?(?:function|const|let|var|class)[\s*]+(?P<name>[\w$]+)))"
)
_SEPARATOR = rf"{_TEXT}|(?P<separator>;)"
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
        return request(_program(reference, default_function, local), args).run()


async def call_javascript(
    reference: str, default_function: str, args: list[Any], local: LocalAccess | None, timeout_s: float = TIMEOUT_S
) -> Any:
    with RunawayGuard(reference):
        return await request(_program(reference, default_function, local), args, timeout_s).wait()


def validate_javascript(reference: str, default_function: str = "default") -> None:
    try:
        if file := script_file(reference):
            _module(file, file.read(), default_function)
        else:
            _inline(reference)
    except ScriptFailed as error:
        raise InvalidInput(error.detail) from error


def request(function: str, args: list[Any], timeout_s: float = TIMEOUT_S) -> "WorkerRequest":
    from promptgauge.sandbox.workers import WorkerRequest, sealed

    return WorkerRequest(sealed("_quickjs"), {"kind": "javascript", "source": function, "args": args}, timeout_s)


def _program(reference: str, default_function: str, local: LocalAccess | None) -> str:
    if file := script_file(reference):
        need_local(local, "A JavaScript file")
        return _module(file, file.read(), default_function)
    return _inline(reference)


@lru_cache(maxsize=1024)
def _inline(source: str) -> str:
    _refuse_imports(source, "The JavaScript")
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
    if file.path.suffix not in (".js", ".cjs", ".mjs"):
        raise ScriptUnusable(f"{file.path} is not a .js, .cjs or .mjs file. Compile TypeScript to JavaScript first.")
    _refuse_imports(source, str(file.path))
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


def _refuse_imports(source: str, what: str) -> None:
    if len(source) > MAX_SOURCE_CHARS:
        raise ScriptUnusable(f"{what} is longer than {MAX_SOURCE_CHARS:,} characters.")
    for found in re.finditer(_IMPORT, source, re.DOTALL):
        if found["module"]:
            raise ScriptUnusable(
                f"{what} needs the module '{found['module']}', but JavaScript runs here without Node's modules. "
                "Bundle it into one file, or use Python."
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
