"""A suite as the text of a form, and back."""

from collections.abc import Mapping
from typing import Any

from promptgauge.model.inputs.suite import Suite
from promptgauge.model.inputs.variant import Prompt
from promptgauge_web.forms.check_fields import checks_in, checks_text
from promptgauge_web.forms.form import rows_of, rows_text, with_plain_newlines

_PLAIN = ("name", "description", "promptTemplate", "judgeRubric")


def texts_of(suite: Suite) -> dict[str, str]:
    first, stored = _first_prompt(suite), suite.model_dump()
    texts = {name: stored[name] for name in _PLAIN} | {
        "checks": checks_text(suite.checks),
        "prompts": rows_text([each.model_dump(exclude_defaults=True) for each in suite.prompts if each is not first]),
    }
    if first:
        texts |= {"promptTemplate": first.template, "system": first.system or ""}
    return {name: with_plain_newlines(text) for name, text in texts.items()}


def fields_of(typed: Mapping[str, str], suite: Suite | None = None) -> dict[str, Any]:
    """Of a stored suite, only what the form has changed."""
    before = texts_of(suite) if suite else {}
    changed, now = {name for name, text in typed.items() if text != before.get(name)}, {**before, **typed}
    fields: dict[str, Any] = {name: now[name] for name in _PLAIN if name in changed}
    if "checks" in changed:
        fields["checks"] = checks_in(now["checks"])
    if changed & {"promptTemplate", "system", "prompts"}:
        prompts = fields["prompts"] = rows_of("prompts", now.get("prompts", ""))
        if first := _first_prompt(suite) if suite else Prompt():
            system = now["system"] if now.get("system", "").strip() else None
            if prompts or system or first.label or first.config:
                prompts.insert(0, first.model_copy(update={"template": now.get("promptTemplate"), "system": system}))
    return fields


def _first_prompt(suite: Suite) -> Prompt | None:
    """The one that the template's field stands for. A list of messages cannot be shown there."""
    first = suite.prompts_in_use[0]
    return first if first.template is not None else None
