"""A run's results with cases down and variants across."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from promptgauge.model.inputs.attachment import labelled
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case
from promptgauge.reports.html.markup import shown
from promptgauge.reports.repeats import SEVERITY, passed_and_graded

FILTERS = {"all": "All", "failures": "Failures", "errors": "Errors", "disagreements": "Disagreements", "flaky": "Flaky"}
CASES_A_PAGE = 25
_CELLS_A_PAGE = 150


Repeats = dict[str, list[Score]]


@dataclass(frozen=True)
class Cell:
    # Of a case's repeats, the one that went worst.
    result: Result
    # With repeats, how many passed.
    passes: str | None


@dataclass(frozen=True)
class Row:
    case: Case
    input: str
    # The filters that it comes under.
    kinds: list[str]
    # By variant. Empty where there is no result.
    cells: list[Cell | None]


@dataclass(frozen=True)
class Selection:
    show: str = "all"
    # The only cases to look at, if not all.
    case_ids: Collection[str] | None = None
    # A metadata key and one of its values.
    label: tuple[str, str] | None = None
    page: int = 1


@dataclass
class Board:
    variants: list[str]
    rows: list[Row] = field(default_factory=list)
    # Each filter's name, title and number of cases.
    filters: list[tuple[str, str, int]] = field(default_factory=list)
    matching: int = 0
    first: int = 0
    page: int = 1
    pages: int = 1


def board_of(view: RunView, selection: Selection) -> Board:
    """Filters on scores alone, and fetches only the page's results."""
    board = Board([variant.name for variant in view.spec.variants])
    size = max(1, min(CASES_A_PAGE, _CELLS_A_PAGE // len(board.variants)))
    counts: Counter[str] = Counter()
    chosen: list[Repeats] = []
    for repeats in _selected(view, selection):
        kinds = kinds_of(repeats)
        for kind in kinds:
            counts[kind] += 1
        if selection.show in kinds:
            page, place = divmod(board.matching, size)
            board.matching += 1
            if page < selection.page:  # past the last page, it is the last that remains
                chosen = [*chosen[:place], repeats]
    board.pages = max(1, -(-board.matching // size))
    board.page = min(selection.page, board.pages)
    board.first = (board.page - 1) * size + 1
    board.filters = filters_of(counts, len(board.variants), view.spec.repeat)
    for repeats in chosen:
        if found := list(view.at(sorted(_worst(rows, selection.show).position for rows in repeats.values()))):
            board.rows.append(row_of(found[0][0], [result for _, result in found], repeats, board.variants))
    return board


def column_of(view: RunView, selection: Selection, variant: str) -> Iterator[int]:
    """The positions of the results that the board shows under one variant, on all of its pages."""
    for repeats in _selected(view, selection):
        if variant in repeats and selection.show in kinds_of(repeats):
            yield _worst(repeats[variant], selection.show).position


def filters_of(counts: Counter[str], variants: int, repeat: int) -> list[tuple[str, str, int]]:
    useful = {"disagreements": variants > 1, "flaky": repeat > 1}
    return [(name, title, counts[name]) for name, title in FILTERS.items() if useful.get(name, True)]


def kinds_of(repeats: Repeats) -> list[str]:
    failures = errors = flaky = False
    rates = set()
    for rows in repeats.values():
        passed = failed = 0
        for row in rows:
            if row.status == "passed":
                passed += 1
            elif row.status == "failed":
                failed += 1
            if row.status == "error" or row.judge_failed:
                errors = True
        if passed or failed:
            rates.add(passed / (passed + failed))
            failures, flaky = failures or failed > 0, flaky or passed * failed > 0
    return [name for name, holds in zip(FILTERS, (True, failures, errors, len(rates) > 1, flaky), strict=True) if holds]


def row_of(case: Case, results: list[Result], repeats: Repeats, variants: list[str]) -> Row:
    cells = {
        result.variant: Cell(result, _passes(repeats[result.variant]))
        for result in sorted(results, key=lambda result: (-SEVERITY[result.status], -result.position))
    }
    return Row(case, input_of(case), kinds_of(repeats), [cells.get(name) for name in variants])


def input_of(case: Case) -> str:
    if case.turns:
        return labelled("\n".join(turn.user for turn in case.turns))
    if case.simulated_user:
        return case.simulated_user.instructions
    if "input" in case.variables:
        return labelled(shown(case.variables["input"]))
    return labelled("\n".join(f"{name}: {shown(value)}" for name, value in case.variables.items()))


def _selected(view: RunView, selection: Selection) -> Iterator[Repeats]:
    scores = view.scores()
    if selection.label:
        key, value = selection.label
        scores = (row for row in scores if value in row.labels.get(key, ()))
    if (case_ids := selection.case_ids) is not None:
        scores = (row for row in scores if row.case_id in case_ids)
    return (repeats for _, repeats in by_case(scores))


def _worst(rows: list[Score], show: str) -> Score:
    erring = [row for row in rows if row.status == "error" or row.judge_failed] if show == "errors" else []
    return min(erring or rows, key=lambda row: SEVERITY[row.status])


def _passes(rows: list[Score]) -> str | None:
    passed, graded = passed_and_graded(rows)
    return f"{passed} of {graded} passed" if len(rows) > 1 and graded else None
