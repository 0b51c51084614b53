"""What JavaScript's text shows without running it: the modules that it imports, and whether it needs Node."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from promptgauge.sandbox.errors import ScriptUnusable
from promptgauge.sandbox.references import script_file

MAX_SOURCE_CHARS = 2_000_000
JAVASCRIPT = (".js", ".cjs", ".mjs")
TYPESCRIPT = (".ts", ".cts", ".mts")
# Each of these matches to the end when it is not closed, which keeps a scan linear.
_REGEX = r"(?:\A|(?<=[(,=:\[!&|?{;>])|(?<=return))\s*+/(?![/*])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?"
TEXT = rf"""{_REGEX}|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_IMPORT = (
    rf"{TEXT}|(?<![\w.$])(?:(?:import|export)\s++type\s[\w\s{{}},*$]{{1,500}}?\bfrom\s*+(?=[\"'])"
    r"""|(?:(?P<call>require\s*\(|import\s*\()|import|from)\s*+["'](?P<module>[\w@./:#~-]+)["'])"""
)
_OF_NODE = (
    r"(?<![\w.$])(?P<name>(?:require|import|fetch|setTimeout|setInterval|structuredClone|atob|btoa)(?=\s*\()"
    r"|(?:process|Buffer|Intl|crypto|import|performance)(?=\.\w)|__dirname|__filename"
    r"|(?<=new )(?:URL|URLSearchParams|TextEncoder|TextDecoder|AbortController)\b)"
    r"|\.(?P<method>toLocale(?:Date|Time)?String)\b"
)
_OWN = r"\b(?:function|const|let|var|class|typeof)\s++(\w++)"


class Import(NamedTuple):
    module: str
    # One inside a function or a `try` may never be reached, or may be allowed to fail.
    certain: bool


def imports_of(source: str) -> Iterator[Import]:
    for found in re.finditer(_IMPORT, source, re.DOTALL):
        if found["module"]:
            before = source[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
            yield Import(found["module"], not found["call"] or bool(re.fullmatch(r"(const|let|var) [^=(]+= *", before)))


def needs_node(reference: str) -> bool:
    """Only a file can: inline JavaScript never runs in Node."""
    file = script_file(reference)
    if file is None or file.path.suffix not in JAVASCRIPT + TYPESCRIPT:
        return False
    try:
        return file.path.suffix in TYPESCRIPT or _uses_node(file.read())
    except ScriptUnusable:  # whoever runs it reports that it cannot be read
        return False


@lru_cache(maxsize=64)
def _uses_node(source: str) -> bool:
    if len(source) > MAX_SOURCE_CHARS or any(imports_of(source)):
        return True
    code = re.sub(TEXT, _code_in, source, flags=re.DOTALL)
    return bool({found["name"] or found["method"] for found in re.finditer(_OF_NODE, code)} - {*re.findall(_OWN, code)})


def _code_in(text: re.Match[str]) -> str:
    return " ".join(re.findall(r"\$\{([^{}]*+)", text[0])) if text[0].startswith("`") else " "
