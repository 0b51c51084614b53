"""What is shown of a run, on its own page and on the Evals page."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from promptgauge.analysis.marks import pass_shares
from promptgauge.analysis.standing import previous_of
from promptgauge.http import services
from promptgauge.http.request import current_backend, current_caller
from promptgauge.jobs.quota import Quota
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import Run
from promptgauge.reports.could_stop import could_have_stopped
from promptgauge.reports.html.board import board_of
from promptgauge.reports.html.overview import overview_of
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.jobs import JobRecord
from promptgauge_web.forms.form import query
from promptgauge_web.rendering.replies import run_address
from promptgauge_web.views.result_lists import FILTERING, asked_selection
from promptgauge_web.views.stopping import report_of

_RUNS_A_STEP = 5


def shown_run(view: StoredRun) -> dict[str, Any]:
    run, selection = view.run, asked_selection(view)
    board, each = board_of(view, selection), view.frozen.manifest.results_a_case
    indexes = {cell.result.position // each for row in board.rows for cell in row.cells if cell}
    # By the position of the first repeat, since a cell stands for them all. None is where people differ.
    marks: dict[int, list[tuple[int, bool | None]]] = {}
    for position, share in pass_shares(services.marks(run.suite_id, run.id).all(indexes)).items():
        repeat = position % view.spec.repeat
        marks.setdefault(position - repeat, []).append((repeat, bool(share) if share in (0, 1) else None))
    return {
        "run": run,
        "address": run_address(run),
        **pace_of(view.record),
        "from_file": view.record.local,
        "may_run": services.plan().may_run and current_caller().may("editor"),
        "overview": overview_of(report_of(view)) if run.ended else None,
        "could_stop": could_have_stopped(run, None, GateRules(), "Stop early"),
        "board": board,
        "chosen": {name: query(name) for name in FILTERING} | {"show": selection.show},
        "marks": marks,
    }


def pace_of(record: JobRecord) -> dict[str, Any]:
    """Why a run or sweep that is going may seem to stand still."""
    quota = Quota(current_backend(), record.job.account_id, record.plan)
    waiting = record.plan.waits and not record.ended and quota.remaining() == 0
    return {"cancelling": record.cancelling, "used_allowance": quota.limit if waiting else None}


def runs_from(suite_id: str, cursor: str | None, branch: str = "") -> Iterator[Run]:
    """Back in time, and read only as far as needed."""
    while cursor:
        if branch:
            runs = services.branches().page(suite_id, branch, cursor, _RUNS_A_STEP)
        else:
            runs = services.runs().page(suite_id, cursor, limit=_RUNS_A_STEP)
        yield from runs.items
        cursor = runs.next_cursor


def previous_run(run: Run, earlier: Iterable[Run] | None = None) -> Run | None:
    """Runs with no score are passed over, since nothing of theirs could be paired."""
    if earlier is None:
        earlier = islice(runs_from(run.suite_id, run.id), 1, None)
    return previous_of(run, filter(_has_scores, earlier)) if _has_scores(run) else None


def _has_scores(run: Run) -> bool:
    return bool(run.summary and any(variant.graded or variant.judge_score for variant in run.summary.variants))
