"""What a model id stands for, whether it can be called from here, and what it would cost."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import DEFAULT_EMBEDDER, Model
from promptgauge.model.secrets import redacted
from promptgauge.providers.settings import bound_to, check_types, local_settings, private_of, sent_part, standardise
from promptgauge.providers.vendors.bodies import request_of, tier_of, with_added
from promptgauge.providers.vendors.endpoint import bedrock_models, endpoint_of
from promptgauge.providers.vendors.prices import Prices
from promptgauge.sandbox.references import is_local
from promptgauge.templates.settings import templates_in

Kind = Literal["echo", "vendor", "function", "command", "script", "http"]

DEFAULT_JUDGES = {"OPENAI": "openai:gpt-5.6-terra", "OPENROUTER": "openai/gpt-5.6-terra"}
_EMBEDDERS = {"OPENAI": "openai:embedding:text-embedding-3-large", "OPENROUTER": "openai/text-embedding-3-large"}
_KINDS: list[tuple[re.Pattern[str], Kind]] = [
    (re.compile(r"echo$"), "echo"),
    (re.compile(r"exec:|codex(:|$)"), "command"),
    (re.compile(r"file://|python:"), "script"),
    (re.compile(r"https?(://|$)"), "http"),
]


def kind_of(model: Model, local: LocalAccess | None) -> Kind:
    if model.binding and callable(bound_to(model, local)):
        return "function"
    return next((kind for pattern, kind in _KINDS if pattern.match(model.id)), "vendor")


def local_only(model: Model) -> list[str]:
    """What keeps this model from running on a deployment."""
    if kind_of(model, None) not in ("echo", "vendor"):
        return [f"the provider {model.id!r}"]
    found = [f"the setting {name!r} of {model.id}" for name in local_settings(standardise(model.config))]
    if model.transform and is_local(model.transform):
        found.append(f"the transform {model.transform} of {model.id}")
    return [*found, f"the function, key or private settings of {model.id}"] if model.binding else found


def check_model(
    model: Model, env: Mapping[str, str], local: LocalAccess | None, *, need_key: bool = True, need_code: bool = False
) -> None:
    """Without `need_key`, nothing has to be set, nor without `need_code` installed: for estimating and replaying."""
    model = settled(model, env)
    if local is None and (refused := local_only(model)):
        raise InvalidInput(f"Only a run on your own machine can use {refused[0]}.")
    if local and model.binding and model.binding not in local.bound:
        raise SetupError(f"{model.name} needs the function or private settings that its run was started with.")
    kind = kind_of(model, local)
    if kind == "echo" and not model.binding:
        return
    private = private_of(model, local)
    if need_key and private.lacks:
        raise SetupError(f"{model.name}: {private.lacks}.")
    try:
        _check_provider(kind, model, env, local, need_key, need_code)
    except (InvalidInput, SetupError) as problem:
        raise type(problem)(redacted(problem.detail, dict(private.from_env))) from None


def _check_provider(
    kind: Kind, model: Model, env: Mapping[str, str], local: LocalAccess | None, need_key: bool, need_code: bool
) -> None:
    if kind == "vendor":
        endpoint = endpoint_of(model, env, local)
        if need_key or need_code:
            check_request(model, env, local)
        if not need_key:
            return
        if endpoint.lacks:
            raise SetupError(endpoint.lacks)
        if signer := endpoint.signer(env):
            signer.credentials()
    elif local and kind != "echo":
        from promptgauge.providers.custom.model import own_code
        from promptgauge.providers.tracing.switch import tracer_for

        code = own_code(kind, model, local)
        if need_key or need_code:
            code.check_present()
            if tracer := tracer_for(local):
                tracer.check_reaches(kind)


def check_request(
    model: Model, env: Mapping[str, str], local: LocalAccess | None, asked: Mapping[str, Any] | None = None
) -> None:
    """Refuses settings that the vendor cannot be sent, with a prompt's own in `asked`. A replay sends none."""
    model = settled(model, env)
    if kind_of(model, local) == "vendor" and (endpoint := endpoint_of(model, env, local)).target.api != "embeddings":
        more = standardise(asked or {})
        sent = endpoint.sent | sent_part(more)
        for name in templates_in(sent):  # each case fills it, and its call is checked then
            del sent[name]
        check_types(model.id, sent)
        request_of(endpoint, [], with_added(endpoint, sent, {}, [])[0])


def estimate(
    model: Model,
    input_tokens: int,
    output_tokens: int,
    env: Mapping[str, str] | None = None,
    local: LocalAccess | None = None,
) -> float | None:
    """None when the price is unknown. Without `env` and `local`, the model is taken to be at its usual address."""
    model = settled(model, env or {})
    kind = kind_of(model, local)
    if kind != "vendor":
        return 0.0 if kind == "echo" else None
    endpoint = endpoint_of(model, env or {}, local or LocalAccess({}, Path()))
    price = Prices(endpoint).at(time.time(), tier_of(endpoint.sent))
    return price.of(input_tokens, output_tokens) if price else None


def default_judge(env: Mapping[str, str]) -> Model:
    """With no way to call any, it is OpenAI's, which `check_model` then asks a key for."""
    named = env.get("PROMPTGAUGE_JUDGE", "").strip()
    return Model(id=named or keyless_model(env) or DEFAULT_JUDGES[_usual_vendor(env)])


def keyless_model(env: Mapping[str, str], *, embeds: bool = False) -> str | None:
    """On a deployment with neither of the usual keys, the first Bedrock model of this kind that its role may call."""
    if env.get(f"{_usual_vendor(env)}_API_KEY", "").strip():
        return None
    names = (name for name in bedrock_models(env) if ("embed" in name) == embeds)
    return next((f"bedrock:{'embedding:' if embeds else ''}{name}" for name in names), None)


def settled(model: Model, env: Mapping[str, str]) -> Model:
    """The model itself, or the one that `DEFAULT_EMBEDDER` stands for."""
    if model.id != DEFAULT_EMBEDDER:
        return model
    named = env.get("PROMPTGAUGE_EMBEDDER", "").strip()
    return Model(id=named or keyless_model(env, embeds=True) or _EMBEDDERS[_usual_vendor(env)])


def other_default(model: Model) -> Model | None:
    """A default model as it is chosen where only OpenRouter has a key, which is how it may have been recorded."""
    for ids in (DEFAULT_JUDGES, _EMBEDDERS):
        if model.id == ids["OPENAI"]:
            return model.model_copy(update={"id": ids["OPENROUTER"]})
    return None


def _usual_vendor(env: Mapping[str, str]) -> str:
    return next((stem for stem in DEFAULT_JUDGES if env.get(f"{stem}_API_KEY", "").strip()), "OPENAI")
