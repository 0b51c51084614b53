"""One page of a suite's cases, or of those that mention a text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from promptgauge.http import services
from promptgauge.model.inputs.case import Case
from promptgauge.reports.html.markup import shown
from promptgauge.storage.repositories.documents import PAGE_BYTES, PAGE_ITEMS
from promptgauge_web.forms.form import query


@dataclass
class CaseList:
    """A page is named by the id of its first case."""

    cases: list[Case]
    previous: str | None
    next: str | None


def list_place() -> dict[str, str]:
    """The reader's page and search, which the list's links carry so that a change leads back to them."""
    return {name: query(name).strip()[:200] for name in ("cases", "find")}


def case_list(suite_id: str) -> CaseList:
    start, text = list_place().values()
    cases, following = take(_matching(suite_id, start, text))
    if start and not cases:  # the last page has been deleted
        start = page_before(suite_id, start, text) or ""
        cases, following = take(_matching(suite_id, start, text))
    previous = page_before(suite_id, start, text) if start else None
    return CaseList(cases, previous, following.id if following else None)


def page_before(suite_id: str, case_id: str = "", text: str = "") -> str | None:
    """With no id, the page that ends with the last case."""
    cases, _ = take(case for case in _matching(suite_id, case_id, text, backwards=True) if case.id != case_id)
    return cases[-1].id if cases else None


def take(cases: Iterable[Case], most: int = PAGE_ITEMS, most_bytes: int = PAGE_BYTES) -> tuple[list[Case], Case | None]:
    """As many as fit, and the first that did not."""
    taken: list[Case] = []
    for case in cases:
        most_bytes -= len(case.model_dump_json())
        if taken and (len(taken) == most or most_bytes < 0):
            return taken, case
        taken.append(case)
    return taken, None


def _matching(suite_id: str, start: str, text: str, *, backwards: bool = False) -> Iterator[Case]:
    cases = services.suites().cases_from(suite_id, start, backwards=backwards)
    return (case for case in cases if not text or _mentions(case, text.casefold()))


def _mentions(case: Case, wanted: str) -> bool:
    terms = case.must_include + case.must_not_include
    values = (case.name, case.expected or "", *case.variables.values(), *case.metadata.values(), *terms)
    return any(wanted in shown(value).casefold() for value in values)
