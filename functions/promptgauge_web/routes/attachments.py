"""Attaching an image or PDF to a case, and showing it."""

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.attachment import MAX_UPLOAD_BYTES, PREFIX, attachments_in, is_image, media_type_of
from promptgauge.model.inputs.case import Case
from promptgauge.suites.requests import CaseChanges
from promptgauge_web.forms.form import Form, sent_file, sent_form, sent_texts
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address
from promptgauge_web.views.case_list import list_place

router = Router()

_FILES = "/app/evals/<suite_id>/cases/<case_id>/files"
# Opened by itself, a file is no page of this site.
_INERT = {"Content-Security-Policy": "default-src 'none'; sandbox", "Cross-Origin-Resource-Policy": "same-origin"}


@router.get(_FILES)
def show_files(suite_id: str, case_id: str, sent: Form | None = None) -> HttpReply:
    case = services.suites().case(suite_id, case_id)
    return page(
        "cases/files.html", sent=sent, suite_id=suite_id, case=case, max_bytes=MAX_UPLOAD_BYTES, place=list_place()
    )


@router.post(_FILES)
def attach_file(suite_id: str, case_id: str) -> HttpReply:
    form, case = Form("file", sent_texts()), services.suites().case(suite_id, case_id)
    with form.attempt():
        name, content = sent_file()
        variable = _variable(form.text("variable").strip(), case)
        reference = services.attachments(suite_id).add(content, name)
        services.suites().update_case(suite_id, case_id, CaseChanges(variables=case.variables | {variable: reference}))
        return _back(suite_id, case_id, "file-attached")
    return show_files(suite_id, case_id, form)


@router.post(f"{_FILES}/remove")
def remove_file(suite_id: str, case_id: str) -> HttpReply:
    form, case = sent_form("file"), services.suites().case(suite_id, case_id)
    with form.attempt():
        left = {name: value for name, value in case.variables.items() if name != form.text("remove")}
        services.suites().update_case(suite_id, case_id, CaseChanges(variables=left))
        return _back(suite_id, case_id, "file-removed")
    return show_files(suite_id, case_id, form)


@router.get("/app/evals/<suite_id>/attachments/<name>")
def show_file(suite_id: str, name: str) -> HttpReply:
    content = services.attachments(suite_id).content(PREFIX + name)
    saved = {} if is_image(name) else {"Content-Disposition": f'attachment; filename="{name[-12:]}"'}
    return Response(200, media_type_of(name), content, {**_INERT, **saved})


@router.get("/app/evals/<suite_id>/attachments/<name>/thumbnail")
def show_thumbnail(suite_id: str, name: str) -> HttpReply:
    if not (small := services.attachments(suite_id).thumbnail(PREFIX + name)):
        raise NotFound("A PDF has no thumbnail.")
    return Response(200, "image/jpeg", small, {**_INERT})


def _variable(name: str, case: Case) -> str:
    if not name.isidentifier() or len(name) > 80 or name in ("input", "expected", "env"):
        raise InvalidInput("Name the variable with letters, digits and underscores, and not input, expected or env.")
    if name in case.variables and not attachments_in({name: case.variables[name]}):
        raise InvalidInput(f"This case's variable {name} holds text. Choose another name.")
    return name


def _back(suite_id: str, case_id: str, news: str) -> HttpReply:
    return redirect(link(f"{suite_address(suite_id)}/cases/{case_id}/files", done=news, **list_place()))
