"""What the API and the web app can ask of suites and cases, and the bounds that hold on every plan."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import Field, StringConstraints, ValidationError

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import MAX_CHAR_BOUND, MAX_TERMS, Case, CheckSpec, Turns
from promptgauge.model.inputs.simulated_user import SimulatedUser
from promptgauge.model.inputs.suite import DEFAULT_RUBRIC, DEFAULT_TEMPLATE, MAX_NAME_CHARS, MAX_RUBRIC_CHARS
from promptgauge.model.inputs.variant import Prompt
from promptgauge.model.shape import Shape

T = TypeVar("T", bound=Shape)

MAX_CASES_A_REQUEST = 1000
MAX_DEPTH = 40
MAX_BODY_BYTES = 5_000_000
_PROBLEMS_SHOWN = 10

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]
Description = Annotated[str, StringConstraints(max_length=4000)]
Template = Annotated[str, StringConstraints(min_length=1, max_length=100_000)]
Rubric = Annotated[str, StringConstraints(max_length=MAX_RUBRIC_CHARS)]
Prompts = Annotated[list[Prompt], Field(max_length=20)]
Terms = Annotated[list[Annotated[str, StringConstraints(min_length=1)]], Field(max_length=MAX_TERMS)]
CharBound = Annotated[int, Field(ge=0, le=MAX_CHAR_BOUND)]


class SuiteRequest(Shape):
    name: Name
    description: Description = ""
    prompt_template: Template = DEFAULT_TEMPLATE
    prompts: Prompts = Field(default_factory=list)
    judge_rubric: Rubric = DEFAULT_RUBRIC
    checks: list[CheckSpec] = Field(default_factory=list, description="Every case has these beside its own.")


class SuiteChanges(Shape):
    """A field that is left out, or null, stays as it is."""

    name: Name | None = None
    description: Description | None = None
    prompt_template: Template | None = None
    prompts: Prompts | None = None
    judge_rubric: Rubric | None = None
    checks: list[CheckSpec] | None = None


class RemoteSuiteRequest(Shape):
    """The suite of a file that stays with its sender. Requests with the same `source` get the same suite."""

    source: Annotated[str, StringConstraints(min_length=1, max_length=4000)]
    # What it was known by before its repository. That suite takes the new source, and keeps its runs.
    former_source: Annotated[str, StringConstraints(max_length=4000)] = ""
    name: Name
    description: Description = ""
    case_count: int = Field(default=0, ge=0, le=1 << 31)


class _CaseFields(Shape):
    # The variable named `input`. It may be left out if there are others.
    input: str | None = None
    expected: str | None = None
    variables: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    must_include: Terms = Field(default_factory=list)
    must_not_include: Terms = Field(default_factory=list)
    min_chars: CharBound | None = None
    max_chars: CharBound | None = None
    checks: list[CheckSpec] = Field(default_factory=list)
    threshold: float | None = None
    turns: Turns | None = None
    simulated_user: SimulatedUser | None = None


class CaseRequest(_CaseFields):
    name: Name


class CaseChanges(_CaseFields):
    """A field that is left out stays as it is. Null clears `input`, `expected`, a bound or any other."""

    name: Name | None = None


class CasesRequest(Shape):
    cases: list[CaseRequest] = Field(min_length=1, max_length=MAX_CASES_A_REQUEST)


class UploadBatch(Shape):
    cases: list[Case] = Field(min_length=1, max_length=MAX_CASES_A_REQUEST)


class Enhancement(Shape):
    prompt: str


def parse(shape: type[T], fields: Mapping[str, Any]) -> T:
    try:
        return shape.model_validate(fields)
    except ValidationError as invalid:
        raise refusal((error["loc"], error["msg"]) for error in invalid.errors()) from None


def refusal(problems: Iterable[tuple[Iterable[object], str]]) -> InvalidInput:
    """Takes each problem's place and message."""
    lines = [f"{'.'.join(map(str, place))[:200] or 'body'}: {message}." for place, message in problems]
    more = len(lines) - _PROBLEMS_SHOWN
    return InvalidInput("\n".join(lines[:_PROBLEMS_SHOWN]) + (f"\n…and {more:,} more." if more > 0 else ""))


def require_storable(data: object) -> None:
    """Refuses JSON that would not read back as it was sent."""
    level = [data]
    for _ in range(MAX_DEPTH):
        inner: list[object] = []
        for value in level:
            if isinstance(value, dict | list):
                inner.extend(value.values() if isinstance(value, dict) else value)
            elif isinstance(value, float) and not math.isfinite(value):
                raise InvalidInput("A number is too large, or is not a number.")
        if not (level := inner):
            return
    raise InvalidInput(f"Lists and objects can be nested up to {MAX_DEPTH} deep.")
