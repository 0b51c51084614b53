"""Checks as a suite writes them: mappings, or the `TYPE(THRESHOLD): VALUE` of a flag or a cell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from promptgauge.checks.catalogue import CHECK_TYPES
from promptgauge.checks.promptfoo_types import SYNONYMS, is_promptfoos, lacking
from promptgauge.checks.secrets import public_config
from promptgauge.formats.problems import Fault, described, place_of, shaped
from promptgauge.formats.suite.syntax.context import ParseContext, name_of, names_env
from promptgauge.formats.suite.syntax.layout import CHECK, as_written
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script, refuse_node
from promptgauge.formats.suite.variants.providers import read_judges
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.inputs.variant import Model
from promptgauge.model.wording import closest, one_line
from promptgauge.templates.environment import env_named
from promptgauge.templates.prompts import each_string, fill, texts_in
from promptgauge.templates.render import as_json, as_text, names_in, render, value_named

_SHORTHAND = re.compile(r"(not-)?((?:trajectory:)?[a-z][a-z_-]{0,40})(?:\((\d*\.?\d+)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"} | SYNONYMS
# In a cell, one of these is meant as a check, and not as the start of the expected text.
_UNSUPPORTED = re.compile(
    r"(is|contains|context|model-graded|answer|perplexity|select)-[a-z-]+|meteor|moderation|webhook"
)
_JUDGED_BY = {"similar": "embedding"} | dict.fromkeys(
    ("llm-rubric", "factuality", "g-eval", "model-graded-closedqa", "criteria"), "text"
)
# Their verdicts have shapes of their own, which a suite's `rubricPrompt` would not ask for.
_OWN_PROMPT: tuple[str, ...] = ("context-faithfulness", "context-recall", "context-relevance", "answer-relevance")
_OWN_PROMPT += ("select-best", "preference")
_JUDGED_BY |= dict.fromkeys(_OWN_PROMPT, "text")
_JUDGED_BY["trajectory:goal-success"] = "text"
_TAKES_DATA = re.compile(r"trajectory:(?!goal)|tool|trace-")


@dataclass(slots=True)
class DraftCheck:
    """A check that is not yet filled in for a case."""

    spec: CheckSpec
    place: str
    sees_env: bool = False
    value_is_template: bool = False
    # Whether it comes out the same for every case.
    fixed: bool = True
    judged_by: str | None = None
    members: list["DraftCheck"] = field(default_factory=list)
    # Whether it has nothing but a type and a value.
    bare: bool = False
    # Whether `spec` has passed validation: for a case with no expected text, and for one with.
    valid: list[bool] = field(default_factory=lambda: [False, False])

    def fill(self, variables: Mapping[str, Any], parsing: ParseContext, options: Mapping[str, Any]) -> CheckSpec:
        if self.fixed and not (self.judged_by and options):
            return self.spec
        parsing.keep_time()
        if self.bare and self.value_is_template and not (self.judged_by and options):
            return CheckSpec(type=self.spec.type, value=self._value(variables, parsing))
        spec = self.spec.model_copy()
        if self.value_is_template:
            spec.value = self._value(variables, parsing)
        if spec.metric:
            tags = {name.removeprefix("env."): "{{" + name + "}}" for name in env_named(spec.metric)}
            env = {name: tag for name, tag in tags.items() if self.sees_env and name in parsing.env}
            spec.metric = render(spec.metric, {"env": env, **variables})
        if self.members:
            spec.checks = [member.fill(variables, parsing, options) for member in self.members]
        if self.judged_by:
            spec.judge = spec.judge or options.get(self.judged_by)
        if self.judged_by == "text" and not spec.type.endswith(_OWN_PROMPT):
            spec.rubric_prompt = spec.rubric_prompt or options.get("rubricPrompt")
        if "factuality" in options and spec.type.endswith("factuality"):
            spec.config = options["factuality"] | (spec.config or {})
        return spec

    def _value(self, variables: Mapping[str, Any], parsing: ParseContext) -> Any:
        value = self.spec.value
        if parsing.local and self.spec.type.endswith("javascript"):  # an upload must not make us look at a file
            if is_file(script := fill(value, variables)):
                refuse_node(script, "a variable")
            return script
        if _TAKES_DATA.search(self.spec.type):
            return _with_data(value, variables)
        compares_data = self.spec.type.endswith("equals") and isinstance(value, str)
        if compares_data and isinstance(data := value_named(value, variables), dict | float):
            return data
        return _filled_fields(value, variables) if self.spec.type.endswith("json-fields") else fill(value, variables)


def _filled_fields(value: Any, variables: Mapping[str, Any]) -> Any:
    """A field that is nothing but a variable keeps that variable's type."""
    if isinstance(value, dict):
        return {key: _filled_fields(entry, variables) for key, entry in value.items()}
    if isinstance(value, list):
        return [_filled_fields(entry, variables) for entry in value]
    named = value_named(value, variables) if isinstance(value, str) else None
    return named if isinstance(named, dict | list | int | float) else fill(value, variables)


