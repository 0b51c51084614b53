"""Makes final cases of drafts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from promptgauge.checks.catalogue import judges_need, local_only, validate_check
from promptgauge.formats.problems import Fault, choices
from promptgauge.formats.suite.cases.assertions import DraftCheck
from promptgauge.formats.suite.cases.datasets import expected_texts
from promptgauge.formats.suite.cases.drafts import CaseDraft
from promptgauge.formats.suite.cases.recorded import recorded_fields
from promptgauge.formats.suite.cases.variables import Choices, combinations, note_unfilled, rendered
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.variants.variant_filter import VariantFilter
from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.inputs.attachment import PREFIX, labelled
from promptgauge.model.inputs.case import MAX_CHAR_BOUND, MAX_ID_CHARS, Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.templates.names import KeyPath
from promptgauge.templates.render import as_text, render
from promptgauge.templates.usage import Defined

NAME_CHARS = 60
ROWS_NAMED = 5
_PASS_OR_FAIL = ("equals", "exact", "contains", "icontains", "starts-with")
# Of the checks that take the expected text for their value: those that take a list, and those that take one text.
_TAKE_A_LIST = re.compile(r"exact|rouge-[nl]|[bg]leu|similar|keywords|i?contains-(any|all)")
_TAKE_ONE = ("equals", "contains", "icontains", "starts-with", "regex", "levenshtein", "factuality")
# What an expected text cannot hold: several right answers, or a fraction, whose spelling was lost when it was read.
_Answers = list[str] | float


@dataclass
class CaseMaker:
    """One pass over a suite's drafts."""

    default: CaseDraft
    parsing: ParseContext
    variant_filter: VariantFilter | None = None
    # The variables that the prompts need, with the places that need them.
    prompts_need: dict[KeyPath, str] = field(default_factory=dict)
    _needs_prompt: bool = False
    _occurrences: dict[str, int] = field(default_factory=dict)
    _failures: Counter[str] = field(default_factory=Counter)
    _defined: Defined = field(default_factory=Defined)

    def cases(self, drafts: Iterable[CaseDraft]) -> Iterator[Case]:
        for own in drafts:
            try:
                draft = own.over(self.default)
                if draft.plain:
                    yield self._case(draft, own.variables, draft.variables)
                else:
                    yield from self._expanded(draft, own)
            except PromptgaugeError as error:
                self.parsing.problems.note(own.place, error)

    def undefined(self) -> dict[KeyPath, str]:
        """The variables that something needs and no case so far defines, with the places that need them."""
        needed = self.parsing.needed | (self.prompts_need if self._needs_prompt and not self.parsing.extended else {})
        return {path: place for path, place in needed.items() if path not in self._defined}

    def note_undefined(self) -> None:
        for path, place in self.prompts_need.items() if self.parsing.extended else ():
            if path not in self._defined:
                self.parsing.notes.append(f"{place}: no case defines {path[0]!r}, so an extension must set it.")
        for path, place in self.undefined().items():
            name = ".".join(path if path[0] in self._defined.names else path[:1])
            cause = f"no case defines the variable {name!r}{choices(name, self._defined.near(path))}"
            if name == "input" and "turns" in self._defined.names:
                cause += ' (for a conversation, write each turn as {"user": TEXT})'
            elif name == "input" and self._defined.names:
                cause += " (say which column is the input, or write a prompt that names them)"
            elif name == "_conversation":
                cause = "'_conversation' is not supported, since cases are independent; write the tests as 'turns'"
            self.parsing.problems.add(place, cause)

    def _expanded(self, draft: CaseDraft, own: CaseDraft) -> Iterator[Case]:
        expand = not draft.options.get("disableVarExpansion")
        draft.shares_id |= expand and any(isinstance(value, Choices) for value in draft.variables.values())
        self._defined.names.update(draft.variables)
        default_lists = [name for name, value in self.default.variables.items() if isinstance(value, Choices)]
        for chosen in combinations(draft.variables, expand=expand):
            written = {name: chosen[name].written for name in (*own.variables, *default_lists)}
            made, prompts = chosen, self.variant_filter.prompts if self.variant_filter else []
            if any(variable.is_script for variable in chosen.values()):
                from promptgauge.formats.suite.cases.script_variables import with_scripts_run

                made = with_scripts_run(chosen, prompts, draft.place, self.parsing)
            note_unfilled(made, prompts, draft.place, self.parsing)
            yield self._case(draft, written, rendered(made, self.parsing.env))

    def _case(self, draft: CaseDraft, written: dict[str, Any], variables: dict[str, Any]) -> Case:
        fields, options, named = draft.fields.copy(), draft.options, self.parsing.named
        self.parsing.keep_time()
        if (columns := options.get("recorded")) and "provider_output" not in fields:
            fields |= recorded_fields(columns, variables)
            # What was answered is no part of the question, so two logs of it pair up.
            written = {name: value for name, value in written.items() if name not in columns.values()}
            variables = {name: v for name, v in variables.items() if name not in columns.values() or (name,) in named}
        case_id = self._id(draft, written)
        for alias, column in options.get("spellings", ()):
            if (alias,) in named:
                variables[alias] = variables[column]
        if "transformVars" in options:
            from promptgauge.formats.suite.cases.transform_vars import transformed

            variables = transformed(variables, options["transformVars"], case_id, self.parsing)
        answers = _name_columns(variables, fields, options)
        if self.parsing.local is None:
            columns = {options[role]: role for role in ("expected", "input") if role in options}
            fields["aliases"] = columns | ({"expected": "expected"} if "expected" in variables else {})
        if draft.is_conversation:
            from promptgauge.formats.suite.cases.conversations import conversation_of

            fields |= conversation_of(options, variables, fields)
        self._needs_prompt = self._needs_prompt or "provider_output" not in fields
        if not fields.get("name"):
            name = _name(_opening(fields) or variables.get("input"), written, options.get("expected"))
            fields["name"] = name or f"case {len(self._occurrences)}"
        _add_affixes(fields, options, variables)
        if fields.get("min_chars", 0) > fields.get("max_chars", MAX_CHAR_BOUND):
            raise Fault("'minChars' is above 'maxChars'")
        if (among := self.variant_filter) and ("prompts" in options or "providers" in options or among.has_own):
            fields["variants"] = among.names(options.get("prompts"), options.get("providers"), options.get("model"))
        elif among and "model" in options:
            fields["variants"] = among.names(None, None, options["model"])
        case = Case(id=case_id, variables=variables, metadata=draft.metadata, **fields)
        case.checks = self._checks(draft.checks, draft, case, answers)
        for turn, written_turn in zip(case.turns, options.get("turns", ()), strict=False) if case.turns else ():
            turn.checks = self._checks(written_turn.checks, draft, case, answers)
        self._defined.see(case, named)
        return case

    def _checks(
        self, checks: list[DraftCheck], draft: CaseDraft, case: Case, answers: _Answers | None
    ) -> list[CheckSpec]:
        specs = []
        for check in checks:
            try:
                specs.append(self._filled(check, case, draft.options, answers))
            except PromptgaugeError as error:
                self._note(error, check, draft, case)
        return specs

    def _filled(self, check: DraftCheck, case: Case, options: dict[str, Any], answers: _Answers | None) -> CheckSpec:
        local = self.parsing.local
        spec = check.fill(case.variables, self.parsing, options)
        if local is None:
            self.parsing.keep_time()
            _refuse_local(spec, case)
        if answers is None:
            _validate(check, spec, case, local)
        else:
            validate_check(spec := _with_answers(spec, answers), case, local)
        if spec.rubric_prompt or spec.checks:
            self.parsing.need(judges_need([spec]), check.place)
        return spec

    def _note(self, error: PromptgaugeError, check: DraftCheck, draft: CaseDraft, case: Case) -> None:
        """A check that is sound but for this case's data is reported with the case's place."""
        problems, local = self.parsing.problems, self.parsing.local
        if check.place == draft.place or local is None or _fails_anywhere(check, case, local, error):
            problems.note(check.place, error)
            return
        self._failures[check.place] += 1
        if self._failures[check.place] <= ROWS_NAMED:
            problems.add(draft.place, f"{error.detail} (the check at {check.place})")
        else:
            problems.add(check.place, "more cases have the same problem with this check")

    def _id(self, draft: CaseDraft, written: dict[str, Any]) -> str:
        if draft.is_conversation:
            from promptgauge.formats.suite.cases.conversations import written_of

            written = written | written_of(draft.options)
        try:
            digest = blake2b(to_json(sorted(written.items())), digest_size=8).hexdigest()
        except (PydanticSerializationError, TypeError) as error:
            raise Fault(f"its variables must be JSON data: {error}") from None
        if draft.id and (len(draft.id) > MAX_ID_CHARS or not draft.id.isprintable()):
            raise Fault(f"an id must be one line of at most {MAX_ID_CHARS} characters")
        base = digest if draft.id is None else f"{draft.id}-{digest[:8]}" if draft.shares_id else draft.id
        if draft.id and draft.id_is_unique and not draft.shares_id and base in self._occurrences:
            raise Fault(f"another test has the id {base!r}")
        case_id = base
        while case_id in self._occurrences:
            self._occurrences[base] += 1
            case_id = f"{base}-{self._occurrences[base]}"
        self._occurrences[case_id] = 1
        return case_id


