"""The Members page."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.http.request import current_account, current_backend, current_caller, current_member, needs
from promptgauge.model.errors import InvalidInput
from promptgauge.model.service.member import ROLES, Member
from promptgauge.runs.branches import ReservationRequest
from promptgauge.suites.requests import parse
from promptgauge_web.forms.form import Form, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect

router = Router()

MEMBERS = "/app/members"


@router.get(MEMBERS)
def show_members(sent: Form | None = None) -> HttpReply:
    members = services.members().all()
    return page(
        "account/members.html",
        sent=sent,
        members=members,
        reservations=services.branches().reservations(),
        key_names=_key_names(members) if current_caller().may("admin") else {},
        roles=ROLES,
        may_add=services.plan().members,
        sends_email=current_backend().user_pool is not None,
    )


@router.post(MEMBERS)
@needs("admin")
def add_member() -> HttpReply:
    form = sent_form("member")
    with form.attempt():
        services.invited(form.text("email"), form.text("role"))
        return redirect(link(MEMBERS, done="member-added"))
    return show_members(form)


@router.post(f"{MEMBERS}/<member_id>/role")
@needs("admin")
def change_role(member_id: str) -> HttpReply:
    form = sent_form("members")
    with form.attempt():
        services.members().set_role(member_id, form.text("role"))
        return redirect(link(MEMBERS, done="role-changed"))
    return show_members(form)


@router.post(f"{MEMBERS}/<member_id>/remove")
@needs("admin")
def remove_member(member_id: str) -> HttpReply:
    form = Form("members")
    with form.attempt():
        services.members().remove(member_id)
        return redirect("/app/signed-out" if member_id == current_member().id else link(MEMBERS, done="member-removed"))
    return show_members(form)


@router.post("/app/reserved-branches")
@needs("admin")
def reserve_branch() -> HttpReply:
    form = sent_form("branch")
    with form.attempt():
        if not (key_ids := [name.removeprefix("key.") for name in form.typed if name.startswith("key.")]):
            raise InvalidInput("Choose at least one key.")
        services.branches().reserve(parse(ReservationRequest, {"branch": form.text("branch"), "keyIds": key_ids}))
        return redirect(link(MEMBERS, "branches"))
    return show_members(form)


@router.post("/app/reserved-branches/<reservation_id>/release")
@needs("admin")
def release_branch(reservation_id: str) -> HttpReply:
    sent_form("release")  # a branch has the same id in every workspace
    services.branches().release(reservation_id)
    return redirect(link(MEMBERS, "branches"))


def _key_names(members: list[Member]) -> dict[str, str]:
    emails = {member.id: member.email for member in members}
    keys = (key for key in services.accounts().keys(current_account().id) if key.member_id in emails)
    return {key.id: f"{key.name or 'Key ' + key.id} ({emails[key.member_id]})" for key in keys}
