"""Gathers what the Evals page and a run's page show. Several forms come back to each."""

from typing import Any

from promptgauge.hosting import services
from promptgauge.hosting.http import current_account, current_site
from promptgauge.model.run import Run
from promptgauge.model.suite import DEFAULT_RUBRIC, DEFAULT_TEMPLATE, Suite
from promptgauge.reports.board import FILTERS, Selection, board_of
from promptgauge.reports.overview import overview_of
from promptgauge.reports.report import Report
from promptgauge.runs.view import StoredRun
from promptgauge.storage.jobs import active_jobs
from promptgauge_web.forms import Form, queries, query, whole_number
from promptgauge_web.rendering import HOME, Reply, page, run_address, suite_address
from promptgauge_web.search import cases_mentioning
from promptgauge_web.workbench import workbench

_RUNS_A_PAGE = 15


def evals_page(suite_id: str | None, sent: Form | None = None, **context: Any) -> Reply:
    """With no id, it opens the newest suite."""
    listed = services.suites().page(query("suites") or None)
    suite = services.suites().get(suite_id) if suite_id else next(iter(listed.items), None)
    return page(
        "evals.html",
        sent=sent,
        listed=listed,
        new_suite={"promptTemplate": DEFAULT_TEMPLATE, "judgeRubric": DEFAULT_RUBRIC},
        suite=suite,
        here=suite_address(suite.id) if suite else HOME,
        cursors={name: query(name) for name in ("suites", "cases", "runs")},
        **(_open_suite(suite) if suite else {}),
        **context,
    )


def run_page(suite_id: str, run_id: str, sent: Form | None = None) -> Reply:
    view = services.runs().view(suite_id, run_id)
    earlier = services.runs().page(suite_id, run_id, limit=2).items[1:]
    return page(
        "run.html",
        sent=sent,
        suite=services.suites().get(suite_id),
        previous=earlier[0] if earlier else None,
        may_run=current_site().plan_of(current_account()).may_run,
        **_shown_run(view),
    )


def _open_suite(suite: Suite) -> dict[str, Any]:
    history = services.runs().page(suite.id, query("runs") or None, limit=_RUNS_A_PAGE)
    newest = services.runs().page(suite.id, limit=_RUNS_A_PAGE).items if query("runs") else history.items
    context: dict[str, Any] = {"history": history, "run": None}
    if newest:
        latest = services.runs().view(suite.id, _latest_id(suite, newest))
        context |= _shown_run(latest)
        # It may have ended between the two reads, and the page then stops asking for news.
        history.items[:] = [latest.run if run.id == latest.run.id else run for run in history.items]
    return context if suite.source else context | workbench(suite)


def _latest_id(suite: Suite, newest: list[Run]) -> str:
    """The run that is going, or else the last to end. After a resume, that need not be the newest."""
    jobs = active_jobs(current_site().table, current_account().id)
    going = [job.id for job in jobs if job.kind == "run" and job.suite_id == suite.id]
    return max(going) if going else max(newest, key=lambda run: (not run.ended, run.finished_at or run.created_at)).id


def _shown_run(view: StoredRun) -> dict[str, Any]:
    run, asked = view.run, queries()
    chosen = {name: asked.get(name, "") for name in ("show", "q", "key", "value")}
    selection = Selection(
        show=chosen["show"] if chosen["show"] in FILTERS else "all",
        case_ids=cases_mentioning(view, chosen["q"].strip()) if chosen["q"].strip() else None,
        label=(chosen["key"], chosen["value"]) if chosen["key"] else None,
        page=whole_number(query("page")) or 1,
    )
    return {
        "run": run,
        "address": run_address(run),
        "cancelling": view.record.cancelling,
        "from_file": view.record.local,
        "overview": overview_of(Report(view)) if run.ended else None,
        "board": board_of(view, selection),
        "chosen": chosen | {"show": selection.show},
        "marks": services.marks(run.suite_id, run.id).by_position(),
    }
