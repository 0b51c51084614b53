"""Finds the cases of a run that mention a text."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json, to_json

from promptgauge.reports.html.markup import shown
from promptgauge.runs.view import StoredRun

_OF_A_RESULT = ("output", "error", "judgeReason", "judgeError", "reasoning")


def cases_mentioning(view: StoredRun, text: str) -> set[str]:
    """Looks in names, variables, metadata, expected texts, outputs, errors and every reason, ignoring case."""
    wanted = text.casefold()
    found = set()
    for case in _candidates(view.case_lines(), wanted):
        variables, metadata = case.get("variables", {}), case.get("metadata", {})
        values = (
            case["name"],
            case.get("expected"),
            *variables.values(),
            *metadata,
            *metadata.values(),
        )
        if any(value is not None and wanted in shown(value).casefold() for value in values):
            found.add(case["id"])
    # A result opens with its case's id, so those of a case that is already found need no reading.
    settled = {to_json({"caseId": case_id})[:-1] for case_id in found}
    unsettled = (line for line in view.result_lines() if line[: line.find(b',"caseName"')] not in settled)
    for result in _candidates(unsettled, wanted):
        texts = (*map(result.get, _OF_A_RESULT), *_reasons(result["checks"]))
        if any(wanted in (text or "").casefold() for text in texts):
            found.add(result["caseId"])
    return found


def _reasons(checks: list[dict[str, Any]] | None) -> Iterator[str | None]:
    for check in checks or ():
        yield from (check.get("reason"), check.get("error"), *_reasons(check.get("checks")))


def _candidates(lines: Iterable[bytes], wanted: str) -> Iterator[Any]:
    """Parses only the lines that hold the text somewhere."""
    escaped = to_json(wanted).decode()[1:-1]
    return (from_json(line) for line in lines if escaped in line.decode().casefold())
