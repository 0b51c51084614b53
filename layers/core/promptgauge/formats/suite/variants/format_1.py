"""A model as 0.1.0 stored it, which its recordings and unfinished runs know it by. Nothing here may change."""

import re
from typing import Any
from zlib import crc32

from pydantic_core import to_json

from promptgauge.formats.problems import shaped
from promptgauge.model.inputs.variant import Model
from promptgauge.model.secrets import ENV_TAG
from promptgauge.templates.prompts import texts_in

_SECRET_NAME = re.compile(
    r"(api|access|secret|private|subscription)[-_]?key([-_]?id)?$|secret$|password$|credentials$"
    r"|^(headers|auth|authorization|token|key)$|(access|auth|api|bearer|refresh|session)[-_]?token$",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"https?://(?:[^/]*@|[^?]*\?)")
_SCHEMAS = ("response_format", "tools", "functions", "generationConfig")


def former_model(model_id: str, label: str | None, config: dict[str, Any]) -> Model:
    public = {name: value for name, value in config.items() if not _private(name, value)}
    return shaped(Model, id=model_id, label=label, config=public)


def binding_name(model: Model, label: object, private: list[str]) -> str:
    """No secret goes into it, so a run can be resumed with a new one."""
    return f"{model.id}:{crc32(to_json([label, model.config, sorted(private)], fallback=str)):08x}"


def _private(name: object, value: Any) -> bool:
    if any(ENV_TAG.search(text) for text in texts_in(value)):
        return True
    if name in _SCHEMAS:
        return False
    if _SECRET_NAME.search(str(name)):
        return True
    if isinstance(value, dict):
        return any(_private(*pair) for pair in value.items())
    return name == "request" or (isinstance(value, str) and _SECRET_IN_URL.match(value) is not None)
