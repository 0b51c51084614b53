"""Users' JavaScript and TypeScript files that need Node, run in their own `node`."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.python import FILE_TIMEOUT_S
from promptgauge.sandbox.references import ScriptFile, need_local, script_file
from promptgauge.sandbox.source import JAVASCRIPT, imports_of
from promptgauge.sandbox.workers import Launch, WorkerRequest

_PROGRAM = str(Path(__file__).with_name("node_worker.cjs"))
# Node cannot move its answers off the standard output, which a script's child processes share.
_MARK = b"\0promptgauge\0"


def node_request(
    reference: str,
    default_function: str,
    args: list[Any],
    local: LocalAccess | None,
    timeout_s: float | None = None,
    **how: Any,
) -> WorkerRequest:
    """`how` may give `provider`, the options of a class with `callApi`, or `orArgument`: what to return for nothing."""
    local, file = need_local(local, "A JavaScript file"), _file(reference)
    # A path can also be spelt by a variable, or come with a results file.
    if Path(os.path.normpath(file.path)) not in local.inputs:
        raise ScriptUnusable(f"{file.path} needs Node, which runs only the files that the suite itself names.")
    env = {**os.environ, **local.env}
    launch = Launch((_node(file), _PROGRAM), local.folder, frozenset(env.items()), (id(local), local), _MARK)
    request = {"kind": "call", "path": str(file.path), "named": file.function, "usual": default_function, "args": args}
    return WorkerRequest(launch, request | how, timeout_s or FILE_TIMEOUT_S)


def validate_node(reference: str) -> None:
    """Finds what can be found without running the file."""
    file = _file(reference)
    try:
        _validate(file, file.read(), _node(file))
    except ScriptFailed as error:
        raise InvalidInput(error.detail) from error


def _file(reference: str) -> ScriptFile:
    file = script_file(reference)
    if file is None:
        raise ScriptUnusable("Only a file can run in Node.")
    return file


def _node(file: ScriptFile, env: Mapping[str, str] = os.environ) -> str:
    name = env.get("PROMPTGAUGE_NODE") or "node"
    if found := _which(name, env.get("PATH")):
        return found
    raise ScriptUnusable(
        f"{file.path} needs Node, and there is no `{name}` here. Install Node 22.18 or later from https://nodejs.org, "
        "or set PROMPTGAUGE_NODE to its path."
    )


@lru_cache(maxsize=8)
def _which(name: str, path: str | None) -> str | None:
    found = shutil.which(name, path=path)
    return found and str(Path(found).absolute())


@lru_cache(maxsize=256)
def _validate(file: ScriptFile, source: str, node: str) -> None:
    name = (file.function or "").partition(".")[0]
    if name not in source and not re.search(r"export \*|exports\s*=\s*require|\.\.\.require", source):
        raise ScriptUnusable(f"{file.path} exports no function {file.function}.")
    modules = [each.module for each in imports_of(source) if each.certain]
    request = {"kind": "inspect", "path": str(file.path), "modules": modules}
    WorkerRequest(Launch((node, _PROGRAM), mark=_MARK), request, FILE_TIMEOUT_S).run()
    if file.path.suffix in JAVASCRIPT:
        checked = subprocess.run([node, "--check", file.path], capture_output=True, check=False)
        report = checked.stderr.decode(errors="replace")
        if checked.returncode and (cause := re.search(r"^SyntaxError: .*", report, re.MULTILINE)):
            line = re.search(r":(\d+)$", report, re.MULTILINE)
            raise ScriptUnusable(f"{file.path}{f':{line[1]}' if line else ''} is not valid JavaScript: {cause[0]}")
