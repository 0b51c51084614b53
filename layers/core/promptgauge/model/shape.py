"""The base of every type that is stored or sent."""

from functools import partial
from operator import is_
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

T = TypeVar("T")

# Of the store, the export and the results file: the last number in `storage/migrations/history.py`.
FORMAT_VERSION = 2

# For `exclude_if`, which is called for each such field of each result: a lambda takes several times as long.
is_null = partial(is_, None)


class Shape(BaseModel):
    """snake_case in Python, camelCase in JSON.

    Unknown keys are refused, as a person's mistakes. What promptgauge wrote is read with `extra="ignore"`, since a
    later version may add fields without raising the format.

    JSON has the fields in the order of their declaration. A `Case` opens with `id`; a `Result` opens with `caseId` and
    `caseName`, and ends with `position`. Readers use that to pass over lines, and parse any line that is otherwise.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,  # a command pays only for the types that it uses
    )


class Page(Shape, Generic[T]):
    items: list[T]
    next_cursor: str | None = None
