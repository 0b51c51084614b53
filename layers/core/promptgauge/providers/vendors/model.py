"""A model at a vendor, or at any server that speaks a vendor's protocol."""

from dataclasses import replace
from hashlib import blake2b
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from promptgauge.model.errors import CallFailed, InvalidInput, SetupError
from promptgauge.model.inputs.call import Call, Reply
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import OWN_SERVER, Model
from promptgauge.providers.cache.replies import ReplyKey
from promptgauge.providers.encoding import encode
from promptgauge.providers.failures import Failure, blamed_setting
from promptgauge.providers.provider import Provider
from promptgauge.providers.settings import ADDRESSES, ModelSettings, check_settings, private_of, sent_part, standardise
from promptgauge.providers.vendors.bodies import embedding_body, request_of, tier_of, with_added
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.prices import CHARS_A_TOKEN, Prices
from promptgauge.providers.vendors.replies import TokenUsage, read_json

if TYPE_CHECKING:
    from promptgauge.providers.transport.client import Route
    from promptgauge.providers.vendors.protocols.protocol import Exchange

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
        self._routes: dict[object, Route] = {}
        self._prices = Prices(endpoint)
        self._signer = endpoint.signer(provider.env)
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
        endpoint, dropped_by_model = self._endpoint, self._provider.rules.provider_state.dropped
        if endpoint.target.api == "embeddings":
            raise CallFailed(f"{self._model.id} makes embeddings, and cannot answer a prompt.")
        asked = self._asked(call)
        while True:
            settings, added = with_added(endpoint, asked, call.added, dropped_by_model.get(self._model.id, []))
            tier = tier_of(settings)
            try:
                protocol, body = request_of(endpoint, call.messages, settings)
                output, reply = await self._post(protocol.exchange, body, tier)
            except (Failure, InvalidInput) as rejection:
                if not (name := blamed_setting(str(rejection), added)):
                    raise
                if name not in (dropped := dropped_by_model.setdefault(self._model.id, [])):
                    dropped.append(name)
            else:
                reply.text, reply.tool_calls, reply.finish_reason, reply.reasoning = output
                self._spend_unreported(reply, len(call.text), tier)
                return reply

    async def embed(self, texts: list[str]) -> tuple[list[list[float]], Reply]:
        from promptgauge.providers.vendors.protocols.embeddings import embedding_requests

        vectors: list[list[float]] = []
        cost_usd, reply = None, Reply("")
        for exchange, body, sent in embedding_requests(self._endpoint, embedding_body(self._endpoint, texts)):
            more, reply = await self._post(exchange, body, None)
            self._spend_unreported(reply, sum(map(len, sent)), None)
            vectors += more
            cost_usd = cost_usd if reply.cost_usd is None else (cost_usd or 0) + reply.cost_usd
        return vectors, replace(reply, cost_usd=cost_usd)

    async def _post(self, exchange: "Exchange[T]", request: dict[str, Any], tier: str | None) -> tuple[T, Reply]:
        provider, endpoint, rules = self._provider, self._endpoint, self._provider.rules
        route, body = self._route(exchange, request), encode(request)
        deadline_s = rules.flex_deadline_s if tier == "flex" else None

        async def attempt() -> tuple[T, Reply]:
            signed = await self._signed(route, body) if self._signer else route
            started, began_at = perf_counter(), rules.clock.now()
            response, content = await provider.transport.send(signed, body, deadline_s)
            latency_ms = round((perf_counter() - started) * 1000)
            if response.status != 200:
                raise exchange.failure(response.status, response.headers, content, rules.clock.now())
            data = read_json(content)
            usage = exchange.usage(data)
            cost_usd = self._cost(usage, began_at, tier)
            provider.spend(cost_usd)
            answered_by = data.get("model", endpoint.target.name if endpoint.protocol == "converse" else None)
            answered_by = answered_by if isinstance(answered_by, str) else None
            return exchange.output(data), Reply("", answered_by, latency_ms, usage.total_tokens, cost_usd)

        name = endpoint.target.name
        return await provider.call(attempt, self._retries, f"{name} (flex)" if tier == "flex" else name)

    def _route(self, exchange: "Exchange[Any]", request: dict[str, Any]) -> "Route":
        endpoint, headers = self._endpoint, exchange.headers(request) if exchange.headers else {}
        key = (exchange.path, *headers.values())
        if key not in self._routes:
            if endpoint.lacks:
                raise CallFailed(endpoint.lacks)
            url = endpoint.url(exchange.path(endpoint))
            self._routes[key] = self._provider.transport.route("POST", url, headers | endpoint.headers)
        return self._routes[key]

    async def _signed(self, route: "Route", body: bytes) -> "Route":
        """Each attempt is signed afresh, since a signature lasts only minutes."""
        assert self._signer
        try:
            headers = await self._signer.headers(str(route.url), body)
        except SetupError as problem:
            raise Failure("key", problem.detail) from None
        if token := headers.get("x-amz-security-token"):
            self._provider.redactor.add(token)
        return route._replace(headers=route.headers | headers)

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

    def _cost(self, usage: TokenUsage, began_at: float, tier: str | None) -> float | None:
        if usage.cost_usd is not None or usage.input_tokens is None or usage.output_tokens is None:
            return usage.cost_usd
        price = self._prices.at(began_at, usage.tier or tier)
        return price.of(usage.input_tokens, usage.output_tokens, usage) if price else None

    def _spend_unreported(self, reply: Reply, sent_chars: int, tier: str | None) -> None:
        """A provider that reports no usage still bills, so a cost cap goes by the length of the text."""
        if reply.cost_usd is None and (price := self._prices.at(self._provider.rules.clock.now(), tier)):
            self._provider.spend(price.of(sent_chars // CHARS_A_TOKEN + 1, len(reply.text) // CHARS_A_TOKEN + 1))
