"""The Account page: plan and limits, API keys, and export."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.accounts.accounts import NewApiKey
from promptgauge.accounts.members import role_named
from promptgauge.http import services
from promptgauge.http.request import current_backend, current_caller, needs
from promptgauge.model.errors import Conflict
from promptgauge.model.service.member import ROLES
from promptgauge_web.forms.form import Form, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect

router = Router()

_ACCOUNT = "/app/account"


@router.get(_ACCOUNT)
def show_account(sent: Form | None = None, new_key: NewApiKey | None = None) -> HttpReply:
    caller = current_caller()
    return page(
        "account/account.html",
        sent=sent,
        status=services.account_status(),
        settings=current_backend().settings,
        keys=services.accounts().keys(caller.account.id, caller.member.id),
        lower_roles=ROLES[: ROLES.index(caller.role)],
        workspaces=services.workspaces(),
        new_key=new_key,
        exports=services.exports().all() if caller.may("admin") else [],
    )


@router.post("/app/account/keys")
@needs("viewer")
def create_key() -> HttpReply:
    form = sent_form("key")
    with form.attempt():
        name, role = form.text("name"), role_named(form.text("role")) if form.text("role") else None
        return show_account(new_key=services.new_key(name, role, form.key((name, role))))
    return show_account(form)


@router.post("/app/account/keys/<key_id>/revoke")
@needs("viewer")
def revoke_key(key_id: str) -> HttpReply:
    services.revoke_key(key_id)
    return redirect(link(_ACCOUNT, "keys", done="key-revoked"))


@router.post("/app/account/exports")
@needs("admin")
def start_export() -> HttpReply:
    form = Form("export")
    with form.attempt():
        services.exports().start()
        return redirect(link(_ACCOUNT, "export"))
    return show_account(form)


@router.get("/app/account/exports/<export_id>")
@needs("admin")
def download_export(export_id: str) -> HttpReply:
    """Signs the link at the click, since a page can stay open for longer than a link lasts."""
    if address := services.exports().get(export_id).download_url:
        return redirect(address)
    raise Conflict("This export is not ready.")


@router.post("/app/account/delete")
@needs("admin")
def delete_account() -> HttpReply:
    form = sent_form("delete")
    with form.attempt():
        services.delete_account(form.text("email"))
        return redirect("/app/signed-out")
    return show_account(form)
