"""Sign-ins to the web app. They live on the server, so that signing out or deleting the account ends them."""

from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import NotFound
from promptgauge.model.service.member import SignedIn
from promptgauge.storage.repositories.accounts import Credentials

SESSION_LIFE_S = 14 * 24 * 3600


class Sessions:
    def __init__(self, backend: Backend) -> None:
        self._clock = backend.clock
        self._sessions = Credentials(backend.table, "session", "pgs")

    def open(self, account_id: str, member_id: str | None = None, *, life_s: int = SESSION_LIFE_S) -> str:
        """Returns the token for the cookie. By default, of the account's first person."""
        return self._sessions.issue(account_id, member_id or account_id, self._clock.stamp(), life_s=life_s)[1]

    def life_left_s(self, token: str) -> int:
        now = self._clock.now()
        found = self._sessions.find(token, now)
        return max(1, int(found[1].expires_at or 0) - int(now)) if found else 1

    def resolve(self, token: str) -> SignedIn | None:
        found = self._sessions.find(token, self._clock.now())
        return found[0] if found else None

    def close(self, token: str) -> None:
        if found := self._sessions.find(token, self._clock.now()):
            with suppress(NotFound):
                self._sessions.revoke(found[0].account.id, found[1].id)

    def close_all(self, account_id: str, member_id: str | None = None) -> None:
        self._sessions.revoke_all(account_id, member_id or account_id)
