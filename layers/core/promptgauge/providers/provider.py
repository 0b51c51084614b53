"""One provider in a run: its connections, how fast each model is called, what is tried again, and when to stop."""

import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
    # In place of `deadline_s`, for the service tier whose calls wait in a queue.
    flex_deadline_s: float | None = None


@dataclass
class _RateLimit:
    """Vendors set one for each model."""

    # What is halted when it is used up.
    name: str
    pace: Pace
    refusing_since: float | None = None


class Provider:
    def __init__(self, name: str, advice: Advice, rules: CallRules, env: Mapping[str, str], redactor: Redactor) -> None:
        self.rules = rules
        self.redactor = redactor
        self._name = name
        self._advice = advice
        self.env = env
        self._halted = rules.provider_state.halted
        self._limits: dict[str, _RateLimit] = {}
        self._transport: Transport | None = None
        self._reached = False
        self._failed_connections = 0

    @property
    def transport(self) -> "Transport":
        if self._transport is None:
            from promptgauge.providers.transport.client import Transport

            self._transport = Transport(self.env, self.rules.deadline_s)
        return self._transport

    def spend(self, cost_usd: float | None) -> None:
        if cost_usd and self.rules.on_spend:
            self.rules.on_spend(cost_usd)

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def call(self, attempt: Callable[[], Awaitable[T]], retries: int, model: str = "") -> T:
        """Raises CallFailed, or the Failure of a rejected request, which the caller may be able to mend."""
        if not (limit := self._limits.get(model)):
            name = f"{model} at {self._name}" if model else self._name
            limit = self._limits[model] = _RateLimit(name, Pace(self.rules.clock))
        check_not_halted = partial(self._check_not_halted, limit)
        tries = 0
        while True:
            check_not_halted()
            # A probe is likely to be refused, so it never takes one of a call's last three tries.
            turn = await limit.pace.turn(may_probe=tries < max(retries - 2, 1), check=check_not_halted)
            tries += 1
            refused = False
            try:
                if self.rules.permit:
                    await self.rules.permit()
                    check_not_halted()
                outcome = await attempt()
            except Failure as failure:
                self._take_in(failure, tries, retries)
                self._take_in_for_model(failure, limit)
                wait_s = _wait_s(failure, tries)
                if refused := failure.cause == "limited":
                    limit.pace.refused(turn, wait_s)
                if failure.cause == "rejected":
                    raise
                if failure.cause == "final" or tries > retries or wait_s > MAX_WAIT_S:
                    raise CallFailed(self.redactor.scrub(_last_words(failure))) from None
            else:
                self._reached, self._failed_connections, limit.refusing_since = True, 0, None
                return outcome
            finally:
                if not refused:
                    limit.pace.ended(turn)
            await self.rules.clock.sleep(wait_s)

    def _take_in(self, failure: Failure, tries: int, retries: int) -> None:
        key_source, host, address_source = self._advice
        if failure.cause == "untrusted":
            advice = "If you know its issuer, add that to the system's store, or name it in SSL_CERT_FILE."
            self._halt(f"showed a certificate for {host} that is not trusted. {advice}", failure)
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

    def _take_in_for_model(self, failure: Failure, limit: _RateLimit) -> None:
        halt, key_source = partial(self._halt, failure=failure, name=limit.name), self._advice.key_source
        if failure.cause == "model":
            halt(f"cannot be called with {key_source}. Check its id, the region and your access to it.")
        if failure.cause == "daily":
            halt(f"has reached its daily limit for {key_source}. Try again tomorrow.")
        if failure.cause != "limited":
            return
        now = self.rules.clock.now()
        if limit.refusing_since is None:
            limit.refusing_since = now
        over = f"It is over its rate limit for {key_source}; try again later."
        if failure.wait_s and failure.wait_s > MAX_WAIT_S:
            halt(f"asks for a wait of {failure.wait_s:.0f} seconds. {over}")
        if now - limit.refusing_since > _MAX_REFUSING_S:
            halt(f"has refused every call for {now - limit.refusing_since:.0f} seconds. {over}")

    def _halt(self, why: str, failure: Failure, name: str | None = None) -> NoReturn:
        """Halts the whole provider, unless `name` is that of one model."""
        name = name or self._name
        message = self.redactor.scrub(f"{name} {why} ({failure.message})")
        raise CallFailed(self._halted.setdefault(name, message)) from None

    def _check_not_halted(self, limit: _RateLimit) -> None:
        if self._halted and (why := self._halted.get(self._name) or self._halted.get(limit.name)):
            raise CallFailed(why)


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
