"""One account's members."""

from collections.abc import Callable

from promptgauge.accounts.sign_ins import LOCAL_EMAIL, SignIns, email_address
from promptgauge.jobs.backend import Backend
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, Forbidden, InvalidInput, NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.service.member import ROLES, Member, Role
from promptgauge.storage.backends.table import Delete, Item, Put, Write
from promptgauge.storage.repositories.accounts import AccountRecord, AccountStore, membership_key

MAX_MEMBERS = 200


class Members:
    """They are kept in the account's own record, so two admins cannot each remove the other at once."""

    def __init__(self, backend: Backend, account: Account) -> None:
        self._backend, self._account = backend, account
        self._store = AccountStore(backend.table)

    def all(self) -> list[Member]:
        return self._store.records.get(self._account.id).everyone()

    def named(self, email_or_id: str) -> Member:
        return _named(self.all(), email_or_id)

    def add(self, email: str, role: str) -> Member:
        if not self._backend.plan_of(self._account).members:
            advice = f"The {self._account.plan} plan is for one person. Ask the operator to move it to the team plan."
            raise Forbidden(advice)
        now = self._backend.clock.stamp()
        added = Member(id=new_id(), email=email_address(email), role=role_named(role), created_at=now)

        def add(members: list[Member]) -> None:
            if any(member.email == added.email for member in members):
                raise Conflict(f"{added.email} is a member already.")
            if len(members) >= MAX_MEMBERS:
                raise InvalidInput(f"An account can have up to {MAX_MEMBERS} members. Remove one first.")
            members.append(added)

        self._change(add, Put(Item(membership_key(added.email, self._account.id))))
        return added

    def set_role(self, email_or_id: str, role: str) -> Member:
        member = self.named(email_or_id)
        member.role = role_named(role)
        if member.role != "admin":
            _refuse_local(member)
        self._change(lambda members: setattr(_named(members, member.id), "role", member.role))
        return member

    def remove(self, email_or_id: str) -> None:
        """Their keys and sessions here stop working at once. What they made stays."""
        member, account_id = self.named(email_or_id), self._account.id
        _refuse_local(member)
        self._change(
            lambda members: members.remove(_named(members, member.id)), Delete(membership_key(member.email, account_id))
        )
        for kind in ("key", "session"):
            self._store.revoke_all(account_id, kind, member.id)
        SignIns(self._backend).leave(member.email, account_id)

    def _change(self, change: Callable[[list[Member]], object], *also: Write) -> None:
        def changed(record: AccountRecord) -> None:
            members = record.members = record.everyone()
            change(members)
            if not any(member.role == "admin" for member in members):
                raise Conflict("An account needs an admin. Make someone else an admin first.")

        self._store.records.update(self._account.id, changed, *also)


def role_named(name: str) -> Role:
    for role in ROLES:
        if role == name:
            return role
    raise InvalidInput(f"role: choose one of {', '.join(ROLES)}.")


def _named(members: list[Member], email_or_id: str) -> Member:
    for member in members:
        if email_or_id.strip().lower() in (member.id, member.email):
            return member
    raise NotFound(f"{email_or_id[:100]} is not a member of this account.")


def _refuse_local(member: Member) -> None:
    if member.email == LOCAL_EMAIL:
        raise Conflict("Whoever uses this computer is always an admin of its own account.")
