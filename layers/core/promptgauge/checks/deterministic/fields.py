"""Compares JSON with what was expected, field by field."""

from collections.abc import Iterator
from typing import Any, ClassVar

from promptgauge.checks.check import Check, CheckVerdict
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.json_values import NOT_JSON, find_json, parse_json, same_json
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.score import MAX_LABEL_CHARS
from promptgauge.model.wording import clipped, count
from promptgauge.templates.render import as_json

MAX_FIELDS = 200
_QUOTED_FIELDS = 10
_Path = tuple[str, ...]


class JsonFields(Check):
    type = "json-fields"
    hint = "The share of these fields that the output has right reaches the threshold."
    example: ClassVar[Any] = {"total": 12.5}
    default_threshold = 1.0

    def prepare(self, value: Any) -> None:
        expected = parse_json(value) if isinstance(value, str) else value
        if not isinstance(expected, dict) or not expected:
            raise InvalidInput("its value, or else the expected text, must be a mapping with at least one field.")
        self.fields: dict[str, tuple[_Path, Any]] = {}
        for path, wanted in _leaves(expected, ()):
            name = ".".join(path)
            if name in self.fields:
                raise InvalidInput(f"two of its fields have the path {name}.")
            if len(self.fields) == MAX_FIELDS:
                raise InvalidInput(f"it has more than {MAX_FIELDS} fields.")
            self.fields[name] = path, wanted

    async def decide(self, subject: CheckInput) -> CheckVerdict:
        found = _object_in(subject.text)
        wrong = {}
        for name, (path, wanted) in self.fields.items():
            if not same_json(given := _at(found, path), wanted):
                wrong[name] = "is missing" if given is NOT_JSON else f"is {_shown(given)}, not {_shown(wanted)}"
        right = len(self.fields) - len(wrong)
        faults = "; ".join(f"{name} {fault}" for name, fault in list(wrong.items())[:_QUOTED_FIELDS])
        reason = f"{right} of {count(len(self.fields), 'field')} right{': ' if wrong else ''}{faults}."
        verdict = self.scored(right / len(self.fields), "The output has no JSON object." if found is None else reason)
        return verdict._replace(metrics={name: float(name not in wrong) for name in self.fields})


def _leaves(mapping: dict[Any, Any], parent: _Path) -> Iterator[tuple[_Path, Any]]:
    """A list is one field, so that paths are the same from case to case."""
    for key, value in mapping.items():
        path = (*parent, str(key))
        if len(name := ".".join(path)) > MAX_LABEL_CHARS:
            raise InvalidInput(f"the path {clipped(name, 40)} is longer than {MAX_LABEL_CHARS} characters.")
        if isinstance(value, dict) and value:
            yield from _leaves(value, path)
        else:
            yield path, value


def _object_in(text: str) -> dict[str, Any] | None:
    """The whole text or, where a model has wrapped it in a fence or prose, the first object in it."""
    whole = parse_json(text)
    values = (value for value, _ in find_json(text)) if whole is NOT_JSON else [whole]
    return next((value for value in values if isinstance(value, dict)), None)


def _at(value: Any, path: _Path) -> Any:
    for key in path:
        value = value.get(key, NOT_JSON) if isinstance(value, dict) else NOT_JSON
    return value


def _shown(value: Any) -> str:
    return clipped(as_json(value), 60)


CHECKS = (JsonFields,)
