"""One installation of promptgauge, as the product's parts see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from promptgauge.model.clock import Clock
from promptgauge.model.errors import SetupError
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Driver, Job, Steps
from promptgauge.model.service.plan import Plan
from promptgauge.model.service.settings import Settings
from promptgauge.storage.backends.blobs import Blobs
from promptgauge.storage.backends.table import Table


class UserPool(Protocol):
    def invite(self, email: str) -> None:
        """Emails a new temporary password, unless this person has already chosen their own."""

    def remove(self, email: str) -> None: ...


@dataclass(frozen=True)
class Backend:
    table: Table
    blobs: Blobs
    driver: Driver
    clock: Clock
    settings: Settings
    # The operator's provider keys and addresses. A function, because on AWS they are fetched and can change.
    provider_env: Callable[[], Mapping[str, str]]
    steps_of: Callable[["Backend", Job], Steps]
    # None where people sign in through the operator's own issuer, which does its own inviting.
    user_pool: UserPool | None = None

    def plan_of(self, account: Account) -> Plan:
        try:
            return self.settings.plans[account.plan]
        except KeyError:
            raise SetupError(f"This account's plan, {account.plan!r}, no longer exists. Ask the operator.") from None
