"""The Compare page: the paired verdict, and the cases that moved."""

from typing import Any

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.analysis.metrics import PREFERENCE, metric_named
from promptgauge.http import services
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.preference import DEFAULT_PAIRWISE_RUBRIC
from promptgauge.model.results.run import Run
from promptgauge.reports.changes import METRIC_NAMES, metric_title
from promptgauge.reports.edits import edits_between
from promptgauge.reports.highlights import comparison_notes
from promptgauge.runs.requests import JudgingRequest
from promptgauge.runs.view import StoredRun
from promptgauge.suites.requests import parse
from promptgauge_web.forms.form import Form, query, sent_form, whole_number
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect
from promptgauge_web.views.result_lists import asked_comparison, asked_runs
from promptgauge_web.views.run import previous_run

router = Router()

_RUNS_OFFERED = 50
_METRICS_OFFERED = 100
_CHANGES_A_PAGE = 20
_EDITS_SHOWN = 40


@router.get("/app/compare")
def show_comparison(refused: Form | None = None) -> HttpReply:
    offered = {run.id: run for run in services.runs().newest(_RUNS_OFFERED)}
    form = Form("compare", {name: query(name) for name in ("baseline", "candidate", "metric", "lower")})
    found: dict[str, Any] = {}
    if form.text("baseline") and form.text("candidate"):
        baseline, candidate = asked_runs()
        offered |= {view.run.id: view.run for view in (baseline, candidate)}
        with form.attempt():
            if form.text("metric") == PREFERENCE:
                found = _judged(baseline, candidate)
            else:
                found = _compared(baseline, candidate, asked_comparison(baseline, candidate))
    elif offered:
        latest = next(iter(offered.values()))
        previous = previous_run(latest) or latest
        offered[previous.id] = previous
        form.typed |= {"baseline": previous.id, "candidate": latest.id}
    runs = list(offered.values())
    named = _named_metrics(runs, form.text("candidate"))
    return page(
        "runs/compare.html",
        sent=refused or form,
        asked=form.typed,
        offered=runs,
        metrics=METRIC_NAMES,
        named=named,
        **found,
    )


@router.post("/app/compare/judge")
def start_judging() -> HttpReply:
    form, (baseline, candidate) = sent_form("judge"), asked_runs()
    with form.attempt():
        fields = {name: text for name in ("judgeModel", "rubric", "maxCostUsd") if (text := form.text(name).strip())}
        request = parse(JudgingRequest, {"baseline": baseline.run.id, **fields})
        services.judging_starter(candidate.run.suite_id).start(candidate.run.id, request)
        return _back(baseline, candidate)
    return show_comparison(form)


@router.post("/app/compare/judge/<judging_id>/cancel")
def cancel_judging(judging_id: str) -> HttpReply:
    baseline, candidate = asked_runs()
    services.judging_starter(candidate.run.suite_id).cancel(candidate.run.id, judging_id)
    return _back(baseline, candidate)


def _back(baseline: StoredRun, candidate: StoredRun) -> HttpReply:
    return redirect(link("/app/compare", baseline=baseline.run.id, candidate=candidate.run.id, metric=PREFERENCE))


def _judged(baseline: StoredRun, candidate: StoredRun) -> dict[str, Any]:
    run, against = candidate.run, None if baseline.run.id == candidate.run.id else baseline.run.id
    judgings = services.judgings(run.suite_id)
    judgings.sides(against, run.id)  # so that runs which cannot be judged are not offered the form
    judging = judgings.newest(against, run.id)
    opening = {
        "judgeModel": judging.judge_model if judging else run.judge_model,
        "rubric": judging.rubric if judging else DEFAULT_PAIRWISE_RUBRIC,
    }
    found = {"baseline": baseline.run, "candidate": run, "judging": judging, "opening": opening}
    # `eval --metric preference` keeps its verdict with the run.
    kept = run.summary.comparison if run.summary and against is None else None
    comparison = judging.comparison if judging else kept if kept and kept.metric == PREFERENCE else None
    return found | _compared(baseline, candidate, comparison) if comparison else found


def _named_metrics(runs: list[Run], candidate: str) -> dict[str, str]:
    """Of every run on offer, since any can be chosen before the form is sent. The candidate's come first."""
    summaries = (run.summary for run in sorted(runs, key=lambda run: run.id != candidate) if run.summary)
    names = dict.fromkeys(name for summary in summaries for variant in summary.variants for name in variant.metrics)
    return {metric: metric_title(metric) for metric in map(metric_named, list(names)[:_METRICS_OFFERED])}


def _compared(baseline: StoredRun, candidate: StoredRun, comparison: Comparison) -> dict[str, Any]:
    from promptgauge.reports.html.changes import changes_of  # its differ is slow to import
    from promptgauge.reports.html.prompt_changes import prompt_changes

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
