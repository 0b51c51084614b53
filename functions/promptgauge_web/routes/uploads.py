"""Importing a dataset: upload it, preview it, add its cases, and undo that. One address shows each stage."""

from functools import partial
from typing import TYPE_CHECKING

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.http.request import current_origin
from promptgauge.reports.html.board import input_of
from promptgauge.suites.imports import Imports
from promptgauge_web.forms.form import Form, queries, sent_file, sent_form, whole_number
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address

# The readers are slow to import, and few requests need them.
if TYPE_CHECKING:
    from promptgauge_web.views.import_preview import Preview

router = Router()

_PREVIEWED = 10
# A deployment is always on HTTPS, and its Lambda takes 6 MB of base64.
_HOSTED_BYTES = 4 << 20
_CHOICES = ("sheet", "input", "expected", "metadata", "skipEmpty")


@router.get("/app/evals/<suite_id>/import")
def choose_file(suite_id: str, sent: Form | None = None) -> HttpReply:
    imports = services.imports(suite_id)
    return page("imports/upload.html", sent=sent, suite=imports.suite, latest=imports.latest(), max_bytes=_max_bytes())


@router.post("/app/evals/<suite_id>/import")
def upload_file(suite_id: str) -> HttpReply:
    form, imports = Form("file"), services.imports(suite_id)
    with form.attempt():
        return redirect(_address(suite_id, imports.stage(*sent_file())))
    return choose_file(suite_id, form)


@router.get("/app/evals/<suite_id>/import/<file_id>")
def show_import(suite_id: str, file_id: str) -> HttpReply:
    imports, form = services.imports(suite_id), Form("columns", dict(queries()))
    record = imports.find(file_id)
    if record and not (record.state == "failed" and form.text("again")):
        suite = services.suites().get(suite_id)  # after the record, so that its count is no older
        return page("imports/status.html", suite=suite, record=record, choices=_choices(form, "kept"))
    if form.text("kept"):
        form.typed["checks"] = imports.file(form.text("kept"))[1].decode(errors="replace")
    name, preview = _read(imports, file_id, form)
    # Nothing has been refused yet, so the page is a 200 whatever it says.
    reply = _preview_page(imports, file_id, name, preview, form)
    reply.status_code = 200
    return reply


@router.post("/app/evals/<suite_id>/import/<file_id>")
def import_file(suite_id: str, file_id: str) -> HttpReply:
    imports, form = services.imports(suite_id), sent_form("columns")
    # A rubric can be longer than an address may be, so the checks wait beside the file.
    kept = form.text("checks") and imports.stage("checks", form.text("checks").encode())
    here = partial(link, _address(suite_id, file_id), **_choices(form), kept=kept)
    status = redirect(here())
    record = imports.find(file_id)
    if record and record.state != "failed":
        return status
    if form.text("update"):
        return redirect(here(again=1))
    if form.text("previewed") not in ("", link("file", **_choices(form, "checks"))):
        return redirect(here(again=1, changed=1))
    name, preview = _read(imports, file_id, form)
    if not form.error:
        with form.attempt():
            imports.start(file_id, name, preview.cases[: whole_number(form.text("first")) or None])
            return status
    return _preview_page(imports, file_id, name, preview, form)


@router.post("/app/evals/<suite_id>/import/<file_id>/undo")
def undo_import(suite_id: str, file_id: str) -> HttpReply:
    services.imports(suite_id).undo(file_id)
    return redirect(_address(suite_id, file_id))


def _choices(form: Form, *more: str) -> dict[str, str]:
    return {key: form.text(key) for key in (*_CHOICES, *more)}


def _address(suite_id: str, file_id: str) -> str:
    return f"{suite_address(suite_id)}/import/{file_id}"


def _max_bytes() -> int:
    from promptgauge.formats.suite.upload import MAX_UPLOAD_BYTES

    return _HOSTED_BYTES if current_origin().startswith("https:") else MAX_UPLOAD_BYTES


def _read(imports: Imports, file_id: str, form: Form) -> tuple[str, "Preview"]:
    from promptgauge_web.views.import_preview import Preview

    (name, content), preview = imports.file(file_id), Preview()
    with form.attempt():
        preview.read(name, content, form, imports.suite, services.plan())
    return name, preview


def _preview_page(imports: Imports, file_id: str, name: str, preview: "Preview", form: Form) -> HttpReply:
    found, shown = preview.findings, _choices(form, "checks")
    shown |= {
        "sheet": found.sheet if len(found.sheets) > 1 else "",
        "skipEmpty": shown["skipEmpty"] * bool(preview.empty),
    }
    return page(
        "imports/preview.html",
        previewed=link("file", **shown),
        sent=form,
        suite=imports.suite,
        file_id=file_id,
        file_name=name,
        total=len(preview.cases),
        cases=preview.cases[:_PREVIEWED],
        variables=list(dict.fromkeys(name for case in preview.cases[:1000] for name in case.variables)),
        found=found,
        missing=preview.missing,
        empty=len(preview.empty),
        room=imports.room,
        limits=services.plan(),
        input_of=input_of,
    )
