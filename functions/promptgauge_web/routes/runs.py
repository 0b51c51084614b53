"""A run's page, and starting, following, cancelling, resuming and regrading runs."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.runs.requests import CostCap, RegradeRequest, RunRequest
from promptgauge.suites.requests import parse
from promptgauge_web.forms.case_fields import comma_separated
from promptgauge_web.forms.form import Form, query, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, run_address, suite_address
from promptgauge_web.views.evals import evals_page
from promptgauge_web.views.run import pace_of, previous_run, shown_run
from promptgauge_web.views.stopping import with_baseline

router = Router()


@router.post("/app/evals/<suite_id>/runs")
def start_run(suite_id: str) -> HttpReply:
    form = sent_form("run")
    with form.attempt():
        fields = _filled(
            form, "label", "judgeModel", "repeat", "maxCostUsd", "stopEarly", "pick", "minPassRate", "sample"
        )
        request = parse(RunRequest, {"models": comma_separated(form.text("models")), **fields})
        services.run_starter().start(suite_id, with_baseline(suite_id, request), form.key(request))
        return redirect(link(suite_address(suite_id), "run"))
    return evals_page(suite_id, form)


@router.get("/app/evals/<suite_id>/runs/<run_id>")
def show_run(suite_id: str, run_id: str) -> HttpReply:
    view = services.runs().view(suite_id, run_id)
    return page(
        "runs/run.html",
        suite=services.suites().get(suite_id),
        previous=previous_run(view.run),
        found=services.review(suite_id, run_id).findings(),
        has_judge=services.marks(suite_id, run_id).has_judge(),
        **shown_run(view),
    )


@router.get("/app/evals/<suite_id>/runs/<run_id>/progress")
def show_progress(suite_id: str, run_id: str) -> HttpReply:
    view = services.runs().view(suite_id, run_id)
    return page("runs/progress.html", run=view.run, **pace_of(view.record))


@router.post("/app/evals/<suite_id>/runs/<run_id>/cancel")
def cancel_run(suite_id: str, run_id: str) -> HttpReply:
    run = services.run_starter().cancel(suite_id, run_id)
    return redirect(link(suite_address(suite_id), "run") if sent_form("cancel").text("back") else run_address(run))


@router.get("/app/evals/<suite_id>/runs/<run_id>/resume")
def offer_resuming(suite_id: str, run_id: str, sent: Form | None = None) -> HttpReply:
    view = services.runs().view(suite_id, run_id)
    return page("runs/resume.html", sent=sent, run=view.run, cap=view.spec.max_cost_usd, back=query("back"))


@router.post("/app/evals/<suite_id>/runs/<run_id>/resume")
def resume_run(suite_id: str, run_id: str) -> HttpReply:
    form = sent_form("resume")
    with form.attempt():
        request = parse(CostCap, _filled(form, "maxCostUsd"))
        run = services.run_starter().resume(suite_id, run_id, request, form.key(request))
        return redirect(link(suite_address(suite_id), "run") if query("back") else run_address(run))
    return offer_resuming(suite_id, run_id, form)


@router.get("/app/evals/<suite_id>/runs/<run_id>/regrade")
def offer_regrading(suite_id: str, run_id: str, sent: Form | None = None) -> HttpReply:
    return page("runs/regrade.html", sent=sent, run=services.runs().view(suite_id, run_id).run)


@router.post("/app/evals/<suite_id>/runs/<run_id>/regrade")
def regrade_run(suite_id: str, run_id: str) -> HttpReply:
    form = sent_form("regrade")
    with form.attempt():
        request = parse(RegradeRequest, _filled(form, "judgeModel"))
        return redirect(run_address(services.run_starter().regrade(suite_id, run_id, request, form.key(request))))
    return offer_regrading(suite_id, run_id, form)


def _filled(form: Form, *names: str) -> dict[str, str]:
    return {name: text for name in names if (text := form.text(name).strip())}
