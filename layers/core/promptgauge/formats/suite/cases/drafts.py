"""A test as it is written, before defaults, scenarios and lists make cases of it."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from promptgauge.formats.problems import Fault, place_of
from promptgauge.formats.suite.cases.assertions import DraftCheck, read_checks, rubric_prompt
from promptgauge.formats.suite.cases.own_providers import is_own_provider, read_own_provider
from promptgauge.formats.suite.cases.recorded import columns_named
from promptgauge.formats.suite.cases.variables import note_respelt, read_variable, variables_in_files
from promptgauge.formats.suite.syntax.context import ParseContext, names_env
from promptgauge.formats.suite.syntax.layout import OPTIONS, TEST, as_written
from promptgauge.formats.suite.syntax.references import Folder, is_file
from promptgauge.formats.suite.syntax.unknown_keys import is_model_setting
from promptgauge.formats.suite.variants.providers import read_judges
from promptgauge.formats.suite.variants.settings import case_settings
from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.inputs.case import MAX_CHAR_BOUND, MAX_TERMS
from promptgauge.model.inputs.reply_keys import is_reply
from promptgauge.sandbox.references import FILE
from promptgauge.templates.render import as_json, as_text

_TEXTS = ("expected", "mustInclude", "mustNotInclude")


@dataclass(slots=True)
class CaseDraft:
    place: str
    variables: dict[str, Any] = field(default_factory=dict)
    # Fields of `Case`, as they will be.
    fields: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    checks: list[DraftCheck] = field(default_factory=list)
    # What decides how it becomes cases: its `options`, its judges by their work, and what it is tied to.
    options: dict[str, Any] = field(default_factory=dict)
    # Whether every variable is already its final value.
    plain: bool = True
    id: str | None = None
    # A dataset's `id` column may repeat, and a test's `id` may not.
    id_is_unique: bool = True
    # Set when it is one of several cases made from one test, whose variables then tell its id from theirs.
    shares_id: bool = False

    @property
    def is_conversation(self) -> bool:
        return "turns" in self.options or "user" in self.options

    def over(self, base: "CaseDraft") -> "CaseDraft":
        inherits = not self.options.get("disableDefaultAsserts")
        fields = base.fields | self.fields
        if "settings" in base.fields:
            fields["settings"] = base.fields["settings"] | fields["settings"]
        return CaseDraft(
            self.place,
            base.variables | self.variables,
            fields,
            base.metadata | self.metadata,
            base.checks + self.checks if inherits else self.checks,
            base.options | self.options,
            base.plain and self.plain,
            self.id,
            self.id_is_unique,
            self.shares_id,
        )


def read_test(
    test: dict[str, Any], place: str, folder: Folder, parsing: ParseContext, *, in_suite: bool, sees_env: bool
) -> CaseDraft:
    """Only variables `in_suite` are templates, and only checks that `sees_env` may name `env`."""
    given = TEST.read(test, place, parsing.problems)
    draft = CaseDraft(place, metadata=given.get("metadata", {}), id=as_text(given.get("id")) or None)
    if "vars" in given:
        try:
            _read_variables(draft, given["vars"], folder, parsing, in_suite)
        except PromptgaugeError as error:
            parsing.problems.note(place_of(test, "vars", place), error)
    if "assert" in given:
        draft.checks = read_checks(given["assert"], place, folder, parsing, sees_env=sees_env)
    for key, value in given.items():
        if key not in ("vars", "assert", "metadata", "id"):
            with parsing.problems.at(where := place_of(test, key, place)):
                if key == "options":
                    _read_options(draft, value, where, folder, parsing, sees_env)
                elif key == "turns":
                    from promptgauge.formats.suite.cases.conversations import read_turns

                    draft.options[key] = read_turns(
                        value, where, folder, parsing, templates=in_suite or sees_env, sees_env=sees_env
                    )
                elif key == "provider" and is_own_provider(value):
                    if own := read_own_provider(value, where, folder, parsing):
                        draft.options["model"] = own
                elif key == "provider":
                    from promptgauge.formats.suite.cases.conversations import read_user

                    draft.options["user"] = read_user(value, where, folder, parsing, templates=in_suite or sees_env)
                elif key == "providerOutput" and in_suite and (columns := columns_named(value)):
                    draft.options["recorded"] = columns
                else:
                    _read_field(draft, key, as_written(test, key) if key in _TEXTS else value, where, folder)
    return draft


def _read_variables(draft: CaseDraft, given: Any, folder: Folder, parsing: ParseContext, in_suite: bool) -> None:
    if not isinstance(given, dict):
        given, in_suite = variables_in_files(given, folder), False
    if getattr(given, "written", None):
        note_respelt(given, parsing)
    for name, value in given.items():
        if type(value) is str and "{" not in value and not value.startswith(FILE):
            draft.variables[name] = value.removesuffix("\n")
            continue
        draft.variables[name], draft.plain = "", False
        with parsing.problems.at(where := place_of(given, name, draft.place)):
            draft.variables[name] = read_variable(value, where, folder, parsing, in_suite)


def _read_field(draft: CaseDraft, key: str, value: Any, place: str, folder: Folder) -> None:
    if key in ("prompts", "providers"):
        draft.options[key] = ([as_text(name) for name in value], place)
    elif key == "description":
        draft.fields["name"] = as_text(value).strip()
    elif key == "expected":
        draft.fields["expected"] = as_text(folder.value(value) if is_file(value) and folder.roots else value)
    elif key == "providerOutput":
        draft.fields["provider_output"] = value if isinstance(value, str) else as_json(value)
        draft.fields["output_is_reply"] = is_reply(value) or None
    elif key in ("mustInclude", "mustNotInclude"):
        terms = [as_text(term) for term in value]
        if len(terms) > MAX_TERMS or not all(map(str.strip, terms)):
            raise Fault(f"{key!r} takes up to {MAX_TERMS} terms, and none may be empty")
        draft.fields["must_include" if key == "mustInclude" else "must_not_include"] = terms
    elif key == "threshold":
        draft.fields[key] = threshold(value)
    else:
        if not 0 <= value <= MAX_CHAR_BOUND:
            raise Fault(f"{key!r} must be from 0 to {MAX_CHAR_BOUND:,}")
        draft.fields["min_chars" if key == "minChars" else "max_chars"] = value


def threshold(value: float) -> float:
    if not 0 <= value <= 1:
        raise Fault(f"a test's threshold must be from 0 to 1, not {value:g}")
    return value


def _read_options(
    draft: CaseDraft, options: Any, place: str, folder: Folder, parsing: ParseContext, sees_env: bool
) -> None:
    settings = {key: value for key, value in options.items() if key not in OPTIONS.keys and is_model_setting(str(key))}
    if settings:
        options = copy(options)
        for key in settings:
            del options[key]
        draft.fields["settings"] = case_settings(settings, place, folder, parsing)
    for key, value in OPTIONS.read(options, place, parsing.problems).items():
        with parsing.problems.at(where := place_of(options, key, place)):
            if key in ("transform", "postprocess"):
                draft.fields["transform"] = folder.transform(value)
            elif key == "transformVars":
                from promptgauge.formats.suite.cases.transform_vars import read_transform_vars

                draft.options[key] = read_transform_vars(value, folder, parsing)
            elif key == "provider":
                draft.options |= read_judges(value, where, folder, parsing)
            elif key == "rubricPrompt":
                draft.options[key] = rubric_prompt(value, folder, parsing, sees_env)
            elif key in ("prefix", "suffix"):
                parsing.is_template(value, where, sees_env=sees_env)
                draft.options[key] = (value, sees_env and names_env(value))
            else:
                draft.options[key] = value
