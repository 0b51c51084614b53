"""A check is stored without its secrets and the environment's values. They are filled in only while it runs."""

from os.path import commonprefix
from typing import Any

from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.secrets import ENV_TAG, MASK, env_values, masked, redacted, secrets_in
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import need_local
from promptgauge.templates.environment import env_named, require_env
from promptgauge.templates.prompts import each_string, fill, texts_in, visible_variables
from promptgauge.templates.render import render

_START_CHARS = 16


def public_config(config: dict[str, Any]) -> dict[str, Any]:
    return {name: masked(value, _telling(name)) for name, value in config.items()}


def filled(spec: CheckSpec, case: Case, local: LocalAccess | None) -> CheckSpec:
    if not (spec.uses_env or spec.binding):
        return spec
    local = need_local(local, "A check that uses a secret or the environment")
    spec = spec.model_copy()
    if spec.binding:
        if spec.binding not in local.bound:
            raise ScriptUnusable("Its config holds a secret, which is not stored. Name its suite with -c.")
        spec.config = local.bound[spec.binding]
    try:
        for text in texts_in([getattr(spec, name) for name in spec.uses_env or ()]):
            require_env(text, local.env)
        if "value" in (spec.uses_env or ()):
            spec.value = fill(spec.value, visible_variables(case, local))
        if "config" in (spec.uses_env or ()):
            env = {"env": local.env}
            spec.config = each_string(spec.config, lambda text: ENV_TAG.sub(lambda tag: render(tag[0], env), text))
    except (SetupError, ScriptFailed) as error:
        raise ScriptUnusable(error.detail) from error
    return spec


def without_secrets(text: str, local: LocalAccess | None, spec: CheckSpec | None = None) -> str:
    """For a reason or an error."""
    if local is None or not (local.env_used or (spec and (spec.uses_env or spec.binding or spec.rubric_prompt))):
        return text
    own = [spec.value, spec.config, spec.rubric_prompt] if spec else []
    stand_ins = env_values(local.env, local.env_used.union(*map(env_named, texts_in(own))))
    for name, value in local.bound.get(spec.binding, {}).items() if spec and spec.binding else ():
        stand_ins |= {secret: MASK for secret in secrets_in(value, _telling(name)) if not ENV_TAG.search(secret)}
    for secret, stand_in in list(stand_ins.items()):
        # A message may quote only the start of a long value.
        if len(secret) > _START_CHARS and (at := text.find(secret[:_START_CHARS])) >= 0:
            stand_ins.setdefault(commonprefix([secret, text[at:]]), stand_in)  # noqa: RUF071 - not paths
    return redacted(text, stand_ins)


def _telling(name: str) -> str:
    """To a check, `key` and `keys` are those of the output's JSON."""
    return "" if name in ("key", "keys") else name
