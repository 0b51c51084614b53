"""Accounts and their API keys."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from promptgauge.accounts.sign_ins import LOCAL_EMAIL, SignIns, email_address
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.purge_request import request_purge
from promptgauge.jobs.quota import Quota
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, InvalidInput, NotFound, Unauthorized
from promptgauge.model.inputs.suite import MAX_NAME_CHARS
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID, Account
from promptgauge.model.service.member import Member, Role, SignedIn
from promptgauge.model.service.plan import Plan
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.accounts import AccountStore, Credential, Credentials
from promptgauge.storage.repositories.idempotency import IdempotencyKey

MAX_KEYS = 50


class ApiKey(Shape):
    id: str
    name: str
    # How the key starts. Null for one made by 0.1.0.
    prefix: str | None
    created_at: datetime
    member_id: str
    # Set if it may do less than its member.
    role: Role | None


class NewApiKey(ApiKey):
    # Shown this once: only its digest is stored.
    api_key: str


class AccountStatus(Account):
    # The caller, with the role that their key or session has.
    member: Member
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
        email = email_address(email)
        account = Account(id=new_id(), email=email, plan=self._known(plan), created_at=self._backend.clock.stamp())
        self._store.create(account)
        return account

    def local(self) -> Account:
        """The owner of this machine's runs, made on demand."""
        if account := self._store.find(LOCAL_ACCOUNT_ID):
            return account
        with suppress(Conflict):
            now = self._backend.clock.stamp()
            self._store.create(Account(id=LOCAL_ACCOUNT_ID, email=LOCAL_EMAIL, plan="owner", created_at=now))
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

    def status(self, caller: SignedIn) -> AccountStatus:
        account = caller.account
        plan = self._backend.plan_of(account)
        quota = Quota(self._backend, account.id, plan)
        return AccountStatus(
            **dict(account),
            member=caller.member.model_copy(update={"role": caller.role}),
            limits=plan,
            remaining_this_minute=quota.remaining(),
            seconds_left_this_minute=quota.seconds_left(),
        )

    def change_plan(self, account_id: str, plan: str) -> Account:
        self._known(plan)
        return self._store.update(account_id, lambda account: setattr(account, "plan", plan))

    def delete(self, account_id: str) -> None:
        """Its keys and sessions stop working at once. The purge then removes all that it owned."""
        for member in self._store.records.get(account_id).everyone():
            SignIns(self._backend).leave(member.email, account_id)
        self._store.delete(account_id)
        request_purge(self._backend, account_id)

    def create_key(
        self,
        account_id: str,
        name: str = "",
        idempotency: str | None = None,
        *,
        member_id: str | None = None,
        role: Role | None = None,
    ) -> NewApiKey:
        """By default it is the first person's. Requests with the same `idempotency` make one key."""
        member_id = member_id or account_id
        if self._store.records.get(account_id).member(member_id) is None:
            raise NotFound("The account's first person is no longer a member. Name one who is, with --member.")
        name = name.strip()
        if len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise InvalidInput(f"name: use one line of up to {MAX_NAME_CHARS} characters.")
        if len(self._keys.all(account_id, member_id)) >= MAX_KEYS:
            raise InvalidInput(f"A member can have up to {MAX_KEYS} API keys. Revoke one first.")
        now = self._backend.clock.stamp()
        claim = IdempotencyKey(self._backend.table, account_id, idempotency, "key").claim("", now.timestamp())
        try:
            key, secret = self._keys.issue(account_id, member_id, now, *claim, name=name, role=role)
        except ConditionFailed:
            advice = "A key is shown only once. If you did not copy it, revoke it and create another."
            raise Conflict(advice, title="This key has already been created") from None
        return NewApiKey(**dict(_described(key, account_id)), api_key=secret)

    def keys(self, account_id: str, member_id: str | None = None) -> list[ApiKey]:
        """By default, every member's."""
        return [_described(key, account_id) for key in self._keys.all(account_id, member_id)]

    def revoke_key(self, account_id: str, key_id: str) -> None:
        self._keys.revoke(account_id, key_id)

    def authenticate(self, api_key: str) -> SignedIn:
        if found := self._keys.find(api_key, self._backend.clock.now()):
            return found[0]
        raise Unauthorized("This API key is unknown here, or has been revoked.")

    def _known(self, plan: str) -> str:
        if plan not in self._backend.settings.plans:
            raise InvalidInput(
                f"There is no plan named {plan!r}. Choose one of {', '.join(self._backend.settings.plans)}."
            )
        return plan


def _described(key: Credential, account_id: str) -> ApiKey:
    return ApiKey.model_validate(dict(key) | {"member_id": key.member_id or account_id}, extra="ignore")
