"""What a call costs, from the model's own settings or the price list that genai-prices ships."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from promptgauge.providers.transport.addresses import is_loopback
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.table import VENDORS

CHARS_A_TOKEN = 4
# Dollars a token, each for prompts longer than so many tokens; the dearest tier comes first.
Tiers = list[tuple[int, float]]


class Price(NamedTuple):
    input: Tiers
    output: Tiers
    cached_input: Tiers

    def of(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        counts = (max(input_tokens - cached_tokens, 0), output_tokens, cached_tokens)
        return sum(
            count * next(rate for start, rate in tiers if input_tokens > start)
            for count, tiers in zip(counts, self, strict=True)
        )


def price_of(endpoint: Endpoint) -> Price | None:
    settings, target = endpoint.settings, endpoint.target
    given: list[Any] = [settings.get(name, settings.get("cost")) for name in ("inputCost", "outputCost")]
    if None not in given:
        return Price(_flat(given[0]), _flat(given[1]), _flat(given[0]))
    price_list = VENDORS[target.vendor].price_list
    if not price_list or is_loopback(endpoint.address.hostname):
        return None
    listed = _listed(price_list, target.name)
    if listed and given[0] is not None:
        return listed._replace(input=_flat(given[0]), cached_input=_flat(given[0]))
    if listed and given[1] is not None:
        return listed._replace(output=_flat(given[1]))
    return listed


@lru_cache(maxsize=256)
def _listed(price_list: str, name: str) -> Price | None:
    if price_list == "openrouter" and (name.endswith(":free") or name == "openrouter/free"):
        return Price(_flat(0), _flat(0), _flat(0))
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(name.lower(), None, price_list, None)
    except LookupError:
        return None
    prices = model.get_prices(datetime.now(UTC))
    if prices.input_mtok is None:
        return None
    cached = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    return Price(_tiers(prices.input_mtok), _tiers(prices.output_mtok or 0), _tiers(cached))


def _tiers(per_million: Any) -> Tiers:
    higher = [(tier.start, float(tier.price) / 1e6) for tier in getattr(per_million, "tiers", ())]
    return sorted(higher, reverse=True) + _flat(float(getattr(per_million, "base", per_million)) / 1e6)


def _flat(per_token: float) -> Tiers:
    return [(-1, per_token)]
