"""Gathers what the Evals page and a run's page show. Several forms come back to each."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from promptgauge.analysis.standing import previous_of
from promptgauge.http import services
from promptgauge.http.request import current_account, current_backend
from promptgauge.jobs.quota import Quota
from promptgauge.model.inputs.suite import DEFAULT_RUBRIC, DEFAULT_TEMPLATE, Suite
from promptgauge.model.results.run import Run
from promptgauge.reports.html.board import board_of
from promptgauge.reports.html.overview import overview_of
from promptgauge.reports.report import Report
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.jobs import JobRecord, active_jobs
from promptgauge_web.forms.form import Form, query
from promptgauge_web.rendering.replies import HOME, HttpReply, page, run_address, suite_address
from promptgauge_web.views.result_lists import FILTERING, asked_selection
from promptgauge_web.views.workbench import workbench

_RUNS_A_PAGE = 15
_RUNS_A_STEP = 5


def evals_page(suite_id: str | None, sent: Form | None = None, **context: Any) -> HttpReply:
    """With no id, it opens the newest suite."""
    listed = services.suites().page(query("suites") or None)
    suite = services.suites().get(suite_id) if suite_id else next(iter(listed.items), None)
    return page(
        "evals/evals.html",
        sent=sent,
        listed=listed,
        new_suite={"promptTemplate": DEFAULT_TEMPLATE, "judgeRubric": DEFAULT_RUBRIC},
        suite=suite,
        here=suite_address(suite.id) if suite else HOME,
        cursors={name: query(name) for name in ("suites", "cases", "runs")},
        **(_open_suite(suite) if suite else {}),
        **context,
    )


def run_page(suite_id: str, run_id: str, sent: Form | None = None) -> HttpReply:
    view = services.runs().view(suite_id, run_id)
    return page(
        "runs/run.html",
        sent=sent,
        suite=services.suites().get(suite_id),
        previous=previous_run(view.run, islice(runs_from(suite_id, run_id), 1, None)),
        has_judge=services.marks(suite_id, run_id).has_judge(),
        **_shown_run(view),
    )


def runs_from(suite_id: str, cursor: str | None) -> Iterator[Run]:
    """Back in time, and read only as far as needed."""
    while cursor:
        runs = services.runs().page(suite_id, cursor, limit=_RUNS_A_STEP)
        yield from runs.items
        cursor = runs.next_cursor


def previous_run(run: Run, earlier: Iterable[Run]) -> Run | None:
    """Runs with no score are passed over, since nothing of theirs could be paired."""
    return previous_of(run, filter(_has_scores, earlier)) if _has_scores(run) else None


def _has_scores(run: Run) -> bool:
    return bool(run.summary and any(variant.graded or variant.judge_score for variant in run.summary.variants))


def _open_suite(suite: Suite) -> dict[str, Any]:
    history = services.runs().page(suite.id, query("runs") or None, limit=_RUNS_A_PAGE)
    newest = services.runs().page(suite.id, limit=_RUNS_A_PAGE).items if query("runs") else history.items
    context: dict[str, Any] = {"history": history, "run": None}
    if newest:
        latest = services.runs().view(suite.id, _latest_id(suite, newest))
        context |= _shown_run(latest)
        # It may have ended between the two reads, and the page then stops asking for news.
        history.items[:] = [latest.run if run.id == latest.run.id else run for run in history.items]
        context["previous"] = [
            previous_run(run, chain(history.items[number:], runs_from(suite.id, history.next_cursor)))
            for number, run in enumerate(history.items, 1)
        ]
    return context if suite.source else context | workbench(suite)


def _latest_id(suite: Suite, newest: list[Run]) -> str:
    """The run that is going, or else the last to end. After a resume, that need not be the newest."""
    jobs = active_jobs(current_backend().table, current_account().id)
    going = [job.id for job in jobs if job.kind == "run" and job.suite_id == suite.id]
    return max(going) if going else max(newest, key=lambda run: (not run.ended, run.finished_at or run.created_at)).id


def pace_of(record: JobRecord) -> dict[str, Any]:
    """Why a run or sweep that is going may seem to stand still."""
    quota = Quota(current_backend(), record.job.account_id, record.plan)
    waiting = record.plan.waits and not record.ended and quota.remaining() == 0
    return {"cancelling": record.cancelling, "used_allowance": quota.limit if waiting else None}


def _shown_run(view: StoredRun) -> dict[str, Any]:
    run, selection = view.run, asked_selection(view)
    # By the position of the first repeat, since a cell stands for them all.
    marks: dict[int, list[tuple[int, bool]]] = {}
    for position, passed in services.marks(run.suite_id, run.id).by_position().items():
        repeat = position % view.spec.repeat
        marks.setdefault(position - repeat, []).append((repeat, passed))
    return {
        "run": run,
        "address": run_address(run),
        **pace_of(view.record),
        "from_file": view.record.local,
        "may_run": current_backend().plan_of(current_account()).may_run,
        "overview": overview_of(Report(view)) if run.ended else None,
        "board": board_of(view, selection),
        "chosen": {name: query(name) for name in FILTERING} | {"show": selection.show},
        "marks": marks,
    }