def _add_affixes(fields: dict[str, Any], options: dict[str, Any], variables: dict[str, Any]) -> None:
    for key in ("prefix", "suffix"):
        if key in options:
            template, uses_env = options[key]
            fields[key] = template if uses_env else render(template, variables)
            if uses_env:
                fields.setdefault("uses_env", []).append(key)


def _name_columns(variables: dict[str, Any], fields: dict[str, Any], options: dict[str, Any]) -> _Answers | None:
    """Gives the input and the expected text their usual names."""
    is_a_variable = "expected" in options or "expected" not in fields
    given = variables.get(options.get("expected", "expected")) if is_a_variable else None
    if "input" in options:
        variables["input"] = variables[options["input"]]
    answers = expected_texts(variables.get(options["expected"])) if "expected" in options else []
    if answers:
        fields["expected"] = answers[0]
    if "expected" in options and options["expected"] != "expected":
        variables["expected"] = fields.get("expected", "")
    elif "expected" in fields:
        variables.setdefault("expected", fields["expected"])
    elif isinstance(variables.get("expected"), str | int | float) and variables["expected"] != "":
        fields["expected"] = as_text(variables["expected"])
    return given if isinstance(given, float) else answers if len(answers) > 1 else None


def _opening(fields: dict[str, Any]) -> str | None:
    turns, user = fields.get("turns"), fields.get("simulated_user")
    return str(turns[0].user) if turns else user.instructions if user else None


