"""What a call costs, from the model's own settings or the price list that genai-prices ships."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from promptgauge.providers.transport.addresses import is_loopback
from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.replies import TokenUsage
from promptgauge.providers.vendors.table import VENDORS

CHARS_A_TOKEN = 4
# Dollars a token, each for prompts longer than so many tokens; the dearest step comes first.
Steps = list[tuple[int, float]]
# For a model whose service tiers are not listed, by price list: what each multiplies the price by.
_USUAL_TIERS = {"flex": 0.5, "priority": 2.0, "fast": 2.0}
_TIER_FACTORS = dict.fromkeys(("openai", "azure", "aws", "google", "openrouter"), _USUAL_TIERS)


class Price(NamedTuple):
    input: Steps
    output: Steps
    cache_read: Steps
    cache_write: Steps
    hour_write: Steps

    def of(self, input_tokens: int, output_tokens: int, usage: TokenUsage | None = None) -> float:
        read, written, for_an_hour = (0, 0, 0)
        if usage:
            read, written, for_an_hour = usage.cached_tokens, usage.cache_write_tokens, usage.hour_write_tokens
        counts = (input_tokens - read - written, output_tokens, read, written - for_an_hour, for_an_hour)
        return sum(
            count * next(rate for start, rate in steps if input_tokens > start)
            for count, steps in zip(counts, self, strict=True)
            if count > 0
        )


class Prices:
    """One model's, which depend on the hour and on the service tier."""

    def __init__(self, endpoint: Endpoint) -> None:
        settings = endpoint.settings
        read, written = (settings.get(name, settings.get("cost")) for name in ("inputCost", "outputCost"))
        self._given = {
            field: _flat(rate)
            for field in Price._fields
            if (rate := written if field == "output" else read) is not None
        }
        self._list = None if is_loopback(endpoint.address.hostname) else VENDORS[endpoint.target.vendor].price_list
        self._name = endpoint.target.name

    def at(self, now: float, tier: object) -> Price | None:
        if len(self._given) == len(Price._fields):
            return Price(**self._given)
        listed = self._list and _listed(self._list, self._name, str(tier or "default"), int(now // 60))
        return listed._replace(**self._given) if listed else None


@lru_cache(maxsize=256)
def _listed(price_list: str, name: str, tier: str, minute: int) -> Price | None:
    if price_list == "openrouter" and (name.endswith(":free") or name == "openrouter/free"):
        return Price(*[_flat(0)] * len(Price._fields))
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(name.lower(), None, price_list, None)
    except LookupError:
        return None
    when = datetime.fromtimestamp(minute * 60, UTC)
    prices = model.get_prices(when, {"service_tier": tier})
    if prices.input_mtok is None:
        return None
    is_listed = prices.input_mtok != model.get_prices(when).input_mtok
    factor = 1.0 if is_listed else _TIER_FACTORS.get(price_list, {}).get(tier, 1.0)
    read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    write = prices.cache_write_mtok or prices.input_mtok
    rates = (prices.input_mtok, prices.output_mtok or 0, read, write, prices.cache_write_1h_mtok or write)
    return Price(*(_steps(rate, factor / 1e6) for rate in rates))


def _steps(per_million: Any, scale: float) -> Steps:
    higher = [(step.start, float(step.price) * scale) for step in getattr(per_million, "tiers", ())]
    return sorted(higher, reverse=True) + _flat(float(getattr(per_million, "base", per_million)) * scale)


def _flat(per_token: float) -> Steps:
    return [(-1, per_token)]
