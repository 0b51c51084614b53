"""Gathers what the Evals page shows. Several forms come back to it."""

from functools import partial
from itertools import chain
from typing import Any

from promptgauge.http import services
from promptgauge.http.request import current_account, current_backend
from promptgauge.model.inputs.suite import DEFAULT_RUBRIC, DEFAULT_TEMPLATE, Suite
from promptgauge.model.results.run import Run
from promptgauge.storage.repositories.jobs import active_jobs
from promptgauge_web.forms.form import Form, query
from promptgauge_web.rendering.replies import HOME, HttpReply, page, suite_address
from promptgauge_web.views.run import previous_run, runs_from, shown_run
from promptgauge_web.views.workbench import workbench

_RUNS_A_PAGE = 15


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
        cursors={name: query(name) for name in ("suites", "cases", "runs", "branch")},
        **(_open_suite(suite) if suite else {}),
        **context,
    )


def _open_suite(suite: Suite) -> dict[str, Any]:
    branch, cursor = query("branch"), query("runs") or None
    pages = partial(services.branches().page, suite.id, branch) if branch else partial(services.runs().page, suite.id)
    history = pages(cursor, _RUNS_A_PAGE)
    newest = services.runs().page(suite.id, limit=_RUNS_A_PAGE).items if cursor or branch else history.items
    context: dict[str, Any] = {"history": history, "run": None}
    seen = {run.git.branch for run in newest if run.git} | {each.branch for each in services.branches().reservations()}
    context["branches"] = sorted(filter(None, {*seen, branch})) if suite.source else []
    if newest:
        latest = services.runs().view(suite.id, _latest_id(suite, newest))
        context |= shown_run(latest)
        # It may have ended between the two reads, and the page then stops asking for news.
        history.items[:] = [latest.run if run.id == latest.run.id else run for run in history.items]
        context["previous"] = [
            previous_run(run, chain(history.items[number:], runs_from(suite.id, history.next_cursor, branch)))
            for number, run in enumerate(history.items, 1)
        ]
    return context if suite.source else context | workbench(suite)


def _latest_id(suite: Suite, newest: list[Run]) -> str:
    """The run that is going, or else the last to end. After a resume, that need not be the newest."""
    jobs = active_jobs(current_backend().table, current_account().id)
    going = [job.id for job in jobs if job.kind == "run" and job.suite_id == suite.id]
    return max(going) if going else max(newest, key=lambda run: (not run.ended, run.finished_at or run.created_at)).id
