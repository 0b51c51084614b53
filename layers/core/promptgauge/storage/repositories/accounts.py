"""The directory of accounts, and each account's credentials. Only digests of secrets are kept."""

import secrets
from collections.abc import Callable, Iterator
from datetime import datetime

from promptgauge.model.errors import Conflict, NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.service.member import Member, Role, SignedIn, lowest
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import ABSENT, ConditionFailed, Delete, Item, Key, Put, Table, Write
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, digest_of
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones

DIRECTORY = "directory"
# Of a secret's 48 random digits, the first few are kept to tell it by.
_HIDDEN_DIGITS = 42


class AccountRecord(Shape):
    account: Account
    # Null until they first change: the account's first person is then its one admin.
    members: list[Member] | None = None
    # Where 0.1.0 kept that person's sign-in.
    identity: str | None = None

    def everyone(self) -> list[Member]:
        first = self.account
        return self.members or [Member(id=first.id, email=first.email, role="admin", created_at=first.created_at)]

    def member(self, member_id: str) -> Member | None:
        return next((member for member in self.everyone() if member.id == member_id), None)


class Credential(Shape):
    """An API key or a session. Its id is the start of its digest."""

    id: str
    digest: str
    name: str = ""
    prefix: str | None = None
    created_at: datetime
    expires_at: int | None = None
    # Null for the account's first person.
    member_id: str | None = None
    # The most that it may do, where that is less than its member may.
    role: Role | None = None

    def is_of(self, account_id: str, member_id: str | None) -> bool:
        """With no `member_id`, of any member."""
        return member_id in (None, self.member_id or account_id)


class AccountStore:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.records = Documents(table, DIRECTORY, "account", AccountRecord)

    def create(self, account: Account) -> None:
        email = Put(Item(_email_key(account.email), account.id.encode()), ABSENT)
        if (named := self._table.get(email.item.key)) and self._has_left(named.body.decode(), account.email):
            email = Put(email.item._replace(version=named.version + 1), named.version)
        try:
            self._table.write(self.records.creation(account.id, AccountRecord(account=account)), email)
        except ConditionFailed:
            raise Conflict(f"{account.email} already has an account.") from None

    def find(self, account_id: str) -> Account | None:
        record = self.records.find(account_id)
        return record.account if record else None

    def all(self) -> Iterator[Account]:
        return (record.account for record in self.records.all())

    def of_email(self, email: str) -> Account | None:
        pointer = self._table.get(_email_key(email))
        return self.find(pointer.body.decode()) if pointer else None

    def update(self, account_id: str, change: Callable[[Account], object]) -> Account:
        return self.records.update(account_id, lambda record: change(record.account)).account

    def delete(self, account_id: str) -> None:
        """Leaves the tombstone, for the purge of all that the account owns."""
        while True:
            item = self.records.item(account_id)
            record = self.records.parse(item)
            pointers = [membership_key(member.email, account_id) for member in record.everyone()]
            named = self._table.get(_email_key(record.account.email))
            own = [Delete(named.key)] if named and named.body.decode() == account_id else []
            tombstone = Tombstones(self._table, account_id).creation(Tombstone())
            try:
                self._table.write(Delete(item.key, item.version), tombstone, *own)
            except ConditionFailed:
                continue
            self._table.delete_all(pointers)
            for kind in ("key", "session"):
                self.revoke_all(account_id, kind)
            return

    def issue(self, account_id: str, kind: str, credential: Credential, *also: Write) -> None:
        put = self.credentials(account_id, kind).creation(credential.id, credential, expires_at=credential.expires_at)
        self.records.write_while_exists(account_id, put, *also)

    def credentials(self, account_id: str, kind: str) -> Documents[Credential]:
        return Documents(self._table, account_path(account_id), kind, Credential)

    def revoke_all(self, account_id: str, kind: str, member_id: str | None = None) -> None:
        credentials = self.credentials(account_id, kind)
        credentials.delete(each.id for each in credentials.all() if each.is_of(account_id, member_id))

    def _has_left(self, account_id: str, email: str) -> bool:
        record = self.records.find(account_id)
        return record is not None and all(member.email != email for member in record.everyone())


class Credentials:
    """Secrets of one kind. Each names its account, so that it is found with no index and goes with the account."""

    def __init__(self, table: Table, kind: str, prefix: str) -> None:
        self._table, self._kind, self._prefix = table, kind, prefix
        self._store = AccountStore(table)

    def issue(
        self,
        account_id: str,
        member_id: str,
        now: datetime,
        *also: Write,
        name: str = "",
        role: Role | None = None,
        life_s: int = 0,
    ) -> tuple[Credential, str]:
        secret = f"{self._prefix}_{account_id}_{secrets.token_hex(24)}"
        digest = digest_of(secret)
        expires_at = int(now.timestamp()) + life_s if life_s else None
        credential = Credential(
            id=digest[:16],
            digest=digest,
            name=name,
            prefix=secret[:-_HIDDEN_DIGITS],
            created_at=now,
            expires_at=expires_at,
            member_id=member_id,
            role=role,
        )
        self._store.issue(account_id, self._kind, credential, *also)
        return credential, secret

    def find(self, secret: str, now: float) -> tuple[SignedIn, Credential] | None:
        account_id, digest = secret.removeprefix(f"{self._prefix}_").rpartition("_")[0], digest_of(secret)
        try:
            credential = self._store.credentials(account_id, self._kind).get(digest[:16])
        except NotFound:
            return None
        expired = credential.expires_at is not None and credential.expires_at <= now
        if expired or not secrets.compare_digest(credential.digest, digest):
            return None
        record = self._store.records.find(account_id)
        if record is None or (member := record.member(credential.member_id or account_id)) is None:
            return None
        role = lowest(member.role, credential.role or member.role)
        return SignedIn(record.account, member, role, credential.id if self._kind == "key" else None), credential

    def all(self, account_id: str, member_id: str | None = None) -> list[Credential]:
        stored = self._store.credentials(account_id, self._kind).all()
        return sorted((each for each in stored if each.is_of(account_id, member_id)), key=lambda each: each.created_at)

    def revoke(self, account_id: str, credential_id: str) -> None:
        self._table.delete_all([self._store.credentials(account_id, self._kind).item(credential_id).key])

    def revoke_all(self, account_id: str, member_id: str) -> None:
        self._store.revoke_all(account_id, self._kind, member_id)


def membership_key(email: str, account_id: str) -> Key:
    """Lets a person's accounts be found. An account's first person is found by its email, and needs none."""
    return Key(DIRECTORY, f"member/{digest_of(email)}/{account_id}")


def _email_key(email: str) -> Key:
    return Key(DIRECTORY, f"email/{digest_of(email)}")