def _with_data(value: Any, variables: Mapping[str, Any]) -> Any:
    """A text that is nothing but the name of a list or a mapping stands for it, at any depth."""

    def filled(text: str) -> Any:
        return data if isinstance(data := value_named(text, variables), list | dict) else render(text, variables)

    return filled(value) if isinstance(value, str) else each_string(value, filled)


def read_checks(
    given: list[Any], place: str, folder: Folder, parsing: ParseContext, *, sees_env: bool
) -> list[DraftCheck]:
    checks = []
    for n, entry in enumerate(given):
        where = place_of(given, n, place)
        parsing.keep_time()
        try:
            checks.append(_literal(entry, where) or _check(entry, where, folder, parsing, sees_env))
        except PromptgaugeError as error:
            parsing.problems.note(where, error)
    return checks


def _literal(entry: Any, place: str) -> DraftCheck | None:
    """A dataset may have a check of its own in every row, and most are a type and plain text."""
    if not isinstance(entry, dict) or len(entry) != 2:
        return None
    kind, value = entry.get("type"), entry.get("value")
    if type(value) is not str or "{" in value or is_file(value) or kind not in CHECK_TYPES:
        return None
    return DraftCheck(CheckSpec(type=kind, value=value), place, judged_by=_JUDGED_BY.get(kind), bare=True)


def from_flag(text: str) -> dict[str, Any]:
    kind, _, value = text.partition(":")
    return _shorthand(text.strip()) or {"type": kind.strip(), "value": value.strip() or None}


def from_cell(text: str) -> dict[str, Any]:
    """Text that names no check is the exact output."""
    text = text.strip()
    if is_file(text) and is_script(text):
        return {"type": "python" if ".py" in text else "javascript", "value": text}
    if check := _shorthand(text):
        return check
    if match := _SHORTHAND.fullmatch(text):
        if is_promptfoos(match[2]) and (match[4] or "-" in match[2]):
            raise Fault(f"{lacking(match[2])}. For this exact text, put 'equals:' before it")
        meant = closest(match[2], CHECK_TYPES, 0.85) if match[4] or "-" in match[2] else None
        if meant or _UNSUPPORTED.fullmatch(match[2]):
            advice = f"did you mean {meant!r}? For this exact text" if meant else "for this exact text"
            raise Fault(f"unknown check {match[2]!r}; {advice}, put 'equals:' before it")
    return {"type": "equals", "value": text}


def _shorthand(text: str) -> dict[str, Any] | None:
    match = _SHORTHAND.fullmatch(text)
    if match is None:
        return None
    negation, name, limit, written = match.groups("")
    kind = _ALIASES.get(name, name) if written else name
    if kind not in CHECK_TYPES or kind == "function":
        return None
    value: Any = written.strip() or None
    threshold = float(limit) if limit else None
    if kind in ("latency", "cost", "word-count") and re.fullmatch(r"[0-9]{0,15}\.?[0-9]{1,15}", value or ""):
        if kind != "word-count":
            value, threshold = None, float(value)
        elif value.isdigit():
            value = int(value)
    check = {"type": negation + kind, "value": value}
    return check if threshold is None else check | {"threshold": threshold}


