"""The Evals page, and making, editing, enhancing and deleting a suite."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.http.request import public
from promptgauge.model.errors import InvalidInput
from promptgauge.suites.requests import SuiteChanges, SuiteRequest, parse
from promptgauge_web.forms.form import Form, sent_form
from promptgauge_web.forms.suite_fields import fields_of, texts_of
from promptgauge_web.rendering.replies import HOME, HttpReply, link, page, redirect, suite_address
from promptgauge_web.views.evals import evals_page

router = Router()


@router.get("/")
@router.get("/app")
@public
def home() -> HttpReply:
    return redirect(HOME)


@router.get(HOME)
@router.get("/app/evals/<suite_id>")
def evals(suite_id: str | None = None) -> HttpReply:
    return evals_page(suite_id)


@router.post(HOME)
def create_suite() -> HttpReply:
    form = sent_form("suite")
    with form.attempt():
        if not _took_enhancement_step(form):
            suite = services.suites().create(parse(SuiteRequest, fields_of(form.typed)))
            return redirect(link(suite_address(suite.id), done="suite-created"))
    return evals_page(None, form)


@router.get("/app/evals/<suite_id>/edit")
def edit_suite(suite_id: str) -> HttpReply:
    suite = services.suites().get(suite_id)
    return page("suites/edit.html", suite=suite, stored=texts_of(suite))


@router.post("/app/evals/<suite_id>/edit")
def save_suite(suite_id: str) -> HttpReply:
    suite, form = services.suites().get(suite_id), sent_form("suite")
    stored = texts_of(suite)
    with form.attempt():
        form.merge(stored)
        if not _took_enhancement_step(form) or form.text("step") == "accept":
            services.suites().update(suite_id, parse(SuiteChanges, fields_of(form.typed, suite)))
            return redirect(link(suite_address(suite_id), done="suite-saved"))
    return page("suites/edit.html", sent=form, suite=suite, stored=stored)


@router.get("/app/evals/<suite_id>/delete")
def confirm_deleting_suite(suite_id: str) -> HttpReply:
    return page("suites/delete.html", suite=services.suites().get(suite_id))


@router.post("/app/evals/<suite_id>/delete")
def delete_suite(suite_id: str) -> HttpReply:
    services.delete_suite(suite_id)
    return redirect(link(HOME, done="suite-deleted"))


def _took_enhancement_step(form: Form) -> bool:
    """The offered rewrite travels in the form until it is accepted or discarded."""
    step, template = form.text("step"), form.text("promptTemplate")
    if step == "enhance":
        form.typed["rewrite"] = services.enhanced(template, form.key(template))
    elif step in ("accept", "discard"):
        rewrite = form.typed.pop("rewrite", "")
        form.typed["promptTemplate"] = rewrite if step == "accept" and rewrite else template
    elif form.text("rewrite").strip():
        raise InvalidInput("Accept it or discard it first.", title="Not saved: a rewrite is on offer")
    return bool(step)
