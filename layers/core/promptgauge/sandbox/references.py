"""A script reference is inline source, `file://PATH[:function]` or `bound:KEY`."""

import re
from pathlib import Path
from typing import NamedTuple

from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import ScriptUnusable

FILE = "file://"
BOUND = "bound:"
_FUNCTION = re.compile(r"(.+\.\w+):([\w$.]+)")


class ScriptFile(NamedTuple):
    path: Path
    function: str | None

    def read(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise ScriptUnusable(f"Cannot read {self.path}: {getattr(error, 'strerror', error)}") from error


def script_file(reference: str) -> ScriptFile | None:
    if not reference.startswith(FILE):
        return None
    location = reference.removeprefix(FILE).strip()
    named = _FUNCTION.fullmatch(location)
    return ScriptFile(Path(named[1]), named[2]) if named else ScriptFile(Path(location), None)


def is_python_file(reference: str) -> bool:
    file = script_file(reference)
    return file is not None and file.path.suffix == ".py"


def is_python(reference: str) -> bool:
    return reference.startswith(BOUND) or is_python_file(reference)


def is_local(reference: str) -> bool:
    return reference.startswith((FILE, BOUND))


def need_local(local: LocalAccess | None, what: str) -> LocalAccess:
    if local is None:
        raise ScriptUnusable(f"{what} can run only on your own machine.")
    return local
