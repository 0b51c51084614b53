"""Keeps keys out of the errors and metadata that providers send back."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote_plus

from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.secrets import MASK, env_values, redacted, secrets_in
from promptgauge.model.wording import clipped, split_traceback
from promptgauge.providers.encoding import well_formed
from promptgauge.providers.settings import private_of, settings_of
from promptgauge.templates.prompts import texts_in

_MAX_MESSAGE_CHARS = 1000
_MAY_BE_SECRET = re.compile(r"key|token|secret|password|credential|authorization|cookie", re.I)


def keys_in(env: Mapping[str, str]) -> list[str]:
    return [*(value.strip() for name, value in env.items() if _MAY_BE_SECRET.search(name)), *secrets_in(env)]


def without_keys(text: str, known: Iterable[str] | Mapping[str, str]) -> str:
    """Also removes whatever looks like a key, since vendors quote a wrong one in part."""
    return re.sub(r"\bsk-[\w*.-]{8,}", MASK, redacted(text, known))


def _cut(text: str, limit: int) -> str:
    return clipped(re.sub(r"(?<=://)[^/\s@]+@", "", well_formed(text[: 2 * limit])), limit)


@dataclass(repr=False)
class Redactor:
    env: Mapping[str, str]
    local: LocalAccess | None
    # The secrets of the models, each with what takes its place.
    stand_ins: dict[str, str] = field(default_factory=dict)

    def add(self, *found: str) -> None:
        self.stand_ins = dict.fromkeys(found, MASK) | self.stand_ins

    def add_model(self, model: Model) -> None:
        private, settings = private_of(model, self.local), settings_of(model, self.local)
        self.add(*secrets_in(settings), *secrets_in(private.id))
        # A server echoes a header or a query's value without its name, and any of them may be a key.
        headers = settings.get("headers", {})
        for name, value in headers.items() if isinstance(headers, dict) else ():
            if str(name).lower() not in ("content-type", "accept"):
                self.add(str(value).strip())
        for text in texts_in(private.settings):
            self.add(*map(unquote_plus, re.findall(r"[?&][\w.-]+=([^&#\s]+)", text)))
        for value, tag in private.from_env:
            host = re.findall(r"^\w+://(?:[^/]*@)?([^/?#]+)", value)
            self.stand_ins |= dict.fromkeys([value, *host], tag)

    def scrub(self, message: str) -> str:
        """Error text that is safe to store: keys are removed before it is cut, so that no part of one is left."""
        message, traceback = split_traceback(self.without_secrets(message))
        parts = (_cut(message, _MAX_MESSAGE_CHARS), _cut(traceback, 3 * _MAX_MESSAGE_CHARS))
        return "\n".join(filter(None, parts))

    def without_secrets(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.without_secrets(name): self.without_secrets(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self.without_secrets(entry) for entry in data]
        return without_keys(data, self._in_env | self.stand_ins) if isinstance(data, str) else data

    @cached_property
    def _in_env(self) -> dict[str, str]:
        used = env_values(self.env, self.local.env_used if self.local else ())
        return dict.fromkeys(keys_in(self.env), MASK) | used
