"""A person is an email address. They have one sign-in, however many accounts they belong to."""

from contextlib import suppress

from promptgauge.model.errors import NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.service.member import Member
from promptgauge.storage.backends.table import ABSENT, LAST, ConditionFailed, Delete, Item, Key, Put, Table
from promptgauge.storage.repositories.accounts import DIRECTORY, AccountStore, membership_key
from promptgauge.storage.repositories.layout import digest_of


class People:
    """An identity is the digest of an OIDC issuer and subject."""

    def __init__(self, table: Table) -> None:
        self._table, self._accounts = table, AccountStore(table)

    def memberships(self, email: str) -> list[tuple[Account, Member]]:
        """Oldest first."""
        prefix = membership_key(email, "").sort
        ids = {item.key.sort.removeprefix(prefix) for item in self._table.query(DIRECTORY, prefix, prefix + LAST)}
        if own := self._accounts.of_email(email):
            ids.add(own.id)
        records = filter(None, map(self._accounts.records.find, ids))
        found = [(record.account, one) for record in records for one in record.everyone() if one.email == email]
        return sorted(found, key=lambda pair: (pair[1].created_at, pair[1].id))

    def email_of(self, identity: str) -> str | None:
        pointer = self._table.get(_identity_key(identity))
        if pointer is None:
            return None
        if "@" in (named := pointer.body.decode()):
            return named
        account = self._accounts.find(named)  # as 0.1.0 wrote it
        return account.email if account else None

    def bind(self, email: str, identity: str) -> bool:
        """False if the person or the identity is already bound to another."""
        self.detach_sign_in(email)
        try:
            self._table.write(*(Put(item, ABSENT) for item in _binding(email, identity)))
        except ConditionFailed:
            return self.email_of(identity) == email
        return True

    def unbind(self, email: str) -> None:
        self.detach_sign_in(email)
        if bound := self._table.get(_person_key(email)):
            self._table.write(Delete(bound.key), Delete(_identity_key(bound.body.decode())))

    def detach_sign_in(self, email: str) -> None:
        """0.1.0 kept a sign-in with the account. This moves it to the person, so that it can outlive the account."""
        records, own = self._accounts.records, self._accounts.of_email(email)
        with suppress(NotFound):
            if own and (identity := records.get(own.id).identity):
                records.update(
                    own.id, lambda record: setattr(record, "identity", None), *map(Put, _binding(email, identity))
                )


def _binding(email: str, identity: str) -> tuple[Item, Item]:
    return Item(_person_key(email), identity.encode()), Item(_identity_key(identity), email.encode())


def _person_key(email: str) -> Key:
    return Key(DIRECTORY, f"person/{digest_of(email)}")


def _identity_key(identity: str) -> Key:
    return Key(DIRECTORY, f"identity/{identity}")