def _name(given: Any, written: dict[str, Any], expected_column: str | None) -> str:
    if isinstance(given, list) and given and isinstance(given[-1], dict):
        given = given[-1].get("content")
    if given is None or (written and as_text(given).startswith(PREFIX)):
        left_out = ("expected", "item", expected_column)
        given = ", ".join([as_text(value)[:NAME_CHARS] for name, value in written.items() if name not in left_out])
    text = " ".join(labelled(as_text(given)[: NAME_CHARS * 4]).split())
    return text if len(text) <= NAME_CHARS else f"{text[: NAME_CHARS - 1]}…"


def _refuse_local(spec: CheckSpec, case: Case) -> None:
    """Validating a script reads its file, and a template can spell any path."""
    if names := local_only(case.model_copy(update={"checks": [spec]})):
        raise Fault(f"only a suite on your own machine may use {names[0]}")


def _validate(check: DraftCheck, spec: CheckSpec, case: Case, local: LocalAccess | None) -> None:
    if check.bare and spec.type in _PASS_OR_FAIL and type(spec.value) is str and spec.value:
        return
    has_expected = bool(case.expected)
    if not check.valid[has_expected]:
        validate_check(spec, case, local)
        # With no value, the expected text stands in, and as a pattern or a number it may be unsound in any one case.
        any_text_will_do = spec.value is not None or not has_expected or spec.type in _PASS_OR_FAIL
        check.valid[has_expected] = check.fixed and any_text_will_do


def _fails_anywhere(check: DraftCheck, case: Case, local: LocalAccess, error: PromptgaugeError) -> bool:
    try:
        validate_check(check.spec, case.model_copy(update={"expected": "1"}), local)
    except PromptgaugeError as own:
        return own.detail == error.detail
    return False


def _with_answers(spec: CheckSpec, answers: _Answers) -> CheckSpec:
    kind = spec.type.removeprefix("not-")
    if spec.checks:
        return spec.model_copy(update={"checks": [_with_answers(member, answers) for member in spec.checks]})
    if spec.value is not None:
        return spec
    if isinstance(answers, float):
        return spec.model_copy(update={"value": answers}) if kind in ("equals", "exact") else spec
    if kind not in _TAKE_ONE:
        return spec.model_copy(update={"value": answers}) if _TAKE_A_LIST.fullmatch(kind) else spec
    each = {"type": kind, "metric": None, "weight": 1.0}
    members = [spec.model_copy(update=each | {"value": answer}) for answer in answers]
    return CheckSpec(type=spec.type.replace(kind, "any-of"), checks=members, weight=spec.weight, metric=spec.metric)
