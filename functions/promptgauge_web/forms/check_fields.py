"""Checks as the text of a form, and back. `rows.js` shows that text as a picker."""

from contextlib import suppress
from functools import cache
from typing import Any

from pydantic_core import from_json, to_json

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.sandbox.yaml import load_yaml
from promptgauge_web.forms.form import rows_of, rows_text


@cache
def offered_checks(javascript: bool) -> dict[str, list[dict[str, Any]]]:
    """What a server can run, by the heading that it goes under."""
    from promptgauge.checks.catalogue import CHECK_TYPES, AssertSet, is_deterministic, kind_of  # slow to import

    offered: dict[str, list[dict[str, Any]]] = {"Without a judge": [], "With a judge": []}
    for kind in map(kind_of, sorted(CHECK_TYPES)):
        if not kind.local and (javascript or kind.type != "javascript"):
            offered["Without a judge" if is_deterministic(CheckSpec(type=kind.type)) else "With a judge"].append(
                {
                    "type": kind.type,
                    "hint": kind.hint + " Left empty, the value is the expected output." * kind.needs_value,
                    "example": "" if kind.example is None else f"Such as {_text(kind.example)}",
                    "threshold": "" if kind.default_threshold is None else f"{kind.default_threshold:g}",
                    "is_set": issubclass(kind, AssertSet),
                }
            )
    return offered


def checks_text(checks: list[CheckSpec]) -> str:
    return rows_text([_row(check.model_dump(exclude_defaults=True)) for check in checks])


def checks_in(text: str) -> list[dict[str, Any]]:
    return [_check(row, number) for number, row in enumerate(rows_of("checks", text), 1)]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def _row(check: dict[str, Any]) -> dict[str, Any]:
    """Every value travels as text, since a script would round a long number."""
    if "value" in check:
        check |= {"value": _text(check["value"]), "isData": not isinstance(check["value"], str)}
    return check | ({"checks": list(map(_row, check["checks"]))} if check.get("checks") else {})


def _check(row: dict[str, Any], number: int) -> dict[str, Any]:
    from promptgauge.checks.catalogue import kind_of

    if not (name := str(row.get("type") or "").removeprefix("not-")):
        raise InvalidInput(f"checks: choose a type for check {number}, or remove it.")
    is_data = row.pop("isData", isinstance(kind_of(name).example, list | dict | int | float))
    if is_data and isinstance(row.get("value"), str):
        try:
            row["value"] = _data(row["value"])
        except InvalidInput as invalid:
            raise InvalidInput(f"checks: the value of check {number} ({name}): {invalid.detail}") from None
    if isinstance(row.get("checks"), list):
        row["checks"] = [_check(inner, number) for inner in rows_of("checks", _text(row["checks"]))]
    return row


def _data(text: str) -> Any:
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    return from_json(to_json(load_yaml(text))) if text.lstrip().startswith(("[", "{")) else text
