"""Results beside their cases, and what a case's repeats come to."""

from collections.abc import Iterator

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import PASS_VALUES

# Where one result stands for a case's repeats, it is the one that is lowest here.
SEVERITY = {"failed": 0, "error": 1, "pending": 2, "passed": 3, "ungraded": 4}


def with_cases(view: RunView) -> Iterator[tuple[Case, Result]]:
    cases, case = view.cases(), None
    for result in view.results():
        if case is None or case.id != result.case_id:
            case = next((one for one in cases if one.id == result.case_id), None)
        yield case or Case(id=result.case_id, name=result.case_name), result


def passed_and_graded(repeats: list[Score]) -> tuple[int, int]:
    graded = [row.status for row in repeats if row.status in PASS_VALUES]
    return graded.count("passed"), len(graded)
