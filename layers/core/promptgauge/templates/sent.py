"""The prompt that was sent, in the form that is stored with its result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message, Prompt
from promptgauge.model.secrets import env_values, is_secret_name, redacted
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.environment import env_named
from promptgauge.templates.prompts import each_string, fill_prompt, is_chat, templates_of, writes_a_chat
from promptgauge.templates.render import as_json


def env_in(prompt: Prompt, case: Case) -> set[str]:
    if not (case.uses_env or prompt.messages or _may_name_env(prompt.system, prompt.template)):
        return set()
    templates = [*templates_of(prompt), *(getattr(case, affix) for affix in case.uses_env or ())]
    named = {name for template in templates if "env" in template for name in env_named(template)}
    return set() if "env" in case.variables else named


def storable(messages: list[Message], prompt: Prompt, case: Case, local: LocalAccess | None) -> list[Message] | None:
    """With each environment variable as its name. None if the template computes with one, which no name can show."""
    if local is None:
        return messages
    used = env_in(prompt, case)
    if prompt.function:  # it may have read any of the environment
        values = env_values(local.env, used | _secret_names(tuple(local.env)))
        return list(each_string(messages, lambda text: redacted(text, values)))
    if not used:
        return messages
    tags = {name: f"{{{{env.{name}}}}}" if value else "" for name, value in local.env.items() if f"env.{name}" in used}
    try:
        named = fill_prompt(prompt, case, replace(local, env=tags))[1]
    except ScriptFailed:
        return None
    return named if each_string(named, lambda text: _filled(text, tags.items(), local.env)) == messages else None


def text_of(messages: list[Message], prompt: Prompt, case: Case) -> str:
    """The one text that `render_prompt` gave beside these messages."""
    body = messages[1:] if prompt.system else messages
    content = body[0].get("content")
    one_turn = body == [{"role": "user", "content": content}] and isinstance(content, str)
    chat = prompt.messages is not None or writes_a_chat(prompt.template or "") or is_chat(case.variables.get("input"))
    return str(content) if one_turn and not chat else as_json(body, indent=2)


@lru_cache(maxsize=64)
def _may_name_env(*texts: str | None) -> bool:
    """A template that is JSON can spell any letter as an escape."""
    return any("env" in text or "\\u" in text for text in texts if text)


def _filled(text: str, tags: Iterable[tuple[str, str]], env: Mapping[str, str]) -> str:
    for name, tag in tags:
        text = text.replace(tag, env[name])
    return text


@lru_cache(maxsize=8)
def _secret_names(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(f"env.{name}" for name in names if is_secret_name(name) and name not in ("PWD", "OLDPWD"))
