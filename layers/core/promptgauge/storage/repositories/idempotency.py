"""Idempotency keys: a request that starts paid work, sent twice, starts it once."""

from promptgauge.model.errors import Conflict
from promptgauge.storage.backends.table import ABSENT, Item, Key, Put, Table
from promptgauge.storage.repositories.layout import account_path, digest_of

_LIFE_S = 7 * 24 * 3600


class IdempotencyKey:
    """`request` is all that the caller asked for, as text. With no key, every request is new."""

    def __init__(self, table: Table, account_id: str, key: str | None, request: str) -> None:
        self._table = table
        self._key = Key(account_path(account_id), f"once/{digest_of(key)}") if key else None
        self._request = digest_of(request).encode()

    def earlier(self) -> str | None:
        """What the first request with this key left: the id of its run or sweep, say."""
        item = self._table.get(self._key) if self._key else None
        if item is None:
            return None
        request, _, outcome = item.body.partition(b" ")
        if request != self._request:
            raise Conflict(
                "This Idempotency-Key came with a different request before. Use a new key for a new request."
            )
        return outcome.decode()

    def claim(self, outcome: str, now: float) -> list[Put]:
        """Writes to make with the work's own, which fail if another request has claimed the key."""
        if self._key is None:
            return []
        return [Put(Item(self._key, self._request + b" " + outcome.encode(), expires_at=int(now) + _LIFE_S), ABSENT)]
