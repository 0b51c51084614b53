"""Templates, with the meaning that Nunjucks gives them. A variable's value is never a template."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import Runaway, ScriptFailed, ScriptUnusable
from promptgauge.sandbox.runaways import RunawayGuard
from promptgauge.templates.names import CONSTANTS, KeyPath, Names

if TYPE_CHECKING:
    from promptgauge.templates.nunjucks import Compiled

MAX_RENDERED_CHARS = 20_000_000
_TAG = re.compile(r"\{[{%#]")
_PLACEHOLDER = re.compile(r"\{\{\s*+([^\W\d]\w*+(?:\.[^\W\d]\w*+)*+)\s*+\}\}")


def render(source: str, variables: Mapping[str, Any], *, in_json: bool = False) -> str:
    """With `in_json`, what is printed between a JSON string's quotes is escaped."""
    if "{" not in source:
        return source
    if not in_json and (plain := _plain(source)):
        pieces, paths = plain
        filled = pieces.copy()
        filled[1::2] = [as_text(_look_up(variables, path)) for path in paths]
        if sum(map(len, filled)) > MAX_RENDERED_CHARS:
            raise Runaway(f"The template failed: it makes more than {MAX_RENDERED_CHARS:,} characters.")
        return "".join(filled)

    from promptgauge.sandbox.javascript import request

    try:
        compiled = _compiled(source, in_json)
    except InvalidInput as error:
        raise ScriptUnusable(error.detail) from error
    used = {name: variables[name] for name in compiled.names if name in variables}
    if isinstance(used.get("env"), Mapping):
        used["env"] = dict(used["env"])
    try:
        with RunawayGuard(source):
            text: str = request(compiled.function, [used, MAX_RENDERED_CHARS, list(long_numbers(used))]).run()
    except ScriptFailed as error:
        raise type(error)(f"The template failed: {error.detail}") from error
    return text


def needed_variables(source: str) -> set[str]:
    return {path[0] for path in names_in(source).needed}


def names_in(*sources: str) -> Names:
    """Raises `InvalidInput` for a broken template."""
    needed: set[KeyPath] = set()
    named: set[str] = set()
    for source in sources:
        if "{" not in source:
            continue
        if plain := _plain(source):
            needed.update(map(tuple, plain[1]))
            named.update(path[0] for path in plain[1])
        else:
            compiled = _compiled(source, False)
            needed |= compiled.needed
            named |= compiled.names
    return Names(frozenset(needed), frozenset(needed | {(name,) for name in named}))


def value_named(source: str, variables: Mapping[str, Any]) -> Any:
    """The variable itself, where the template is nothing but its name."""
    whole = _PLACEHOLDER.fullmatch(source.strip())
    return _look_up(variables, whole[1].split(".")) if whole else None


def as_text(value: Any) -> str:
    """As JavaScript prints it, but an object is JSON and not `[object Object]`."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    if isinstance(value, bool | Mapping):
        return as_json(value)
    return str(value)


def as_json(value: Any, indent: int | None = None) -> str:
    return to_json(value, indent=indent, inf_nan_mode="null", fallback=str).decode()


def _number(value: float) -> str:
    if not math.isfinite(value):
        return repr(value).replace("nan", "NaN").replace("inf", "Infinity")
    if value == 0 or 1e-6 <= abs(value) < 1e21:
        from decimal import Decimal

        return format(Decimal(repr(value + 0.0)), "f").removesuffix(".0")
    return repr(value).replace("e-0", "e-")


@lru_cache(maxsize=1024)
def _plain(source: str) -> tuple[list[str], list[list[str]]] | None:
    """Most templates hold nothing but `{{name}}` and `{{name.key}}`, and need no engine."""
    pieces = _PLACEHOLDER.split(source)
    paths = [piece.split(".") for piece in pieces[1::2]]
    if any(_TAG.search(text + "{") for text in pieces[:-1:2]) or _TAG.search(pieces[-1]):
        return None
    if any(path[0] in CONSTANTS or "length" in path[1:] for path in paths):
        return None
    return pieces, paths


def _look_up(value: Any, path: list[str]) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict or isinstance(value, Mapping) else None
    return value


def long_numbers(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Where each whole number is that JavaScript would round, and its digits."""
    if isinstance(value, int) and abs(value) > 2**53:
        yield path, str(value)
    elif isinstance(value, dict | list):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from long_numbers(entry, (*path, key))


@lru_cache(maxsize=256)
def _compiled(source: str, in_json: bool) -> "Compiled":
    from promptgauge.templates.nunjucks import compile_template

    return compile_template(source, in_json)
