"""A case in the form that promptfoo gives to scripts as `test`."""

from typing import Any

from promptgauge.model.inputs.case import Case, CheckSpec


def as_test(case: Case) -> dict[str, Any]:
    options = {"transform": case.transform, "prefix": case.prefix, "suffix": case.suffix}
    return {
        "description": case.name,
        "vars": case.variables,
        "metadata": case.metadata,
        "assert": [_as_assertion(check) for check in case.checks],
        "options": {name: value for name, value in options.items() if value} | (case.settings or {}),
        **({} if case.threshold is None else {"threshold": case.threshold}),
    }


def _as_assertion(check: CheckSpec) -> dict[str, Any]:
    fields = check.model_dump(include={"type", "value", "threshold", "weight", "metric"}, exclude_defaults=True)
    return fields | ({"assert": [_as_assertion(member) for member in check.checks]} if check.checks else {})
