"""What an operator can set, under `promptgauge` in the CDK's context."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from promptgauge.model.errors import SetupError
from promptgauge.model.service.settings import read_settings
from promptgauge.model.shape import Shape
from promptgauge.providers.vendors.endpoint import BEDROCK_MODELS

# A step adds at most 11 events to the history, and 3 for each of its 25 retries: 21,500 of the 25,000 allowed.
MOST_STEPS = 250
_BEDROCK_MODEL = r"^([a-z0-9-]+\.[\w.:-]+|arn:aws[a-z-]*:bedrock:[\w.:/-]+)$"


class Domain(Shape):
    name: str
    certificate_arn: str


class Issuer(Shape):
    url: str
    client_id: str
    logout_url: str | None = None
    # For an issuer that never says whether an email is verified.
    trust_emails: bool = False


class Options(Shape):
    stack_name: str = Field(default="promptgauge", pattern=r"^[A-Za-z][A-Za-z0-9-]{0,49}$")
    plans: dict[str, dict[str, Any]] = Field(default_factory=dict)
    # Further variables of every function, such as OPENROUTER_BASE_URL or PROMPTGAUGE_UPGRADE_URL.
    environment: dict[str, str] = Field(default_factory=dict)
    # What the worker's role may call: the ids of models or inference profiles, or ARNs.
    bedrock_models: list[Annotated[str, Field(pattern=_BEDROCK_MODEL)]] = Field(default_factory=list)
    domain: Domain | None = None
    issuer: Issuer | None = None
    self_sign_up: bool = False
    alarm_email: str | None = None
    dashboard: bool = True
    log_days: Literal[1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653] = 30
    requests_per_second: int = Field(default=100, ge=1)
    worker_megabytes: int = Field(default=1024, ge=512, le=10_240)
    steps_an_execution: int = Field(default=MOST_STEPS, ge=3, le=MOST_STEPS)
    # Data that an earlier stack left, or that a backup was restored to.
    table: str | None = None
    bucket: str | None = None
    user_pool: str | None = None
    # A folder that `infra.bundle` has already filled.
    bundle: Path | None = None

    @model_validator(mode="after")
    def _keeps_keys_out_of_the_template(self) -> Self:
        for name in self.environment:
            if name.endswith(("_KEY", "_SECRET")) or "_TOKEN" in name:
                raise ValueError(f"{name} belongs in the stack's secret, not in `environment`")
        return self

    @property
    def variables(self) -> dict[str, str]:
        plans = {"PROMPTGAUGE_PLANS": json.dumps(self.plans, separators=(",", ":"))} if self.plans else {}
        models = {BEDROCK_MODELS: ",".join(self.bedrock_models)} if self.bedrock_models else {}
        return self.environment | plans | models


def read_options(context: object) -> Options:
    """`context` is an object from cdk.json, or JSON text from the command line."""
    try:
        options = Options.model_validate_json(context if isinstance(context, str) else json.dumps(context or {}))
    except ValidationError as invalid:
        problems = (f"{'.'.join(['promptgauge', *map(str, e['loc'])])}: {e['msg']}" for e in invalid.errors())
        raise SetupError("\n".join(problems)) from None
    read_settings(options.variables, owner_requests_per_minute=None)  # now, and not at each function's start
    return options
