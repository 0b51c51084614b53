"""Holds a request to the TypedDicts of a vendor's SDK. pydantic would let unknown keys in an Iterable pass."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict  # noqa: UP035 - the SDKs use these

_hints = cache(lambda kind: get_type_hints(kind, include_extras=True))


def faults(value, kind, place="body"):
    origin, parts = get_origin(kind), get_args(kind)
    if hasattr(kind, "__value__"):
        return faults(value, kind.__value__, place)
    if origin in (Required, NotRequired, Annotated):
        return faults(value, parts[0], place)
    if origin in (Union, UnionType):
        return min((faults(value, part, place) for part in parts), key=len)
    if is_typeddict(kind) and isinstance(value, dict):
        hints = _hints(kind)
        missing = [name for name, hint in hints.items() if get_origin(hint) is Required and name not in value]
        found = [f"{place}.{name} is missing" for name in missing]
        for name, entry in value.items():
            found += faults(entry, hints[name], f"{place}.{name}") if name in hints else [f"{place}.{name} is unknown"]
        return found
    if isinstance(value, list) and origin not in (None, Literal, dict, Mapping):
        return [fault for n, entry in enumerate(value) for fault in faults(entry, parts[0], f"{place}[{n}]")]
    return [] if _is(value, kind) else [f"{place} is not {kind}"]


def _is(value, kind):
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind):
        return get_origin(kind) in (dict, Mapping) and isinstance(value, dict)
    return kind in (Any, object) or type(value) is kind or (kind is float and type(value) is int)
