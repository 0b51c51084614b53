"""The account's members, and the caller's own keys."""

from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.accounts.accounts import ApiKey, NewApiKey
from promptgauge.http import services
from promptgauge.http.request import current_account, current_member, needs
from promptgauge.model.service.member import Member, Role
from promptgauge.model.shape import Page, Shape
from promptgauge_api.parameters import IdempotencyKey

_MEMBERS = "/api/account/members"
_KEYS = "/api/account/keys"

router = APIGatewayHttpRouter()


class RoleRequest(Shape):
    role: Role


class MemberRequest(RoleRequest):
    email: str


class KeyRequest(Shape):
    name: str = ""
    role: Role | None = None


@router.get(_MEMBERS, summary="List members, oldest first")
def list_members() -> Page[Member]:
    return Page(items=services.members().all())


@router.post(_MEMBERS, summary="Add a member, and invite them to sign in", status_code=201)
@needs("admin")
def add_member(request: MemberRequest) -> Member:
    return services.invited(request.email, request.role)


@router.patch(f"{_MEMBERS}/<member_id>", summary="Change a member's role")
@needs("admin")
def change_role(member_id: str, request: RoleRequest) -> Member:
    return services.members().set_role(member_id, request.role)


@router.delete(f"{_MEMBERS}/<member_id>", summary="Remove a member, with their keys and sessions", status_code=204)
@needs("admin")
def remove_member(member_id: str) -> None:
    services.members().remove(member_id)


@router.get(_KEYS, summary="List your own API keys")
def list_keys() -> Page[ApiKey]:
    return Page(items=services.accounts().keys(current_account().id, current_member().id))


@router.post(_KEYS, summary="Make an API key of your own, with your role or a lower one", status_code=201)
@needs("viewer")
def create_key(request: KeyRequest, key: IdempotencyKey = None) -> NewApiKey:
    return services.new_key(request.name, request.role, key)


@router.delete(f"{_KEYS}/<key_id>", summary="Revoke an API key of your own", status_code=204)
@needs("viewer")
def revoke_key(key_id: str) -> None:
    services.revoke_key(key_id)
