"""The account's allowance of AI requests: one counter a minute, changed only by a conditional atomic add."""

import math

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import TooManyRequests
from promptgauge.model.service.plan import Plan
from promptgauge.storage.backends.table import Add, ConditionFailed, Key
from promptgauge.storage.repositories.layout import account_path

_COUNTER_LIFE_MINUTES = 10


class Quota:
    def __init__(self, backend: Backend, account_id: str, plan: Plan) -> None:
        self._backend = backend
        self._partition = account_path(account_id)
        self.limit = plan.requests_per_minute

    def minute(self) -> int:
        return int(self._backend.clock.now() // 60)

    def seconds_left(self) -> int:
        return math.ceil(60 - self._backend.clock.now() % 60)

    def remaining(self) -> int | None:
        """None when there is no limit."""
        if self.limit is None:
            return None
        counter = self._backend.table.get(self._key(self.minute()))
        return max(0, self.limit - (counter.total if counter else 0))

    def take(self, requests: int) -> int:
        """Takes all of them or none, and returns the minute that they came from."""
        minute = self.minute()
        if requests and not self._add(minute, requests, self.limit):
            raise TooManyRequests(
                f"This needs {requests} of the {self.limit} AI requests that the account has each minute, "
                f"and {self.remaining()} are left.",
                retry_after_s=self.seconds_left(),
            )
        return minute

    def lease(self, minute: int, up_to: int) -> int:
        """Takes as many as are left, up to a block."""
        block = up_to
        while block and not self._add(minute, block, self.limit):
            block = min(block - 1, self.remaining() or 0)
        return block

    def give_back(self, minute: int, requests: int) -> None:
        if requests:
            self._add(minute, -requests, None)

    def _add(self, minute: int, requests: int, at_most: int | None) -> bool:
        if self.limit is not None:
            try:
                self._backend.table.write(
                    Add(self._key(minute), requests, at_most, (minute + _COUNTER_LIFE_MINUTES) * 60)
                )
            except ConditionFailed:
                return False
        return True

    def _key(self, minute: int) -> Key:
        return Key(self._partition, f"quota/{minute}")


class QuotaAllowance:
    """The engine's `Allowance`. It draws on the quota a block at a time, to spare the counter a write for each call."""

    def __init__(self, quota: Quota, block: int) -> None:
        self._quota, self._block, self._left, self._minute = quota, block, 0, -1

    def wait_s(self) -> int:
        minute = self._quota.minute()
        if minute != self._minute or not self._left:
            self._minute, self._left = minute, self._quota.lease(minute, self._block)
        return 0 if self._left else self._quota.seconds_left()

    def use(self) -> None:
        self._left -= 1

    def give_back(self) -> None:
        self._quota.give_back(self._minute, self._left)
        self._left = 0
