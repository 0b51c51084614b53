"""The Compare page: the paired verdict, and the cases that moved."""

from typing import Any

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.analysis.metrics import metric_named
from promptgauge.http import services
from promptgauge.model.results.run import Run
from promptgauge.reports.changes import METRIC_NAMES, metric_title
from promptgauge.reports.edits import edits_between
from promptgauge.reports.highlights import comparison_notes
from promptgauge.runs.view import StoredRun
from promptgauge_web.forms.form import Form, query, whole_number
from promptgauge_web.rendering.replies import HttpReply, page
from promptgauge_web.views.result_lists import asked_comparison, asked_runs
from promptgauge_web.views.run import previous_run

router = Router()

_RUNS_OFFERED = 50
_METRICS_OFFERED = 100
_CHANGES_A_PAGE = 20
_EDITS_SHOWN = 40


@router.get("/app/compare")
def show_comparison() -> HttpReply:
    offered = {run.id: run for run in services.runs().newest(_RUNS_OFFERED)}
    form = Form("compare", {name: query(name) for name in ("baseline", "candidate", "metric", "lower")})
    found: dict[str, Any] = {}
    if form.text("baseline") and form.text("candidate"):
        baseline, candidate = asked_runs()
        offered |= {view.run.id: view.run for view in (baseline, candidate)}
        with form.attempt():
            found = _compared(baseline, candidate)
    elif offered:
        latest = next(iter(offered.values()))
        previous = previous_run(latest) or latest
        offered[previous.id] = previous
        form.typed |= {"baseline": previous.id, "candidate": latest.id}
    runs = list(offered.values())
    named = _named_metrics(runs, form.text("candidate"))
    return page("runs/compare.html", sent=form, offered=runs, metrics=METRIC_NAMES, named=named, **found)


def _named_metrics(runs: list[Run], candidate: str) -> dict[str, str]:
    """Of every run on offer, since any can be chosen before the form is sent. The candidate's come first."""
    summaries = (run.summary for run in sorted(runs, key=lambda run: run.id != candidate) if run.summary)
    names = dict.fromkeys(name for summary in summaries for variant in summary.variants for name in variant.metrics)
    return {metric: metric_title(metric) for metric in map(metric_named, list(names)[:_METRICS_OFFERED])}


def _compared(baseline: StoredRun, candidate: StoredRun) -> dict[str, Any]:
    from promptgauge.reports.html.changes import changes_of  # its differ is slow to import
    from promptgauge.reports.html.prompt_changes import prompt_changes

    comparison = asked_comparison(baseline, candidate)
    moves = [case_id for one in comparison.comparisons for case_id in (*one.regressed, *one.improved)]
    pages = max(1, -(-len(moves) // _CHANGES_A_PAGE))
    number = min(whole_number(query("page")) or 1, pages)
    start = (number - 1) * _CHANGES_A_PAGE
    edits = edits_between(baseline, candidate)
    return {
        "edits": edits.others[:_EDITS_SHOWN],
        "prompt_changes": prompt_changes(edits),
        "comparison": comparison,
        "notes": comparison_notes(comparison),
        "baseline": baseline.run,
        "candidate": candidate.run,
        "changes": changes_of(baseline, candidate, comparison, start, start + _CHANGES_A_PAGE),
        "moved": len(set(moves)),
        "moves": len(moves),
        "number": number,
        "pages": pages,
    }