def _check(entry: Any, place: str, folder: Folder, parsing: ParseContext, sees_env: bool) -> DraftCheck:
    if callable(entry):
        return DraftCheck(CheckSpec(type="function", value=parsing.bind(f"check:{name_of(entry)}", entry)), place)
    if isinstance(entry, str):
        entry = from_flag(entry)
    if not isinstance(entry, dict):
        raise Fault(f"a check must be a mapping with a 'type', not {described(entry)}")
    fields = CHECK.read(entry, place, parsing.problems)
    if "type" not in fields:
        raise Fault("a check needs a 'type'")
    named = fields["type"].removeprefix("not-")
    kind = SYNONYMS.get(named, named)
    fields["type"] = fields["type"].replace(named, kind)
    value = _value_of(entry, kind, fields, place, parsing)
    if callable(value):
        value, fields["type"] = parsing.bind(f"check:{name_of(value)}", value), fields["type"].replace(kind, "function")
    is_template = parsing.is_template(value, place, sees_env=sees_env)
    if kind in ("javascript", "python") and is_file(value) and is_script(value):
        value = folder.script(value)
    elif is_file(value):
        value, is_template = folder.data_in(value) if sees_env else folder.value(value), False
    elif isinstance(value, list) and any(map(is_file, value)):
        value = [folder.value(each) if is_file(each) else each for each in value]
    elif sees_env and isinstance(value, dict) and kind.endswith("json"):
        value = folder.data_in(value)
    members = read_checks(fields.get("assert", []), place, folder, parsing, sees_env=sees_env)
    spec = shaped(
        CheckSpec,
        **{
            name: fields[name]
            for name in ("type", "threshold", "weight", "metric", "scale", "config")
            if name in fields
        },
        value=value,
        display_name=one_line(as_text(_own_name(entry)), 120) or None,
        transform=folder.script(fields["transform"]) if "transform" in fields else None,
        context_transform=folder.script(fields["contextTransform"]) if "contextTransform" in fields else None,
        judge=_judge(fields.get("provider"), place_of(entry, "provider", place), folder, parsing, kind),
        rubric_prompt=rubric_prompt(fields.get("rubricPrompt"), folder, parsing, sees_env),
        checks=[member.spec for member in members] if "assert" in fields else None,
    )
    fixed = not (parsing.is_template(spec.metric, place, sees_env=sees_env) or is_template or members)
    if is_template and sees_env and names_env(value):
        spec.uses_env, is_template = ["value"], False
    if spec.config and parsing.local:
        _keep_config_apart(spec, spec.config, parsing, sees_env)
    bare = fields.keys() == {"type", "value"} and not (spec.uses_env or spec.display_name)
    return DraftCheck(spec, place, sees_env, is_template, fixed, _JUDGED_BY.get(kind), members, bare)


def _own_name(entry: dict[str, Any]) -> Any:
    return entry.get("name") or entry.get("label") or entry.get("description")


def _value_of(entry: dict[str, Any], kind: str, fields: dict[str, Any], place: str, parsing: ParseContext) -> Any:
    """As it was written. A number that is compared stays one, and its spelling goes into the config in `fields`."""
    value = fields.get("value")
    if value is False and kind in ("is-json", "contains-json"):
        cause = f"'value: false' has no effect, here or in promptfoo. To invert the check, write not-{kind}."
        parsing.note_once("false schema", f"{place}: {cause}")
        return None
    if value is None or (kind == "equals" and isinstance(value, list)):
        return value
    written = as_written(entry, "value")
    if kind in ("equals", "exact") and type(value) in (int, float) and isinstance(written, str):
        fields["config"] = {**(fields.get("config") or {}), "spelling": written}
        return value
    return written


def _keep_config_apart(spec: CheckSpec, config: dict[str, Any], parsing: ParseContext, sees_env: bool) -> None:
    if sees_env and names_env(config):
        for text in texts_in(config):
            parsing.require_env(text)
        spec.uses_env = [*(spec.uses_env or ()), "config"]
    if (public := public_config(config)) != config:
        # No secret goes into the key, so a run can be resumed with a new one.
        digest = crc32(as_json([spec.type, spec.value, public]).encode())
        spec.config, spec.binding = public, parsing.bind(f"config:{digest:08x}", config)


def _judge(given: Any, place: str, folder: Folder, parsing: ParseContext, kind: str) -> Model | None:
    judges = read_judges(given, place, folder, parsing) if given else {}
    return judges.get(_JUDGED_BY.get(kind, "text")) or next(iter(judges.values()), None)


def rubric_prompt(given: Any, folder: Folder, parsing: ParseContext, sees_env: bool) -> Any:
    prompt = folder.template(given) if is_file(given) else folder.data_in(given)
    if not (isinstance(prompt, str | None) or (isinstance(prompt, list) and all(isinstance(m, dict) for m in prompt))):
        raise Fault("'rubricPrompt' must be text or a list of messages")
    if names_env(prompt) and not sees_env:
        raise Fault("a dataset's 'rubricPrompt' may not name env")
    for text in texts_in(prompt):
        parsing.require_env(text)
        with suppress(InvalidInput):  # the check that uses it reports this
            parsing.named |= names_in(text).named
    return prompt
