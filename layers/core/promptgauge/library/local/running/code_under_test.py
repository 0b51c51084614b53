"""The user's own files that make a run's outputs. A resume must not mix two versions of them."""

import ast
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Variant
from promptgauge.providers.settings import real_id, settings_of
from promptgauge.sandbox.references import script_file
from promptgauge.templates.prompts import texts_in

# A command's other arguments may be files that it writes.
_SOURCE = re.compile(r".+\.(py|[cm]?[jt]s|sh|bash|rb|pl|php|go|jar|lua|r|ps1|bat|cmd)", re.IGNORECASE)


def code_digests(variants: list[Variant], local: LocalAccess, others: Iterable[Path] = ()) -> dict[str, str]:
    """Of scripts, programs, prompt functions and transforms, and the modules beside them that they import."""
    digests: dict[str, str] = {}
    waiting = [local.folder / name for variant in variants for name in _named(variant, local)] + [*others]
    while waiting:
        path = waiting.pop()
        with suppress(OSError, ValueError):  # a word of a command can be anything
            if str(path) not in digests and path.is_file():
                digests[str(path)] = blake2b(path.read_bytes(), digest_size=8).hexdigest()
                waiting += _imported(path, local.folder) if path.suffix == ".py" else _required(path)
    return digests


def _named(variant: Variant, local: LocalAccess) -> Iterator[str | Path]:
    model_id, settings = real_id(variant.model, local), settings_of(variant.model, local)
    for reference in texts_in([model_id, variant.model.transform, variant.prompt.function, settings]):
        if file := script_file(reference):
            yield file.path
    if model_id.startswith("exec:"):
        base = Path(str(settings.get("basePath", "")))
        with suppress(ValueError):
            words = shlex.split(model_id.removeprefix("exec:"))
            yield from (base / word for n, word in enumerate(words) if not n or _SOURCE.fullmatch(word))


def _required(script: Path) -> Iterator[Path]:
    from promptgauge.sandbox.source import JAVASCRIPT, TYPESCRIPT, imports_of

    if script.suffix in JAVASCRIPT + TYPESCRIPT:
        for module, _ in imports_of(script.read_text(encoding="utf-8")):
            if module.startswith("."):
                path = os.path.normpath(script.parent / module)
                endings = ("", ".js", ".ts", "/index.js", "/index.ts")
                yield from {Path(path.removesuffix(".js") + ending) for ending in endings}


def _imported(script: Path, folder: Path) -> Iterator[Path]:
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(script.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None) or ""
                for name in {package, *(f"{package}.{alias.name}" for alias in node.names)}:
                    for module in (root.joinpath(*name.split(".")) for root in {script.parent, folder}):
                        yield from (module.parent / f"{module.name}.py", module / "__init__.py")
