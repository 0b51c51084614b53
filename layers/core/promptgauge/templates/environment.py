"""How templates name environment variables."""

import re
from collections.abc import Mapping
from functools import lru_cache

from promptgauge.model.errors import SetupError
from promptgauge.model.wording import closest

_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_NAMED = re.compile(r"""(?<![\w."'])env\b(?:(?:\.|\[\s*["'])(\w+))?""")
_PRINTED = re.compile(r"\{\{-?\s*env\.(\w+)\s*(?:\|\s*(?:trim|upper|lower|safe)\s*)*-?\}\}")


@lru_cache(maxsize=256)
def env_named(template: str) -> frozenset[str]:
    """Each `env.NAME`, and `env` itself where it is used whole."""
    return frozenset(f"env.{name}" if name else "env" for tag in _TAG.findall(template) for name in _NAMED.findall(tag))


def require_env(template: str, env: Mapping[str, str]) -> None:
    for name in _PRINTED.findall(template):
        if name not in env and not re.search(rf"\b(?:el)?if\b[^%}}]*\benv\.{name}\b", template):
            hint = f"; did you mean {near!r}?" if (near := closest(name, env)) else ""
            raise SetupError(f"the environment variable {name} is not set{hint}")
