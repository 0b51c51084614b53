"""The user's own code as a model: a function, a script, a command or an HTTP service. It is never cached."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from time import perf_counter
from typing import Protocol

from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.cache.replies import ReplyKey
from promptgauge.providers.encoding import encode
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Advice, Provider
from promptgauge.providers.settings import private_of, settings_of
from promptgauge.providers.tracing.switch import tracer_for
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.references import FILE
from promptgauge.templates.render import as_json

ADVICE = Advice("its headers setting", "its address", "its url")


class OwnCode(Protocol):
    """Making one raises InvalidInput for a fault in its id or settings."""

    def check_present(self) -> None:
        """Raises if the program or file that it needs is not here."""

    async def answer(self, call: Call, provider: Provider) -> Reply: ...


def own_code(kind: str, model: Model, local: LocalAccess) -> OwnCode:
    if kind == "command":
        from promptgauge.providers.custom.command import Command

        return Command(model, local)
    if kind == "http":
        from promptgauge.providers.custom.service import Service

        return Service(model, local)
    from promptgauge.providers.custom.script import Function, Script

    return Function(model, local) if kind == "function" else Script(model, local)


def provider_name(model: Model) -> str:
    """Several services may all have the id `https`."""
    name = f"{model.name} ({model.binding})" if model.binding else model.name
    return f"{name} ({_digest(model.config)[:6]})" if "url" in model.config else name


class OwnModel:
    def __init__(self, kind: str, model: Model, provider: Provider, local: LocalAccess) -> None:
        self._own = own_code(kind, model, local)
        self._kind = kind
        self._tracer = tracer_for(local)
        self._model = model
        self._provider = provider
        retries = settings_of(model, local).get("maxRetries", provider.rules.retries)
        self._retries = int(retries) if kind == "http" else 0
        # A recording is replayed from other checkouts, so it must not depend on where this one is.
        self._name = _relative(model.name, local)
        self._private = private = private_of(model, local)
        self._identity = _relative(encode([model.id, model.label, model.config, private.identity]).decode(), local)
        self._former_identity = _former_identity(private.former or model, local)

    def key(self, call: Call, *, former: bool = False) -> ReplyKey | None:
        if self._kind == "function":
            return None
        identity = [self._former_identity] if former else [self._identity, call.messages]
        request = [*identity, call.text, sorted(call.variables.items()), call.asked, call.repeat]
        return ReplyKey(_digest(request), None, self._name)

    async def complete(self, call: Call) -> Reply:
        if self._private.lacks:
            raise Failure("final", f"{self._model.name}: {self._private.lacks}.")
        call = replace(call, text=_whole_prompt(call))

        async def answer(call: Call) -> Reply:
            started = perf_counter()
            try:
                reply = await self._own.answer(call, self._provider)
            except ScriptFailed as problem:
                raise Failure("final", problem.detail) from None
            reply.latency_ms = reply.latency_ms or round((perf_counter() - started) * 1000)
            reply.metadata, reply.metrics = self._provider.redactor.without_secrets([reply.metadata, reply.metrics])
            return reply

        traced = self._tracer and partial(self._tracer.answer, self._kind, answer, call, self._provider.redactor)
        return await self._provider.call(traced or partial(answer, call), self._retries)


def _whole_prompt(call: Call) -> str:
    """`call.text`, with the system message that was put before it."""
    if len(call.messages) > 1 and call.messages[0].get("role") == "system":
        if call.messages[1:] == [{"role": "user", "content": call.text}]:
            return f"{call.messages[0]['content']}\n\n{call.text}"
        if call.text == as_json(call.messages[1:], indent=2):
            return as_json(call.messages, indent=2)
    return call.text


def _former_identity(model: Model, local: LocalAccess) -> str:
    model_id = model.id
    if model_id.startswith(FILE):
        model_id = FILE + os.path.normpath(local.folder / model_id.removeprefix(FILE))
    return _relative(encode([model_id, model.label, model.config]).decode(), local)


def _digest(value: list[object] | Mapping[str, object]) -> str:
    return blake2b(encode(value), digest_size=16).hexdigest()


def _relative(text: str, local: LocalAccess) -> str:
    return text.replace(f"{local.folder.as_posix()}/", "")
