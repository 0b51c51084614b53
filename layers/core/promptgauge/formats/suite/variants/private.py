"""Splits a provider into the model that is stored and the private part that stays in memory."""

import os
import re
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from promptgauge.formats.problems import shaped
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.references import Folder
from promptgauge.formats.suite.variants.format_1 import binding_name, former_model
from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.variant import Model, Private
from promptgauge.model.secrets import ENV_TAG, MASK, is_private, is_secret_name, masked
from promptgauge.sandbox.references import FILE
from promptgauge.templates.prompts import each_string, texts_in
from promptgauge.templates.render import render

_ADDRESS = ("http://", "https://")


def stored_model(written: str, label: object, config: dict[str, Any], folder: Folder, parsing: ParseContext) -> Model:
    env = _Environment(parsing)
    real_id: str = env.fill(written)
    if real_id.startswith(_ADDRESS) and is_private("url", written):
        config = {**config, "url": config.get("url", written)}
        real_id = written = "http"
    real_id = folder.script(re.sub(r"^python:(?:file://)?", FILE, real_id))
    name = None if label is None else str(label)
    public = {key: value for key, value in config.items() if not is_private(key, value)}
    model = shaped(Model, id=_stored_id(written, real_id, parsing), label=masked(name), config=public)
    private = {key: value for key, value in config.items() if key not in public}
    own_id = real_id if ENV_TAG.search(model.id) or MASK in model.id else None
    if not (private or own_id):
        return model

    settings = {key: env.fill(value, key) for key, value in private.items()}
    if any(MASK in text for text in texts_in([real_id, settings])):
        env.lacks = "its secret was not stored, so give the provider again in full"
    former = former_model(real_id, name, config)
    if former != model and (hidden := [key for key in config if key not in former.config]):
        kept = Private({key: env.fill(config[key], key) for key in hidden}, lacks=env.lacks)
        former.binding = parsing.bind(binding_name(former, label, hidden), kept)
    digest = blake2b(to_json([model.id, model.label, masked(private)], fallback=str), digest_size=16).hexdigest()
    # Binding numbers the models that differ in nothing but their secrets.
    identity = parsing.bind(digest, [own_id, settings])
    part = Private(
        settings, own_id, identity, tuple(env.filled.items()), env.lacks, former if former != model else None
    )
    model.binding = parsing.bind(binding_name(model, label if model.label == name else model.label, [*private]), part)
    return model


def _stored_id(written: str, real_id: str, parsing: ParseContext) -> str:
    kind = next((prefix for prefix in ("exec:", FILE) if real_id.startswith(prefix)), None)
    if kind is None:  # a vendor's model is named in full, even from the environment
        return masked(real_id) if "://" in real_id else real_id
    if kind == FILE and parsing.local and not ENV_TAG.search(written):
        with suppress(ValueError):  # on another drive
            return FILE + Path(os.path.relpath(real_id.removeprefix(FILE), parsing.local.folder)).as_posix()
    return kind + str(masked(re.sub(r"^(?:exec:|python:)?(?:file://)?", "", written)))


class _Environment:
    """Fills in `env` alone: an `http` provider's body keeps its `{{prompt}}` for each call."""

    def __init__(self, parsing: ParseContext) -> None:
        self._parsing = parsing
        self.filled: dict[str, str] = {}
        self.lacks: str | None = None

    def fill(self, value: Any, name: str = "") -> Any:
        return each_string(value, lambda text: self._text(text, name))

    def _text(self, text: str, name: str) -> str:
        try:
            self._parsing.require_env(text)
        except SetupError as unset:
            # A recording replays without keys, so only a call needs them.
            missing = [each for each in re.findall(r"\benv\.(\w+)", text) if each not in self._parsing.env]
            if not (is_secret_name(name) or name == "headers" or all(map(is_secret_name, missing))):
                raise
            self.lacks = unset.detail
            return ENV_TAG.sub(lambda tag: self._tag(tag) or "-".join(re.findall(r"\w+", tag[0])), text)
        return ENV_TAG.sub(self._tag, text)

    def _tag(self, tag: re.Match[str]) -> str:
        value = render(tag[0], {"env": self._parsing.env})
        self.filled[value.strip()] = tag[0]
        return value
