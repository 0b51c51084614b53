"""Faults in a user's files, each with its place, gathered so that one message lists them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from promptgauge.model.errors import InvalidInput, PromptgaugeError, SetupError
from promptgauge.model.wording import closest
from promptgauge.sandbox.yaml import PlacedDict, PlacedList

MAX_PROBLEMS = 50
KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping",
}
S = TypeVar("S", bound=BaseModel)


class Fault(InvalidInput):
    """One problem. Without a place of its own, it takes that of whatever was being read."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(f"{place}: {cause}" if place else cause)
        self.cause = cause
        self.place = place


class _Report(InvalidInput):
    """The finished list, which passes through every `Problems.at`."""


@dataclass
class Problems:
    # Each with whether it is the machine's set-up, and not the file, that is at fault.
    _lines: dict[str, bool] = field(default_factory=dict)
    # What the user should hear, though it does not stop the run.
    notes: list[str] = field(default_factory=list)
    _ignored: set[tuple[str, str]] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, place: str | None, cause: str, *, setup: bool = False) -> None:
        cause = " ".join(cause.split("\n"))
        self._lines[f"{place}: {cause}" if place else cause] = setup
        if len(self._lines) >= MAX_PROBLEMS:
            self.stop(f"Stopped after {MAX_PROBLEMS} problems.")

    def ignore(self, place: str, key: str, section: str) -> None:
        """One note for a key, however often it is written."""
        if (key, section) not in self._ignored and len(self._ignored) < MAX_PROBLEMS:
            self._ignored.add((key, section))
            self.notes.append(f"{place}: {key[:100]!r} in {section} has no effect, here or in promptfoo.")

    def stop(self, cause: str) -> NoReturn:
        raise _Report("\n".join([*self._lines, cause]))

    def note(self, place: str | None, error: PromptgaugeError) -> None:
        if isinstance(error, _Report):
            raise error
        if isinstance(error, Fault):
            self.add(error.place or place, error.cause)
        else:
            self.add(place, error.detail, setup=isinstance(error, SetupError))

    @contextmanager
    def at(self, place: str | None) -> Iterator[None]:
        """Notes an error of the block, and goes on after it."""
        try:
            yield
        except PromptgaugeError as error:
            self.note(place, error)

    def raise_any(self) -> None:
        if self._lines:
            raise (SetupError if all(self._lines.values()) else _Report)("\n".join(self._lines))


def nearest(name: str, names: Iterable[str]) -> str:
    """The end of a message about a wrong name; empty when nothing is like it."""
    match = closest(name, names)
    return f"; did you mean {match!r}?" if match else ""


def choices(name: str, names: Iterable[str]) -> str:
    """As `nearest`, but lists the names when nothing is like it."""
    names = list(names)
    return nearest(name, names) or (f"; there are: {', '.join(each[:40] for each in names[:20])}" if names else "")


def place_of(node: object, key: str | int | None, otherwise: str) -> str:
    """`file:line` of a key or entry of `node`, or of `node` itself."""
    if isinstance(node, PlacedDict | PlacedList):
        return f"{node.file}:{node.lines.get(key, node.line)}"
    return otherwise


def described(value: object) -> str:
    names = (name for kind, name in KIND_NAMES.items() if isinstance(value, kind))
    return next(names, "nothing" if value is None else "an object")


def shaped(shape: type[S], **fields: Any) -> S:
    try:
        return shape(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).replace("_", " ")
        raise Fault(f"{name}: {first['msg'][0].lower()}{first['msg'][1:]}") from None
