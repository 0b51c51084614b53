"""What one caller's models share: connections, each provider's standing, and the secrets to keep out of errors."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_plus

from promptgauge.model.clock import Clock
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.secrets import MASK, env_values, redacted, secrets_in
from promptgauge.providers.failures import scrub
from promptgauge.providers.provider import Advice, Provider
from promptgauge.providers.settings import private_of, settings_of
from promptgauge.templates.prompts import texts_in

if TYPE_CHECKING:
    from promptgauge.providers.transport.wire import Wire

_MAY_BE_SECRET = re.compile(r"key|token|secret|password|credential|authorization|cookie", re.I)


def keys_in(env: Mapping[str, str]) -> list[str]:
    return [*(value.strip() for name, value in env.items() if _MAY_BE_SECRET.search(name)), *secrets_in(env)]


@dataclass(repr=False)
class Session:
    env: Mapping[str, str]
    clock: Clock
    deadline_s: float
    retries: int
    provider_state: ProviderState
    permit: Callable[[], Awaitable[None]] | None
    on_spend: Callable[[float], None] | None
    local: LocalAccess | None = None
    # Each with what takes its place.
    _secrets: dict[str, str] = field(default_factory=dict)
    _providers: dict[str, Provider] = field(default_factory=dict)
    _wire: "Wire | None" = None

    @property
    def wire(self) -> "Wire":
        if self._wire is None:
            from promptgauge.providers.transport.wire import Wire

            self._wire = Wire(self.env, self.deadline_s)
        return self._wire

    def provider(self, name: str, advice: Advice) -> Provider:
        name = redacted(name, self._secrets)  # a provider that halts is stored by name
        if name not in self._providers:
            self._providers[name] = Provider(
                name, advice, clock=self.clock, provider_state=self.provider_state, permit=self.permit, scrub=self.scrub
            )
        return self._providers[name]

    def spend(self, cost_usd: float | None) -> None:
        if cost_usd and self.on_spend:
            self.on_spend(cost_usd)

    def keep_secret(self, *secrets: str) -> None:
        self._secrets = dict.fromkeys(secrets, MASK) | self._secrets

    def keep_secrets_of(self, model: Model) -> None:
        private, settings = private_of(model, self.local), settings_of(model, self.local)
        self.keep_secret(*secrets_in(settings), *secrets_in(private.id))
        # A server echoes a header or a query's value without its name, and any of them may be a key.
        headers = settings.get("headers", {})
        for name, value in headers.items() if isinstance(headers, dict) else ():
            if str(name).lower() not in ("content-type", "accept"):
                self.keep_secret(str(value).strip())
        for text in texts_in(private.settings):
            self.keep_secret(*map(unquote_plus, re.findall(r"[?&][\w.-]+=([^&#\s]+)", text)))
        for value, tag in private.from_env:
            host = re.findall(r"^\w+://(?:[^/]*@)?([^/?#]+)", value)
            self._secrets |= dict.fromkeys([value, *host], tag)

    def scrub(self, message: str) -> str:
        return scrub(message, self._env_secrets | self._secrets)

    def without_secrets(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.without_secrets(name): self.without_secrets(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self.without_secrets(entry) for entry in data]
        return redacted(data, self._env_secrets | self._secrets) if isinstance(data, str) else data

    @cached_property
    def _env_secrets(self) -> dict[str, str]:
        used = env_values(self.env, self.local.env_used if self.local else ())
        return dict.fromkeys(keys_in(self.env), MASK) | used

    async def close(self) -> None:
        if self._wire:
            await self._wire.close()
            self._wire = None
