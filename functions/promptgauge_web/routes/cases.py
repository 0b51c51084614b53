"""Adding, editing and deleting a suite's cases."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.suites.requests import CaseChanges, CaseRequest, parse
from promptgauge.suites.suites import aliases_of
from promptgauge_web.forms.case_fields import changes_to, fields_of, texts_of
from promptgauge_web.forms.form import Form, query, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address
from promptgauge_web.views.case_list import list_place, page_before
from promptgauge_web.views.evals import evals_page

router = Router()


@router.post("/app/evals/<suite_id>/cases")
def add_case(suite_id: str) -> HttpReply:
    form = sent_form("case")
    with form.attempt():
        services.suites().add_case(suite_id, parse(CaseRequest, fields_of(form.typed)))
        # One case tends to follow another, and the list before the form has three tab stops for each.
        return redirect(link(suite_address(suite_id), "add-name", done="case-added", cases=page_before(suite_id)))
    return evals_page(suite_id, form)


@router.get("/app/terms")
def show_terms() -> HttpReply:
    return page("cases/terms.html", field=query("field"), text=query("text"))


@router.get("/app/evals/<suite_id>/cases/<case_id>")
def edit_case(suite_id: str, case_id: str, sent: Form | None = None) -> HttpReply:
    case = services.suites().case(suite_id, case_id)
    return page(
        "cases/edit.html",
        sent=sent,
        suite_id=suite_id,
        case=case,
        stored=texts_of(case),
        aliases=aliases_of(case),
        place=list_place(),
    )


@router.post("/app/evals/<suite_id>/cases/<case_id>")
def save_case(suite_id: str, case_id: str) -> HttpReply:
    form, case = sent_form("case"), services.suites().case(suite_id, case_id)
    with form.attempt():
        form.merge(texts_of(case))
        services.suites().update_case(suite_id, case_id, parse(CaseChanges, changes_to(case, form.typed)))
        return _back_to_list(suite_id, "case-saved", f"case-{case_id}")
    return edit_case(suite_id, case_id, form)


@router.get("/app/evals/<suite_id>/cases/<case_id>/delete")
def confirm_deleting_case(suite_id: str, case_id: str) -> HttpReply:
    case = services.suites().case(suite_id, case_id)
    return page("cases/delete.html", suite_id=suite_id, case=case, place=list_place())


@router.post("/app/evals/<suite_id>/cases/<case_id>/delete")
def delete_case(suite_id: str, case_id: str) -> HttpReply:
    services.suites().delete_case(suite_id, case_id)
    return _back_to_list(suite_id, "case-deleted")


@router.post("/app/evals/<suite_id>/delete-cases")
def delete_cases(suite_id: str) -> HttpReply:
    """Each ticked box is a field `case.ID`, which holds the case's name. It asks first."""
    form, suite = sent_form("cases"), services.suites().get(suite_id)
    chosen = {field.removeprefix("case."): name for field, name in form.typed.items() if field.startswith("case.")}
    if not form.text("confirmed"):
        return page("cases/delete_several.html", suite_id=suite.id, chosen=chosen, place=list_place())
    services.suites().delete_cases(suite_id, list(chosen))
    return _back_to_list(suite_id, "cases-deleted")


def _back_to_list(suite_id: str, news: str, anchor: str = "cases") -> HttpReply:
    return redirect(link(suite_address(suite_id), anchor, done=news, **list_place()))
