"""Turns a prompt and a case into what the model is sent."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeGuard

from pydantic_core import from_json

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Message, Model, Prompt
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.references import BOUND, is_python
from promptgauge.templates.names import Names
from promptgauge.templates.render import as_json, as_text, names_in, render

PROMPT_FUNCTION = "get_prompt"
_BARE_INPUT = re.compile(r"\s*\{\{\s*input\s*\}\}\s*")
_NAMED = re.compile(r"\{\{\s*+(\w++)\s*+\}\}")
_OPENS_JSON = re.compile(r"\s*+(?:\[|\{(?![{%#]))")
_OPENS_A_CHAT = re.compile(r'\s*+(?:(?>\{%.*?%\}|\{#.*?#\})\s*+)*+\[\s*\{\s*["%]', re.DOTALL)


async def render_prompt(
    prompt: Prompt, case: Case, local: LocalAccess | None, model: Model | None = None
) -> tuple[str, list[Message]]:
    """The prompt as one text, and as messages. A prompt function is told which `model` it writes for."""
    if prompt.function is None:
        return fill_prompt(prompt, case, local)
    return _dress(
        await _call(prompt.function, prompt.config, case, local, model), prompt, case, visible_variables(case, local)
    )


def fill_prompt(prompt: Prompt, case: Case, local: LocalAccess | None) -> tuple[str, list[Message]]:
    """`render_prompt`, for a prompt that is not a function."""
    variables = visible_variables(case, local)
    if prompt.messages is not None:
        return _dress(_fill_chat(prompt.messages, variables), prompt, case, variables)
    return _dress(fill_template(prompt.template or "", variables), prompt, case, variables)


def prompt_variables(prompt: Prompt) -> set[str]:
    """The variables that cases must define. Raises `InvalidInput` for a broken template."""
    return {path[0] for path in prompt_names(prompt).needed}


def prompt_names(prompt: Prompt) -> Names:
    return names_in(*templates_of(prompt))


def templates_of(prompt: Prompt) -> Iterator[str]:
    template = prompt.template or ""
    return texts_in([prompt.messages, prompt.system, _as_data(template) or template])


def writes_a_chat(template: str) -> bool:
    return _OPENS_A_CHAT.match(template) is not None and '"role"' in template


def visible_variables(case: Case, local: LocalAccess | None) -> Mapping[str, Any]:
    return {"env": local.env, **case.variables} if local else case.variables


def fill_template(template: str, variables: Mapping[str, Any]) -> str | list[Message]:
    """Only the template's own text decides whether it is a chat: a variable cannot."""
    if data := _as_data(template):
        return _fill_chat(data, variables) if is_chat(data) else as_json(fill(data, variables), indent=2)
    if writes_a_chat(template):
        chat = _parse(render(template, variables, in_json=True))
        if not is_chat(chat):
            raise ScriptFailed("The prompt starts as a JSON list of messages, but is not one once it is filled in.")
        return chat
    if is_chat(given := variables.get("input")) and _BARE_INPUT.fullmatch(template):
        return list(given)
    return render(template, variables)


def fill(data: Any, variables: Mapping[str, Any]) -> Any:
    """Renders each string in `data`."""
    return render(data, variables) if isinstance(data, str) else each_string(data, lambda text: render(text, variables))


def is_bare_input(template: str) -> bool:
    return _BARE_INPUT.fullmatch(template) is not None


def is_chat(value: object) -> TypeGuard[list[Message]]:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def _fill_chat(messages: list[Message], variables: Mapping[str, Any]) -> list[Message]:
    """An `input` that is a list of messages takes the place of a user message that is nothing but `{{input}}`."""
    turns = variables.get("input")
    filled: list[Message] = []
    for message in messages:
        if is_chat(turns) and message.get("role") == "user" and _BARE_INPUT.fullmatch(str(message.get("content"))):
            filled += turns
        else:
            filled.append(fill(message, variables))
    return filled


def _dress(
    body: str | list[Message], prompt: Prompt, case: Case, variables: Mapping[str, Any]
) -> tuple[str, list[Message]]:
    if case.uses_env:
        case = case.model_copy(update={affix: render(getattr(case, affix), variables) for affix in case.uses_env})
    if isinstance(body, str):
        text = case.prefix + body + case.suffix
        messages: list[Message] = [{"role": "user", "content": text}]
    else:
        messages = _wrap_last_turn(body, case) if case.prefix or case.suffix else body
        text = as_json(messages, indent=2)
    if prompt.system:
        messages = [{"role": "system", "content": render(prompt.system, variables)}, *messages]
    return text, messages


def _wrap_last_turn(messages: list[Message], case: Case) -> list[Message]:
    at = max((n for n, message in enumerate(messages) if message.get("role") == "user"), default=len(messages) - 1)
    content = messages[at].get("content") or ""
    if isinstance(content, list):
        before, after = ([{"type": "text", "text": text}] if text else [] for text in (case.prefix, case.suffix))
        content = [*before, *content, *after]
    else:
        content = f"{case.prefix}{content}{case.suffix}"
    return [*messages[:at], {**messages[at], "content": content}, *messages[at + 1 :]]


async def _call(
    function: str, config: dict[str, Any], case: Case, local: LocalAccess | None, model: Model | None
) -> str | list[Message]:
    from promptgauge.sandbox.javascript import call_javascript
    from promptgauge.sandbox.python import call_bound, call_python

    if function.startswith(BOUND):
        made = await call_bound(function, [dict(case.variables)], local)
    else:
        call = call_python if is_python(function) else call_javascript
        provider = {"provider": {"id": model.id, "label": model.label}} if model else {}
        made = await call(function, PROMPT_FUNCTION, [{"vars": case.variables, "config": config, **provider}], local)
    if isinstance(made, dict) and "prompt" in made and made.keys() <= {"prompt", "config"}:
        if made.get("config"):
            raise ScriptFailed("A prompt function cannot return `config`. Set it on the prompt or the provider.")
        made = made["prompt"]
    if made is None:
        raise ScriptFailed("The prompt function returned nothing.")
    if isinstance(made, str):
        chat = _parse(made) if _OPENS_A_CHAT.match(made) else None
        made = chat if is_chat(chat) and not any(made.strip() in text for text in texts_in(case.variables)) else made
    if not function.startswith(BOUND):
        made = _with_named_variables(made, case.variables)
    return made if isinstance(made, str) or is_chat(made) else as_json(made)


def _with_named_variables(made: Any, variables: Mapping[str, Any]) -> Any:
    """promptfoo renders what a function returns, data and all. This fills only a `{{name}}` that no variable holds."""
    in_data = {name for text in texts_in(variables) for name in _NAMED.findall(text)}
    own = variables.keys() - in_data
    return each_string(made, lambda text: _NAMED.sub(lambda m: as_text(variables[m[1]]) if m[1] in own else m[0], text))


def each_string(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, str):
        return change(data)
    if isinstance(data, list):
        return [each_string(entry, change) for entry in data]
    if isinstance(data, dict):
        return {key: each_string(entry, change) for key, entry in data.items()}
    return data


@lru_cache(maxsize=256)
def _as_data(template: str) -> Any:
    return _parse(template) if _OPENS_JSON.match(template) else None


def _parse(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return None


def texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for entry in data.values() if isinstance(data, dict) else data:
            yield from texts_in(entry)
