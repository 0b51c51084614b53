"""Sign-ins to the web app. They live on the server, so that signing out or deleting the account ends them."""

from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import NotFound
from promptgauge.model.service.account import Account
from promptgauge.storage.repositories.accounts import Credentials

SESSION_LIFE_S = 14 * 24 * 3600


class Sessions:
    def __init__(self, backend: Backend) -> None:
        self._clock = backend.clock
        self._sessions = Credentials(backend.table, "session", "pgs")

    def open(self, account_id: str) -> str:
        """Returns the token for the cookie."""
        return self._sessions.issue(account_id, self._clock.stamp(), life_s=SESSION_LIFE_S)[1]

    def resolve(self, token: str) -> Account | None:
        found = self._sessions.find(token, self._clock.now())
        return found[0] if found else None

    def close(self, token: str) -> None:
        if found := self._sessions.find(token, self._clock.now()):
            with suppress(NotFound):
                self._sessions.revoke(found[0].id, found[1].id)

    def close_all(self, account_id: str) -> None:
        self._sessions.revoke_all(account_id)
