"""One provider in a run: its connections, how fast it is called, what is tried again, and when to stop."""

import random
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeVar

from promptgauge.model.clock import Clock
from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import ProviderState
from promptgauge.providers.failures import Failure
from promptgauge.providers.pace import Pace
from promptgauge.providers.secrets import Redactor

if TYPE_CHECKING:
    from promptgauge.providers.transport.client import Transport

T = TypeVar("T")

MAX_WAIT_S = 120.0
_MAX_REFUSING_S = 180.0
_FIRST_BACKOFF_S = 0.15
_MAX_BACKOFF_S = 30.0
_TRIES_TO_CONNECT = 3


class Advice(NamedTuple):
    """What the user should change when the key or the address is at fault."""

    key_source: str
    host: str
    address_source: str


class CallRules(NamedTuple):
    """What holds for all of one caller's providers."""

    clock: Clock
    deadline_s: float
    retries: int
    provider_state: ProviderState
    permit: Callable[[], Awaitable[None]] | None = None
    on_spend: Callable[[float], None] | None = None


class Provider:
    def __init__(self, name: str, advice: Advice, rules: CallRules, env: Mapping[str, str], redactor: Redactor) -> None:
        self.rules = rules
        self.redactor = redactor
        self._name = name
        self._advice = advice
        self._env = env
        self._halted = rules.provider_state.halted
        self._pace = Pace(rules.clock)
        self._transport: Transport | None = None
        self._reached = False
        self._failed_connections = 0
        self._refusing_since: float | None = None

    @property
    def transport(self) -> "Transport":
        if self._transport is None:
            from promptgauge.providers.transport.client import Transport

            self._transport = Transport(self._env, self.rules.deadline_s)
        return self._transport

    def spend(self, cost_usd: float | None) -> None:
        if cost_usd and self.rules.on_spend:
            self.rules.on_spend(cost_usd)

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def call(self, attempt: Callable[[], Awaitable[T]], retries: int) -> T:
        """Raises CallFailed, or the Failure of a rejected request, which the caller may be able to mend."""
        tries = 0
        while True:
            self._check_not_halted()
            # A probe is likely to be refused, so it never takes one of a call's last three tries.
            turn = await self._pace.turn(may_probe=tries < max(retries - 2, 1), check=self._check_not_halted)
            tries += 1
            refused = False
            try:
                if self.rules.permit:
                    await self.rules.permit()
                    self._check_not_halted()
                outcome = await attempt()
            except Failure as failure:
                self._take_in(failure, tries, retries)
                wait_s = _wait_s(failure, tries)
                if refused := failure.cause == "limited":
                    self._pace.refused(turn, wait_s)
                if failure.cause == "rejected":
                    raise
                if failure.cause == "final" or tries > retries or wait_s > MAX_WAIT_S:
                    raise CallFailed(self.redactor.scrub(_last_words(failure))) from None
            else:
                self._reached, self._failed_connections, self._refusing_since = True, 0, None
                return outcome
            finally:
                if not refused:
                    self._pace.ended(turn)
            await self.rules.clock.sleep(wait_s)

    def _take_in(self, failure: Failure, tries: int, retries: int) -> None:
        key_source, host, address_source = self._advice
        if failure.cause == "unreachable":
            self._failed_connections += 1
            # One that has answered before gets every retry, since it may only be restarting.
            lost = tries > retries and self._failed_connections >= _TRIES_TO_CONNECT
            if lost if self._reached else tries >= min(retries + 1, _TRIES_TO_CONNECT):
                self._halt(f"cannot be reached at {host}. Check {address_source} and the network.", failure)
            return
        self._reached, self._failed_connections = True, 0
        if failure.cause == "key":
            self._halt(f"rejected the key. Check {key_source}.", failure)
        if failure.cause == "credit":
            self._halt(f"has no credit left for the key in {key_source}. Add credit, then try again.", failure)
        if failure.cause == "daily":
            self._halt(f"has reached the daily limit of the key in {key_source}. Try again tomorrow.", failure)
        if failure.cause == "limited":
            self._take_in_refusal(failure)

    def _take_in_refusal(self, failure: Failure) -> None:
        now = self.rules.clock.now()
        if self._refusing_since is None:
            self._refusing_since = now
        limit = f"The key in {self._advice.key_source} is over its rate limit; try again later."
        if failure.wait_s and failure.wait_s > MAX_WAIT_S:
            self._halt(f"asks for a wait of {failure.wait_s:.0f} seconds. {limit}", failure)
        if now - self._refusing_since > _MAX_REFUSING_S:
            self._halt(f"has refused every call for {now - self._refusing_since:.0f} seconds. {limit}", failure)

    def _halt(self, why: str, failure: Failure) -> NoReturn:
        message = self.redactor.scrub(f"{self._name} {why} ({failure.message})")
        raise CallFailed(self._halted.setdefault(self._name, message)) from None

    def _check_not_halted(self) -> None:
        if self._name in self._halted:
            raise CallFailed(self._halted[self._name])


def _wait_s(failure: Failure, tries: int) -> float:
    if failure.wait_s:
        return failure.wait_s
    # A limit that names no wait is usually counted by the minute, so its retries have to span one.
    first_s = 2.0 if failure.cause == "limited" and failure.wait_s is None else _FIRST_BACKOFF_S
    return min(first_s * 3.0 ** min(tries - 1, 10), _MAX_BACKOFF_S) * random.uniform(1, 1.25)


def _last_words(failure: Failure) -> str:
    if failure.cause == "limited" and "limit" not in failure.message.lower():
        return f"{failure.message} (rate limit reached)"
    return failure.message
