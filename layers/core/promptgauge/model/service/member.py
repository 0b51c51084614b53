"""The people of an account, and what each may do."""

from datetime import datetime
from typing import Literal, NamedTuple, get_args

from promptgauge.model.errors import Forbidden
from promptgauge.model.service.account import Account
from promptgauge.model.shape import Shape

Role = Literal["viewer", "editor", "admin"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


class Member(Shape):
    # The first member has the account's id. Someone who is removed and added again gets a new one.
    id: str
    email: str
    role: Role
    created_at: datetime


class SignedIn(NamedTuple):
    """Whose key or session a request came with."""

    account: Account
    member: Member
    # The member's own, unless the key was made with a lower one.
    role: Role
    # Null for a session.
    key_id: str | None = None

    def may(self, role: Role) -> bool:
        return lowest(self.role, role) == role

    def require(self, role: Role) -> None:
        if not self.may(role):
            held = "your role here is" if self.role == self.member.role else "this key is limited to"
            raise Forbidden(f"This needs the role {role}, and {held} {self.role}. Ask an admin of this workspace.")


def lowest(*roles: Role) -> Role:
    return min(roles, key=ROLES.index)
