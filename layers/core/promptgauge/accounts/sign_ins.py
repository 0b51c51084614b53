"""Each person's one sign-in, and the accounts that it opens."""

import re

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import Forbidden, InvalidInput, NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.service.member import Member
from promptgauge.storage.repositories.accounts import AccountStore
from promptgauge.storage.repositories.layout import digest_of
from promptgauge.storage.repositories.people import People

LOCAL_EMAIL = "local@localhost"
_EMAIL = re.compile(r"[^@\s<>,;]{1,64}@[^@\s<>,;]{1,255}")


class SignIns:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._people = backend, People(backend.table)

    def workspaces(self, email: str) -> list[tuple[Account, Member]]:
        """The one that they joined first comes first."""
        return self._people.memberships(email)

    def person(self, email_or_account_id: str) -> str:
        """The email of someone who belongs to an account. An account's id stands for its first person."""
        who = email_or_account_id.strip().lower()
        account = None if "@" in who else AccountStore(self._backend.table).find(who)
        if not self.workspaces(email := account.email if account else who):
            raise NotFound(f"There is no account for {email}.")
        return email

    def email_of(self, issuer: str, subject: str) -> str | None:
        return self._people.email_of(_identity(issuer, subject))

    def bind(self, email: str, issuer: str, subject: str) -> None:
        """A person takes one OIDC identity, once."""
        if email == LOCAL_EMAIL or not self._people.bind(email, _identity(issuer, subject)):
            raise Forbidden("This email's account belongs to another identity. Ask the operator.")

    def reset(self, email: str) -> None:
        """Ends their sessions. The next identity with their verified email is taken as them."""
        self._people.unbind(email)
        for account, member in self.workspaces(email):
            AccountStore(self._backend.table).revoke_all(account.id, "session", member.id)

    def invite(self, email: str) -> None:
        if self._backend.user_pool:
            self._backend.user_pool.invite(email)

    def leave(self, email: str, account_id: str) -> None:
        """Their sign-in goes with the last account that they belong to."""
        if any(account.id != account_id for account, _ in self.workspaces(email)):
            self._people.detach_sign_in(email)
            return
        self._people.unbind(email)
        if self._backend.user_pool:
            self._backend.user_pool.remove(email)


def email_address(text: str) -> str:
    email = text.strip().lower()
    if not _EMAIL.fullmatch(email) or not email.isprintable() or email == LOCAL_EMAIL:
        raise InvalidInput(f"{email[:100]!r} is not an email address.")
    return email


def _identity(issuer: str, subject: str) -> str:
    return digest_of(f"{issuer}\n{subject}")
