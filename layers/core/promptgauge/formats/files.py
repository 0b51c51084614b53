"""Reads a user's file as bytes, text or data, and says why when it cannot be read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from promptgauge.formats.problems import Fault, nearest
from promptgauge.sandbox.yaml import MAX_DEPTH, NOT_YAML, TOO_DEEP, BadYaml, load_yaml

# Of a file that is read whole, and of one row of a file that is streamed.
MAX_CHARS = 64 * 2**20


def shown(path: Path) -> str:
    """The path as a user in the working folder would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as stream:
            yield stream
    except FileNotFoundError:
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        raise Fault(f"there is no file {shown(path)}{nearest(path.name, siblings)}") from None
    except OSError as error:
        raise Fault(f"cannot read {shown(path)}: {error.strerror or error}") from None


@contextmanager
def decoded(stream: IO[bytes], name: str) -> Iterator[IO[str]]:
    try:
        with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise Fault('is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")', name) from None


def read_text(path: Path) -> str:
    with open_bytes(path) as stream, decoded(stream, shown(path)) as reader:
        text = reader.read(MAX_CHARS + 1)
    if len(text) > MAX_CHARS:
        raise Fault(f"is over {MAX_CHARS >> 20} MB; keep large sets of cases in CSV or JSONL", shown(path))
    return text


def parse_yaml(text: str, name: str, first_line: int = 1) -> Any:
    """Keys are always text. Raises `InvalidInput` as `name:line: cause`, counting lines from `first_line`."""
    try:
        return load_yaml(text, name, first_line)
    except BadYaml as error:
        if error.detail.startswith(NOT_YAML):
            # JSON is YAML 1.2, but libyaml refuses the surrogate pairs in which JSON writers escape emoji.
            with suppress(ValueError):
                return within_depth(from_json(text, allow_inf_nan=False))
        raise Fault(error.detail, f"{name}:{error.line}") from None


def within_depth(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list)]
        if not nested:
            return value
        level = [child for children in nested for child in children]
    raise Fault(TOO_DEEP)
