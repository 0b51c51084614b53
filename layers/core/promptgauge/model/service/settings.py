"""The operator's settings, from environment variables."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from promptgauge.model.errors import SetupError
from promptgauge.model.service.plan import Plan, default_plans
from promptgauge.model.shape import Shape


class Settings(Shape):
    plans: dict[str, Plan]
    enhancement_model: str = "openrouter/free"
    # Where **Upgrade to Pro** leads, or else whom to ask.
    upgrade_url: str | None = None
    operator_contact: str | None = None


def read_settings(env: Mapping[str, str], *, owner_requests_per_minute: int | None) -> Settings:
    plans = default_plans(owner_requests_per_minute)
    if changes := env.get("PROMPTGAUGE_PLANS"):
        try:
            for name, plan in TypeAdapter(dict[str, Plan]).validate_json(changes).items():
                plans[name] = plans.get(name, plan).model_copy(
                    update=plan.model_dump(by_alias=False, exclude_unset=True)
                )
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise SetupError(f"PROMPTGAUGE_PLANS: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    named = {name: env.get(f"PROMPTGAUGE_{name.upper()}") for name in Settings.model_fields if name != "plans"}
    return Settings.model_validate({"plans": plans} | {name: value for name, value in named.items() if value})


def owner_plan(env: Mapping[str, str], requests_per_minute: int | None = None) -> Plan:
    return read_settings(env, owner_requests_per_minute=requests_per_minute).plans["owner"]
