"""The Sweeps pages: starting, following, reading, cancelling and deleting sweeps."""

from typing import Any

from aws_lambda_powertools.event_handler.api_gateway import Router
from minijinja import safe

from promptgauge.http import services
from promptgauge.http.request import current_backend
from promptgauge.improve.requests import SweepRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.criteria import DEFAULT_CRITERIA, DEFAULT_THRESHOLD
from promptgauge.model.results.sweep import DEFAULT_ITERATIONS
from promptgauge.reports.html.charts import trend_chart
from promptgauge.suites.requests import parse
from promptgauge_web.forms.case_fields import comma_separated
from promptgauge_web.forms.form import Form, query, sent_form, whole_number
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect
from promptgauge_web.views.run import pace_of
from promptgauge_web.views.workbench import first_model

router = Router()

SWEEPS = "/app/sweeps"
_ITERATIONS_A_PAGE = 10
_PART_CHARS = 200_000
_STARTING_VALUES = {
    "iterations": str(DEFAULT_ITERATIONS),
    "criteria": ", ".join(DEFAULT_CRITERIA),
    "passThreshold": str(DEFAULT_THRESHOLD),
}


@router.get(SWEEPS)
def list_sweeps(sent: Form | None = None) -> HttpReply:
    from promptgauge.checks.judged.criteria import band  # the checks are slow to import

    return page(
        "sweeps/list.html",
        sent=sent,
        sweeps=services.sweeps().page(query("cursor") or None),
        paged=bool(query("cursor")),
        values={"model": first_model(), **_STARTING_VALUES},
        status=services.account_status(),
        settings=current_backend().settings,
        band=band,
    )


@router.post(SWEEPS)
def start_sweep() -> HttpReply:
    form = sent_form("sweep")
    with form.attempt():
        request = parse(SweepRequest, _fields(form))
        return redirect(f"{SWEEPS}/{services.sweep_starter().start(request, form.key(request)).sweep.id}")
    return list_sweeps(form)


@router.get(f"{SWEEPS}/<sweep_id>")
def show_sweep(sweep_id: str) -> HttpReply:
    from promptgauge.checks.judged.criteria import band
    from promptgauge.reports.sweep import judge_sentence, sweep_verdict

    view, cursor = services.sweeps().view(sweep_id), query("cursor") or None
    return page(
        "sweeps/sweep.html",
        sweep=view.sweep,
        spec=view.spec,
        best=view.sweep.best_iteration and view.iteration(view.sweep.best_iteration),
        iterations=view.page(cursor, _ITERATIONS_A_PAGE),
        cursor=cursor,
        sentence=sweep_verdict(view.sweep),
        judged_by=judge_sentence(view.sweep),
        chart=safe(trend_chart(view.sweep)),
        band=band,
        **pace_of(view.record),
    )


@router.get(f"{SWEEPS}/<sweep_id>/progress")
def show_sweep_progress(sweep_id: str) -> HttpReply:
    record = services.sweeps().view(sweep_id).record
    return page("sweeps/progress.html", sweep=record.sweep, **pace_of(record))


@router.get(f"{SWEEPS}/<sweep_id>/prompt")
def show_prompt(sweep_id: str) -> HttpReply:
    view = services.sweeps().view(sweep_id)
    return _in_parts(sweep_id, "Prompt", view.spec.prompt)


@router.get(f"{SWEEPS}/<sweep_id>/iterations/<number>/output")
def show_output(sweep_id: str, number: str) -> HttpReply:
    iteration = services.sweeps().view(sweep_id).iteration(whole_number(number) or 0)
    return _in_parts(sweep_id, f"Output of iteration {iteration.iteration}", iteration.output or "")


@router.get(f"{SWEEPS}/<sweep_id>/iterations/<number>/changes")
def show_changes(sweep_id: str, number: str) -> HttpReply:
    iteration = services.sweeps().view(sweep_id).iteration(whole_number(number) or 0)
    return _in_parts(sweep_id, f"Changes at iteration {iteration.iteration}", iteration.changes or "")


@router.post(f"{SWEEPS}/<sweep_id>/cancel")
def cancel_sweep(sweep_id: str) -> HttpReply:
    return redirect(f"{SWEEPS}/{services.sweep_starter().cancel(sweep_id).id}")


@router.get(f"{SWEEPS}/<sweep_id>/delete")
def offer_deleting_sweep(sweep_id: str) -> HttpReply:
    return page("sweeps/delete.html", sweep=services.sweeps().view(sweep_id).sweep)


@router.post(f"{SWEEPS}/<sweep_id>/delete")
def delete_sweep(sweep_id: str) -> HttpReply:
    services.sweep_starter().delete(sweep_id)
    return redirect(link(SWEEPS, done="sweep-deleted"))


def _fields(form: Form) -> dict[str, Any]:
    fields: dict[str, Any] = {name: form.text(name) for name in ("prompt", "model", "title")}
    if typed := form.text("iterations").strip():
        fields["iterations"] = typed if (number := whole_number(typed)) is None else number
    if typed := form.text("judgeModel").strip():
        fields["judgeModel"] = typed
    criteria = comma_separated(form.text("criteria"))
    fields["eval"] = bool(criteria)
    if criteria:
        fields["criteria"] = criteria
        if typed := form.text("passThreshold").strip():
            try:
                fields["passThreshold"] = float(typed.replace(",", "."))
            except ValueError:
                raise InvalidInput("passThreshold: give a number from 0 to 1, such as 0.8.") from None
    return fields


def _in_parts(sweep_id: str, title: str, text: str) -> HttpReply:
    start = whole_number(query("start")) or 0
    stop = start + _PART_CHARS
    return page(
        "sweeps/text.html",
        back=f"{SWEEPS}/{sweep_id}",
        title=title,
        text=text[start:stop],
        before=start and f"?start={max(start - _PART_CHARS, 0)}",
        after=stop < len(text) and f"?start={stop}",
    )
