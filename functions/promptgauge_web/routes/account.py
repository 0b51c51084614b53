"""The Account page: plan and limits, API keys, and export."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.accounts.accounts import NewApiKey
from promptgauge.http import services
from promptgauge.http.request import current_account, current_backend
from promptgauge.model.errors import Conflict
from promptgauge_web.forms.form import Form, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect

router = Router()

_ACCOUNT = "/app/account"


@router.get(_ACCOUNT)
def show_account(sent: Form | None = None, new_key: NewApiKey | None = None) -> HttpReply:
    return page(
        "account/account.html",
        sent=sent,
        status=services.account_status(),
        settings=current_backend().settings,
        keys=services.accounts().keys(current_account().id),
        new_key=new_key,
        exports=services.exports().all(),
    )


@router.post("/app/account/keys")
def create_key() -> HttpReply:
    form = sent_form("key")
    with form.attempt():
        name = form.text("name")
        return show_account(new_key=services.accounts().create_key(current_account().id, name, form.key(name)))
    return show_account(form)


@router.post("/app/account/keys/<key_id>/revoke")
def revoke_key(key_id: str) -> HttpReply:
    services.accounts().revoke_key(current_account().id, key_id)
    return redirect(link(_ACCOUNT, "keys", done="key-revoked"))


@router.post("/app/account/exports")
def start_export() -> HttpReply:
    form = Form("export")
    with form.attempt():
        services.exports().start()
        return redirect(link(_ACCOUNT, "export"))
    return show_account(form)


@router.get("/app/account/exports/<export_id>")
def download_export(export_id: str) -> HttpReply:
    """Signs the link at the click, since a page can stay open for longer than a link lasts."""
    if address := services.exports().get(export_id).download_url:
        return redirect(address)
    raise Conflict("This export is not ready.")
