"""A model at a vendor, or at any server that speaks OpenAI's protocol."""

from collections.abc import Callable
from functools import cached_property
from hashlib import blake2b
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import OWN_SERVER, Model
from promptgauge.providers.cache.replies import ReplyKey
from promptgauge.providers.encoding import encode
from promptgauge.providers.failures import Failure, blamed_setting, failure_of
from promptgauge.providers.provider import Provider
from promptgauge.providers.settings import ADDRESSES, ModelSettings, check_settings, private_of, sent_part, standardise
from promptgauge.providers.vendors.bodies import completion_body, embedding_body, with_added
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.prices import CHARS_A_TOKEN, Price, price_of
from promptgauge.providers.vendors.replies import (
    TokenUsage,
    chat_output,
    read_json,
    responses_output,
    usage_of,
    vectors_of,
)
from promptgauge.providers.vendors.table import Api

if TYPE_CHECKING:
    from promptgauge.providers.transport.client import Route

T = TypeVar("T")


class VendorModel:
    def __init__(self, model: Model, endpoint: Endpoint, provider: Provider, local: LocalAccess | None) -> None:
        self._model = model
        self._endpoint = endpoint
        self._provider = provider
        self._hosted = local is None
        self._retries = int(endpoint.settings.get("maxRetries", provider.rules.retries))
        if self._hosted:
            self._retries = min(self._retries, provider.rules.retries)  # the plan's number is a ceiling
        self._routes: dict[Api, Route] = {}
        # A recording leaves out addresses and keys, but must tell apart two servers that a suite gives one model id.
        private = private_of(model, local)
        server = model.label or [private.identity, *map(model.config.get, OWN_SERVER)]
        self._identity = encode([endpoint.target, server if endpoint.settings.keys() & OWN_SERVER else ""])
        self._place = encode([endpoint.address.geturl(), endpoint.headers])
        self._former = private.former or model

    def key(self, call: Call, *, former: bool = False) -> ReplyKey:
        """Made before the request is fitted to a server, which depends on the environment and on what was learned."""
        return self._key([call.messages, sorted({**call.added, **self._asked(call)}.items()), call.repeat], former)

    def embedding_key(self, texts: list[str], *, former: bool = False) -> ReplyKey:
        return self._key(embedding_body(self._endpoint, texts), former)

    async def complete(self, call: Call) -> Reply:
        api = self._endpoint.target.api
        if api == "embeddings":
            raise CallFailed(f"{self._model.id} makes embeddings, and cannot answer a prompt.")
        asked, provider_state = self._asked(call), self._provider.rules.provider_state
        while True:
            settings, added = with_added(
                self._endpoint, asked, call.added, provider_state.dropped.get(self._model.id, [])
            )
            body = encode(completion_body(self._endpoint, call.messages, settings))
            try:
                output, reply = await self._post(api, body, chat_output if api == "chat" else responses_output)
            except Failure as rejection:
                if not (name := blamed_setting(rejection.message, added)):
                    raise
                if name not in (dropped := provider_state.dropped.setdefault(self._model.id, [])):
                    dropped.append(name)
            else:
                reply.text, reply.tool_calls, reply.finish_reason, reply.reasoning = output
                self._spend_unreported(reply, len(call.text))
                return reply

    async def embed(self, texts: list[str]) -> tuple[list[list[float]], Reply]:
        body = encode(embedding_body(self._endpoint, texts))
        vectors, reply = await self._post("embeddings", body, lambda data: vectors_of(data, len(texts)))
        self._spend_unreported(reply, sum(map(len, texts)))
        return vectors, reply

    async def _post(self, api: Api, body: bytes, read: Callable[[dict[str, Any]], T]) -> tuple[T, Reply]:
        provider = self._provider
        route = self._routes.get(api) or self._route(api)

        async def attempt() -> tuple[T, Reply]:
            started = perf_counter()
            response, content = await provider.transport.send(route, body)
            latency_ms = round((perf_counter() - started) * 1000)
            if response.status != 200:
                raise failure_of(response.status, response.headers, content, provider.rules.clock.now())
            data = read_json(content)
            usage = usage_of(data)
            cost_usd = self._cost(usage)
            provider.spend(cost_usd)
            answered_by = name if isinstance(name := data.get("model"), str) else None
            return read(data), Reply("", answered_by, latency_ms, usage.total_tokens, cost_usd)

        return await provider.call(attempt, self._retries)

    def _route(self, api: Api) -> "Route":
        if self._endpoint.lacks:
            raise CallFailed(self._endpoint.lacks)
        self._routes[api] = self._provider.transport.route("POST", self._endpoint.url(api), self._endpoint.headers)
        return self._routes[api]

    def _asked(self, call: Call) -> ModelSettings:
        if not call.asked:
            return self._endpoint.sent
        asked = standardise(call.asked)
        check_settings(self._model.id, asked, hosted=self._hosted)
        return {**self._endpoint.sent, **sent_part(asked)}

    def _key(self, request: object, former: bool) -> ReplyKey:
        identity = self._former_identity() if former else b"2" + self._identity
        digest = blake2b(identity + encode(request), digest_size=16)
        recorded = digest.hexdigest()
        digest.update(self._place)
        return ReplyKey(recorded, digest.digest(), self._model.name)

    def _former_identity(self) -> bytes:
        model, own_server = self._former, self._endpoint.settings.keys() & {*ADDRESSES, "headers"}
        return encode([self._endpoint.target, (model.label or model.binding or model.config) if own_server else ""])

    def _cost(self, usage: TokenUsage) -> float | None:
        if usage.cost_usd is not None or usage.input_tokens is None or usage.output_tokens is None or not self._price:
            return usage.cost_usd
        return self._price.of(usage.input_tokens, usage.output_tokens, usage.cached_tokens)

    def _spend_unreported(self, reply: Reply, sent_chars: int) -> None:
        """A provider that reports no usage still bills, so a cost cap goes by the length of the text."""
        if reply.cost_usd is None and self._price:
            self._provider.spend(self._price.of(sent_chars // CHARS_A_TOKEN + 1, len(reply.text) // CHARS_A_TOKEN + 1))

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self._endpoint)
