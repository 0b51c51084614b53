"""Accounts and their API keys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.purge_request import request_purge
from promptgauge.jobs.quota import Quota
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from promptgauge.model.inputs.suite import MAX_NAME_CHARS
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID, Account
from promptgauge.model.service.plan import Plan
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.accounts import AccountStore, Credential, Credentials
from promptgauge.storage.repositories.idempotency import IdempotencyKey
from promptgauge.storage.repositories.layout import digest_of

MAX_KEYS = 50
_LOCAL_EMAIL = "local@localhost"
_EMAIL = re.compile(r"[^@\s<>,;]{1,64}@[^@\s<>,;]{1,255}")


class ApiKey(Shape):
    id: str
    name: str
    # How the key starts. Null for one made by 0.1.0.
    prefix: str | None
    created_at: datetime


class NewApiKey(ApiKey):
    # Shown this once: only its digest is stored.
    api_key: str


class AccountStatus(Account):
    limits: Plan
    # Null when the plan has no limit.
    remaining_this_minute: int | None
    seconds_left_this_minute: int


class Accounts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store = AccountStore(backend.table)
        self._keys = Credentials(backend.table, "key", "pg")

    def add(self, email: str, plan: str) -> Account:
        email = email.strip().lower()
        if not _EMAIL.fullmatch(email) or not email.isprintable() or email == _LOCAL_EMAIL:
            raise InvalidInput(f"{email[:100]!r} is not an email address.")
        account = Account(id=new_id(), email=email, plan=self._known(plan), created_at=self._backend.clock.stamp())
        self._store.create(account)
        return account

    def local(self) -> Account:
        """The owner of this machine's runs, made on demand."""
        if account := self._store.find(LOCAL_ACCOUNT_ID):
            return account
        with suppress(Conflict):
            now = self._backend.clock.stamp()
            self._store.create(Account(id=LOCAL_ACCOUNT_ID, email=_LOCAL_EMAIL, plan="owner", created_at=now))
        return self.get(LOCAL_ACCOUNT_ID)

    def get(self, account_id: str) -> Account:
        if account := self._store.find(account_id):
            return account
        raise NotFound(f"There is no account with the id {account_id}.")

    def by_email(self, email: str) -> Account | None:
        return self._store.of_email(email.strip().lower())

    def named(self, email_or_id: str) -> Account:
        if "@" not in email_or_id:
            return self.get(email_or_id)
        if account := self.by_email(email_or_id):
            return account
        raise NotFound(f"There is no account for {email_or_id}.")

    def all(self) -> Iterator[Account]:
        return self._store.all()

    def status(self, account: Account) -> AccountStatus:
        plan = self._backend.plan_of(account)
        quota = Quota(self._backend, account.id, plan)
        return AccountStatus(
            **dict(account),
            limits=plan,
            remaining_this_minute=quota.remaining(),
            seconds_left_this_minute=quota.seconds_left(),
        )

    def change_plan(self, account_id: str, plan: str) -> Account:
        self._known(plan)
        return self._store.update(account_id, lambda account: setattr(account, "plan", plan))

    def delete(self, account_id: str) -> None:
        """Its keys and sessions stop working at once. The purge then removes all that it owned."""
        self._store.delete(account_id)
        request_purge(self._backend, account_id)

    def by_identity(self, issuer: str, subject: str) -> Account | None:
        return self._store.of_identity(_identity(issuer, subject))

    def bind(self, account_id: str, issuer: str, subject: str) -> None:
        """An account takes one OIDC identity, once."""
        if account_id == LOCAL_ACCOUNT_ID or not self._store.bind(account_id, _identity(issuer, subject)):
            raise Forbidden("This email's account belongs to another identity. Ask the operator.")

    def unbind(self, account_id: str) -> None:
        """Ends its sessions. The next identity with its verified email takes it."""
        self._store.unbind(account_id)

    def create_key(self, account_id: str, name: str = "", idempotency: str | None = None) -> NewApiKey:
        """Requests with the same `idempotency` make one key."""
        name = name.strip()
        if len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise InvalidInput(f"name: use one line of up to {MAX_NAME_CHARS} characters.")
        if len(self._keys.all(account_id)) >= MAX_KEYS:
            raise InvalidInput(f"An account can have up to {MAX_KEYS} API keys. Revoke one first.")
        now = self._backend.clock.stamp()
        claim = IdempotencyKey(self._backend.table, account_id, idempotency, "key").claim("", now.timestamp())
        try:
            key, secret = self._keys.issue(account_id, now, *claim, name=name)
        except ConditionFailed:
            advice = "A key is shown only once. If you did not copy it, revoke it and create another."
            raise Conflict(advice, title="This key has already been created") from None
        return NewApiKey(**dict(_described(key)), api_key=secret)

    def keys(self, account_id: str) -> list[ApiKey]:
        return [_described(key) for key in self._keys.all(account_id)]

    def revoke_key(self, account_id: str, key_id: str) -> None:
        self._keys.revoke(account_id, key_id)

    def authenticate(self, api_key: str) -> Account:
        if found := self._keys.find(api_key, self._backend.clock.now()):
            return found[0]
        raise Unauthorized("This API key is unknown here, or has been revoked.")

    def _known(self, plan: str) -> str:
        if plan not in self._backend.settings.plans:
            raise InvalidInput(
                f"There is no plan named {plan!r}. Choose one of {', '.join(self._backend.settings.plans)}."
            )
        return plan


def _described(key: Credential) -> ApiKey:
    return ApiKey(id=key.id, name=key.name, prefix=key.prefix, created_at=key.created_at)


def _identity(issuer: str, subject: str) -> str:
    return digest_of(f"{issuer}\n{subject}")
