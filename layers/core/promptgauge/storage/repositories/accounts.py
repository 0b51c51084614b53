"""The directory of accounts, and each account's credentials. Only digests of secrets are kept."""

import secrets
from collections.abc import Callable, Iterator
from datetime import datetime

from promptgauge.model.errors import Conflict, NotFound
from promptgauge.model.service.account import Account
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import ABSENT, ConditionFailed, Delete, Item, Key, Put, Table, Write
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, digest_of
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones

_DIRECTORY = "directory"
# Of a secret's 48 random digits, the first few are kept to tell it by.
_HIDDEN_DIGITS = 42


class AccountRecord(Shape):
    account: Account
    # The digest of the OIDC issuer and subject that sign in as this account.
    identity: str | None = None


class Credential(Shape):
    """An API key or a session. Its id is the start of its digest."""

    id: str
    digest: str
    name: str = ""
    prefix: str | None = None
    created_at: datetime
    expires_at: int | None = None


class AccountStore:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._records = Documents(table, _DIRECTORY, "account", AccountRecord)

    def create(self, account: Account) -> None:
        email = Put(Item(_email_key(account.email), account.id.encode()), ABSENT)
        try:
            self._table.write(self._records.creation(account.id, AccountRecord(account=account)), email)
        except ConditionFailed:
            raise Conflict(f"{account.email} already has an account.") from None

    def find(self, account_id: str) -> Account | None:
        record = self._records.find(account_id)
        return record.account if record else None

    def all(self) -> Iterator[Account]:
        return (record.account for record in self._records.all())

    def of_email(self, email: str) -> Account | None:
        return self._pointed_at(_email_key(email))

    def of_identity(self, identity: str) -> Account | None:
        return self._pointed_at(_identity_key(identity))

    def update(self, account_id: str, change: Callable[[Account], object]) -> Account:
        return self._records.update(account_id, lambda record: change(record.account)).account

    def bind(self, account_id: str, identity: str) -> bool:
        """False if the account or the identity is already bound to another."""

        def bind(record: AccountRecord) -> None:
            if record.identity:
                raise ConditionFailed(pointer)
            record.identity = identity

        pointer = Put(Item(_identity_key(identity), account_id.encode()), ABSENT)
        try:
            self._records.update(account_id, bind, pointer)
        except ConditionFailed:
            bound = self.of_identity(identity)
            return bound is not None and bound.id == account_id
        return True

    def unbind(self, account_id: str) -> None:
        if identity := self._records.get(account_id).identity:
            self._records.update(
                account_id, lambda record: setattr(record, "identity", None), Delete(_identity_key(identity))
            )
        self.revoke_all(account_id, "session")

    def delete(self, account_id: str) -> None:
        """Leaves the tombstone, for the purge of all that the account owns."""
        while True:
            item = self._records.item(account_id)
            record = self._records.parse(item)
            pointers = [_email_key(record.account.email)]
            pointers += [_identity_key(record.identity)] if record.identity else []
            tombstone = Tombstones(self._table, account_id).creation(Tombstone())
            try:
                self._table.write(Delete(item.key, item.version), tombstone, *map(Delete, pointers))
            except ConditionFailed:
                continue
            for kind in ("key", "session"):
                self.revoke_all(account_id, kind)
            return

    def issue(self, account_id: str, kind: str, credential: Credential, *also: Write) -> None:
        put = self.credentials(account_id, kind).creation(credential.id, credential, expires_at=credential.expires_at)
        self._records.write_while_exists(account_id, put, *also)

    def credentials(self, account_id: str, kind: str) -> Documents[Credential]:
        return Documents(self._table, account_path(account_id), kind, Credential)

    def revoke_all(self, account_id: str, kind: str) -> None:
        credentials = self.credentials(account_id, kind)
        credentials.delete(credential.id for credential in credentials.all())

    def _pointed_at(self, key: Key) -> Account | None:
        pointer = self._table.get(key)
        return self.find(pointer.body.decode()) if pointer else None


class Credentials:
    """Secrets of one kind. Each names its account, so that it is found with no index and goes with the account."""

    def __init__(self, table: Table, kind: str, prefix: str) -> None:
        self._table, self._kind, self._prefix = table, kind, prefix
        self._store = AccountStore(table)

    def issue(
        self, account_id: str, now: datetime, *also: Write, name: str = "", life_s: int = 0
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
        )
        self._store.issue(account_id, self._kind, credential, *also)
        return credential, secret

    def find(self, secret: str, now: float) -> tuple[Account, Credential] | None:
        account_id, digest = secret.removeprefix(f"{self._prefix}_").rpartition("_")[0], digest_of(secret)
        try:
            credential = self._store.credentials(account_id, self._kind).get(digest[:16])
        except NotFound:
            return None
        expired = credential.expires_at is not None and credential.expires_at <= now
        if expired or not secrets.compare_digest(credential.digest, digest):
            return None
        account = self._store.find(account_id)
        return (account, credential) if account else None

    def all(self, account_id: str) -> list[Credential]:
        return sorted(self._store.credentials(account_id, self._kind).all(), key=lambda each: each.created_at)

    def revoke(self, account_id: str, credential_id: str) -> None:
        self._table.delete_all([self._store.credentials(account_id, self._kind).item(credential_id).key])

    def revoke_all(self, account_id: str) -> None:
        self._store.revoke_all(account_id, self._kind)


def _email_key(email: str) -> Key:
    return Key(_DIRECTORY, f"email/{digest_of(email)}")


def _identity_key(identity: str) -> Key:
    return Key(_DIRECTORY, f"identity/{identity}")
