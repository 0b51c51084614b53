"""A case as the text of a form, and back."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.reports.html.markup import shown
from promptgauge.suites.requests import require_storable
from promptgauge.suites.suites import aliases_of
from promptgauge_web.forms.check_fields import checks_in, checks_text
from promptgauge_web.forms.form import with_plain_newlines

_COMMA = re.compile(r"(?<!\\),|\n")


def comma_separated(text: str) -> list[str]:
    """`\\,` is a comma within an entry."""
    return [entry for part in _COMMA.split(text) if (entry := part.strip().replace("\\,", ","))]


def read_terms(field: str, text: str) -> list[str]:
    """The terms that saving this text would give."""
    with suppress(InvalidInput):
        return _terms(field, text)
    return []


def texts_of(case: Case) -> dict[str, str]:
    aliases = aliases_of(case)
    variables = {name: value for name, value in case.variables.items() if name not in aliases}
    texts = {
        "name": case.name,
        "input": variables.pop("input") if isinstance(variables.get("input"), str) else "",
        "expected": case.expected or "",
        "mustInclude": _joined(case.must_include),
        "mustNotInclude": _joined(case.must_not_include),
        "minChars": "" if case.min_chars is None else str(case.min_chars),
        "maxChars": "" if case.max_chars is None else str(case.max_chars),
        "variables": _lines(variables),
        "metadata": _lines(case.metadata),
        "checks": checks_text(case.checks),
    }
    return {name: with_plain_newlines(text) for name, text in texts.items()}


def fields_of(typed: Mapping[str, str], before: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Only what differs from `before`, so that saving a form never rewrites a value that it could only approximate."""
    readers: dict[str, Callable[[str], Any]] = {
        "name": str,
        "input": lambda text: text or None,
        "expected": lambda text: text if text.strip() else None,
        "mustInclude": lambda text: _terms("mustInclude", text),
        "mustNotInclude": lambda text: _terms("mustNotInclude", text),
        "minChars": lambda text: text.strip() or None,
        "maxChars": lambda text: text.strip() or None,
        "variables": lambda text: _mapping("variables", text),
        "metadata": lambda text: _mapping("metadata", text),
        "checks": checks_in,
    }
    if before is None:
        return {name: read(typed.get(name, "")) for name, read in readers.items()}
    return {name: read(typed[name]) for name, read in readers.items() if typed.get(name, before[name]) != before[name]}


def changes_to(case: Case, typed: Mapping[str, str]) -> dict[str, Any]:
    changes = fields_of(typed, texts_of(case))
    if "variables" in changes:  # the form shows each text once, so its aliases are not among them
        changes["variables"] = {name: case.variables[name] for name in aliases_of(case)} | changes["variables"]
    return changes


def _terms(field: str, text: str) -> list[str]:
    if not text.replace(",", "").strip():
        return []
    from promptgauge.checks.check import terms  # the checks are slow to import

    try:
        return terms(text, whole_numbers=field == "mustInclude")
    except InvalidInput as invalid:
        raise InvalidInput(f"{field}: {invalid.detail}") from None


def _joined(terms: list[str]) -> str:
    quoted = ('"' + term.replace('"', '""') + '"' if "," in term or '"' in term else term for term in terms)
    return " ".join(", ".join(quoted).splitlines())


def _lines(mapping: dict[str, Any]) -> str:
    """One `name: value` a line where that reads back the same, or else JSON."""
    lines = "\n".join(f"{name}: {value}" for name, value in mapping.items())
    try:
        return lines if _mapping("", with_plain_newlines(lines)) == mapping else shown(mapping)
    except InvalidInput:
        return shown(mapping)


def _mapping(field: str, text: str) -> dict[str, Any]:
    if text.lstrip().startswith("{"):
        try:
            parsed: dict[str, Any] = from_json(text, allow_inf_nan=False)
        except ValueError as fault:
            raise InvalidInput(f"{field}: this is not valid JSON ({fault}).") from None
        require_storable(parsed)
        return parsed
    mapping = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (name and colon):
            raise InvalidInput(f"{field}: write line {number} as “name: value”, or all of it as one JSON object.")
        if name in mapping:
            raise InvalidInput(f"{field}: line {number} sets {name[:80]} a second time.")
        mapping[name] = value
    return mapping
