"""A YAML or JSON file's data, and the places in it."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from promptgauge.formats.problems import Fault
from promptgauge.sandbox.yaml import MAX_DEPTH, NOT_YAML, TOO_DEEP, BadYaml, PlacedDict, PlacedList, load_yaml
from promptgauge.templates.render import as_text


def place_of(node: object, key: str | int | None, otherwise: str) -> str:
    """`file:line` of a key or entry of `node`, or of `node` itself."""
    if isinstance(node, PlacedDict | PlacedList):
        return f"{node.file}:{node.lines.get(key, node.line)}"
    return otherwise


def as_written(node: Any, key: str | int) -> Any:
    """An entry of `node` that is meant as text: an unquoted `1.10`, `007` or `True` keeps its spelling.

    So do the entries of a list.
    """
    value = node[key]
    if isinstance(value, list):
        return [entry if isinstance(entry, list) else as_written(value, n) for n, entry in enumerate(value)]
    written = node.written.get(key) if isinstance(node, PlacedDict | PlacedList) else None
    return value if written is None or written == as_text(value) else written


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
