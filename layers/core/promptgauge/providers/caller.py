"""The one way to call a model: from the cache or recording if it is there, and else from its provider."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from pydantic_core import from_json

from promptgauge.model.clock import Clock
from promptgauge.model.errors import CallFailed, InvalidInput, SetupError
from promptgauge.model.inputs.attachment import ReadAttachment
from promptgauge.model.inputs.call import Call, ProviderState, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import DEFAULT_EMBEDDER, Model
from promptgauge.model.secrets import redacted
from promptgauge.model.transcript import Span, steps_from_data
from promptgauge.providers.answers import keep_answer, limit_advice
from promptgauge.providers.cache.replies import ReplyCache, ReplyKey
from promptgauge.providers.catalogue import Kind, check_model, kind_of, other_default, settled
from promptgauge.providers.encoding import encode, well_formed
from promptgauge.providers.failures import Failure
from promptgauge.providers.provider import Advice, CallRules, Provider
from promptgauge.providers.secrets import Redactor
from promptgauge.providers.transport.addresses import host_of
from promptgauge.providers.vendors.endpoint import endpoint_of
from promptgauge.providers.vendors.model import VendorModel

T = TypeVar("T")

_FLUSH_AFTER_S = 0.08
_MAX_KNOWN_MODELS = 512
_FIELDS = {
    "text": "text",
    "answeredBy": "answered_by",
    "latencyMs": "latency_ms",
    "totalTokens": "total_tokens",
    "costUsd": "cost_usd",
    "toolCalls": "tool_calls",
    "structured": "structured",
    "metadata": "metadata",
    "finishReason": "finish_reason",
    "reasoning": "reasoning",
    "transcript": "transcript",
    "metrics": "metrics",
    "spans": "spans",
}


class Embedding(NamedTuple):
    vectors: list[list[float]]
    cost_usd: float | None
    cached: bool = False


def _embedding(kept: dict[str, Any]) -> Embedding:
    return Embedding(kept.get("vectors", []), kept.get("costUsd"), cached=True)


def _reply(kept: dict[str, Any]) -> Reply:
    fields = {attribute: kept[name] for name, attribute in _FIELDS.items() if name in kept}
    if "transcript" in fields:
        fields["transcript"] = steps_from_data(fields["transcript"])
    if "spans" in fields:
        fields["spans"] = [Span.model_validate(span) for span in fields["spans"]]
    return Reply(cached=True, **{"text": "", **fields})


class Answerer(Protocol):
    def key(self, call: Call, *, former: bool = False) -> ReplyKey | None:
        """None if its replies are neither cached nor recorded. The `former` key is that of a recording by 0.1.0."""

    async def complete(self, call: Call) -> Reply: ...


class Caller:
    """`permit` is awaited before each real attempt. `on_spend` gets the cost of each billed reply, usable or not."""

    def __init__(
        self,
        env: Mapping[str, str],
        local: LocalAccess | None,
        *,
        clock: Clock,
        deadline_s: float,
        retries: int,
        flex_deadline_s: float | None = None,
        provider_state: ProviderState,
        cache: ReplyCache | None = None,
        permit: Callable[[], Awaitable[None]] | None = None,
        on_spend: Callable[[float], None] | None = None,
        read_attachment: ReadAttachment | None = None,
    ) -> None:
        self._read_attachment = read_attachment
        self._env = env
        self._local = local
        self._rules = CallRules(clock, deadline_s, retries, provider_state, permit, on_spend, flex_deadline_s)
        self._redactor = Redactor(env, local)
        self._providers: dict[str, Provider] = {}
        self._cache = cache if cache and not cache.idle else None
        self._known: dict[str, list[tuple[Model, Answerer | None]]] = {}
        self._flush_timer: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._flush_timer:
            self._flush()
        for provider in self._providers.values():
            await provider.close()

    async def complete(self, call: Call, accept: Callable[[str], object] | None = None) -> Reply:
        """Raises CallFailed.

        `accept` is for a reader that needs the whole reply, as of a judge: one that was cut off is then a failure.
        A reply that `accept` raises on is not cached, and that exception passes through.
        """
        answerer = self._answerer(call.model)
        call = await self._with_files(call, answerer) if call.attachments else call
        if answerer is None:
            echoed = Reply(well_formed(call.text), "echo", cost_usd=0.0)
            if accept:
                accept(echoed.text)
            return echoed

        def usable(reply: Reply) -> Reply:
            try:
                keep_answer(reply, call)
            except Failure as problem:
                raise self._failed(problem) from None
            if accept:
                if reply.finish_reason == "length":
                    raise CallFailed(f"{call.model.name} was cut off at its token limit. {limit_advice(call)}")
                accept(reply.text)
            return reply

        def read(kept: dict[str, Any]) -> Reply:
            return usable(_reply(kept))

        try:
            key = answerer.key(call) if self._cache else None
        except InvalidInput as problem:
            raise self._failed(problem) from None
        if key and (reply := self._kept(key, call.model, lambda other: partial(other.key, call), read, call.fresh)):
            return reply
        try:
            reply = await answerer.complete(call)
        except (Failure, InvalidInput) as problem:
            raise self._failed(problem) from None
        usable(reply)
        if key:
            dropped = self._rules.provider_state.dropped.get(call.model.id) if call.added else None
            self._keep(key, reply, dropped=dropped)
        return reply

    async def embed(self, model: Model | None, texts: list[str]) -> Embedding:
        model = settled(model or Model(id=DEFAULT_EMBEDDER), self._env)
        answerer = self._answerer(model)
        if not isinstance(answerer, VendorModel):
            raise CallFailed(f"{model.name} cannot make embeddings. Name a model such as openai:embedding:MODEL.")
        key = answerer.embedding_key(texts) if self._cache else None
        if key and (kept := self._kept(key, model, lambda other: partial(other.embedding_key, texts), _embedding)):
            return kept
        try:
            vectors, reply = await answerer.embed(texts)
        except (Failure, InvalidInput) as problem:
            raise self._failed(problem) from None
        if key:
            self._keep(key, reply, vectors=vectors)
        return Embedding(vectors, reply.cost_usd)

    async def _with_files(self, call: Call, answerer: Answerer | None) -> Call:
        from promptgauge.providers.attachments import attached, read_attached

        urls = await asyncio.to_thread(read_attached, call.attachments, self._read_attachment, self._local)
        return attached(call, urls, own_code=not isinstance(answerer, VendorModel)) if answerer else call

    def _answerer(self, model: Model) -> Answerer | None:
        """None for `echo`, which asks nobody."""
        # Cases that name their own judge each bring an equal copy of it.
        known = self._known.setdefault(model.id, [])
        for seen, answerer in known:
            if seen is model or seen == model:
                return answerer
        try:
            check_model(model, self._env, self._local, need_key=False)
            kind = kind_of(model, self._local)
            answerer = None if kind == "echo" else self._make_answerer(kind, model)
        except (InvalidInput, SetupError) as problem:
            raise self._failed(problem) from None
        known.append((model, answerer))
        del known[:-_MAX_KNOWN_MODELS]
        return answerer

    def _make_answerer(self, kind: Kind, model: Model) -> Answerer:
        self._redactor.add_model(model)
        if kind == "vendor" or self._local is None:
            endpoint = endpoint_of(model, self._env, self._local)
            self._redactor.add(endpoint.key, endpoint.address.query, endpoint.address.password or "")
            advice = Advice(endpoint.key_source, host_of(endpoint.address), endpoint.address_source)
            return VendorModel(model, endpoint, self._provider(endpoint.provider, advice), self._local)
        from promptgauge.providers.custom.model import ADVICE, OwnModel, provider_name

        return OwnModel(kind, model, self._provider(provider_name(model), ADVICE), self._local)

    def _provider(self, name: str, advice: Advice) -> Provider:
        name = redacted(name, self._redactor.stand_ins)  # a provider that halts is stored by name
        if name not in self._providers:
            self._providers[name] = Provider(name, advice, self._rules, self._env, self._redactor)
        return self._providers[name]

    def _kept(
        self,
        key: ReplyKey,
        model: Model,
        keys_of: Callable[[Any], Callable[..., ReplyKey]],
        read: Callable[[dict[str, Any]], T],
        fresh: bool = False,
    ) -> T | None:
        assert self._cache
        entry = self._cache.get(key, fresh=fresh)
        if entry is None and self._cache.replay:
            answerers = map(self._answerer, filter(None, (model, other_default(model))))
            keys = (keys_of(answerer)(former=former) for answerer in answerers for former in (False, True))
            entry = next(filter(None, map(self._cache.get, keys)), None)
        if entry is None:
            if self._cache.replay:
                missing = f"The recording {self._cache.replay.name} has no reply from {model.name} to this request."
                raise CallFailed(f"{missing} If the prompt, case or settings have changed, record it again.")
            self._flush_soon()  # it may have retired a reply
            return None
        kept: dict[str, Any] = from_json(entry)
        try:
            value = read(kept)
        except Exception:
            if self._cache.replay:
                raise
            return None  # cached for a reader that asked less of it
        self._cache.used(key, entry)
        if "dropped" in kept:
            dropped = self._rules.provider_state.dropped.setdefault(model.id, [])
            dropped.extend([name for name in kept["dropped"] if name not in dropped])
        return value

    def _keep(self, key: ReplyKey, reply: Reply, **more: object) -> None:
        assert self._cache
        entry = {name: getattr(reply, attribute) for name, attribute in _FIELDS.items()} | more
        self._cache.put(key, encode({name: value for name, value in entry.items() if value is not None}))
        self._flush_soon()

    def _flush_soon(self) -> None:
        if self._flush_timer is None:
            self._flush_timer = asyncio.get_running_loop().call_later(_FLUSH_AFTER_S, self._flush)

    def _flush(self) -> None:
        if self._cache and self._flush_timer:
            self._flush_timer.cancel()
            self._flush_timer = None
            self._cache.flush()

    def _failed(self, problem: Exception) -> CallFailed:
        return CallFailed(self._redactor.scrub(str(problem)))
