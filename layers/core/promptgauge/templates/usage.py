"""Compares the variables that templates name with those that the cases have."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Prompt, Variant
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import prompt_names, templates_of

_SINGLE_BRACES = re.compile(r"(?<!\{)\{ ?(\w+) ?\}(?!\})")
_GIVEN_VARIABLES = re.compile(r"exec:|file://|function:|https?(://|$)")


class Defined:
    """The variables, and the keys inside them, that at least one case has."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._found: set[KeyPath] = set()
        self._instead: dict[KeyPath, list[str]] = {}

    def __contains__(self, path: KeyPath) -> bool:
        return path[0] in self.names if len(path) == 1 else path in self._found

    def see(self, case: Case, wanted: Iterable[KeyPath]) -> None:
        variables = case.variables
        self.names.update(variables)
        if "input" not in self.names and case.is_conversation:  # its first turn stands in
            self.names.add("input")
        for path in wanted:
            if len(path) > 1 and path[0] in variables and path not in self._found:
                self._look_for(path, variables)

    def near(self, path: KeyPath) -> list[str]:
        """What the cases have where they lack `path`."""
        return self._instead.get(path) or sorted(self.names)

    def _look_for(self, path: KeyPath, value: Any) -> None:
        for depth, key in enumerate(path):
            if not isinstance(value, Mapping):
                if key == "length" and isinstance(value, str | list):
                    break
                return
            if key not in value:
                if path not in self._instead:
                    self._instead[path] = [".".join([*path[:depth], str(other)]) for other in value]
                return
            value = value[key]
        self._found.add(path)


@dataclass
class _Use:
    """One prompt, and the cases that are sent with it."""

    prompt: Prompt
    needed: set[str]
    named: set[str]
    variants: set[str] = field(default_factory=set)
    # Whether it goes to a model that gets nothing but the prompt.
    alone: bool = False
    cases: int = 0
    blanks: Counter[str] = field(default_factory=Counter)
    uses_one: bool = False
    first: tuple[dict[str, Any], str] | None = None
    variables_differ: bool = False
    affixes_differ: bool = False

    def see(self, case: Case) -> None:
        self.cases += 1
        if lacking := self.needed.difference(case.variables):
            self.blanks.update(lacking - {"input"} if case.is_conversation else lacking)
        self.uses_one = self.uses_one or case.is_conversation or bool(attachments_in(case.variables))
        self.uses_one = self.uses_one or not self.named.isdisjoint(case.variables)
        if not self.uses_one:
            variables = {name: value for name, value in case.variables.items() if name != "expected"}
            self.first = self.first or (variables, case.prefix + case.suffix)
            self.variables_differ |= variables != self.first[0]
            self.affixes_differ |= case.prefix + case.suffix != self.first[1] or bool(case.uses_env)


class PromptUse:
    """Finds the prompts that would not carry their cases to the model."""

    def __init__(self, variants: Iterable[Variant]) -> None:
        self._uses: list[_Use] = []
        self._names: set[str] = set()
        for variant in variants:
            prompt, model = variant.prompt, variant.model
            if prompt.function:
                continue
            use = next((use for use in self._uses if use.prompt == prompt), None)
            if use is None:
                needed, named = ({path[0] for path in paths} for paths in prompt_names(prompt))
                self._uses.append(use := _Use(prompt, needed - {"env"}, named))
            use.variants.add(variant.name)
            use.alone |= not (_GIVEN_VARIABLES.match(model.id) or model.transform)

    def see(self, case: Case) -> None:
        if case.provider_output is None:
            self._names.update(case.variables)
            for use in self._uses:
                if case.variants is None or not use.variants.isdisjoint(case.variants):
                    use.see(case)

    def mistakes(self) -> Iterator[tuple[Prompt, str]]:
        for use in self._uses:
            if use.alone and use.cases and not use.uses_one and (name := self._misspelt(use)):
                yield use.prompt, f"uses none of the cases' variables; write {{{{{name}}}}}, not {{{name}}}"

    def notes(self) -> Iterator[str]:
        for use in self._uses:
            which = f"the prompt {use.prompt.title[:40]!r}" if len(self._uses) > 1 else "the prompt"
            if use.cases and (name := self._misspelt(use)):
                yield f"{{{name}}} in {which} is sent as it is. To fill it in, write {{{{{name}}}}}."
            elif use.alone and not use.uses_one and use.variables_differ and not use.affixes_differ:
                yield f"Every case sends the same text, because {which} uses none of their variables."
            for name, count in sorted(use.blanks.items()):
                verb = "does" if count == 1 else "do"
                yield f"{count:,} of {use.cases:,} cases {verb} not set {{{{{name}}}}}, so it is blank in {which}."

    def _misspelt(self, use: _Use) -> str | None:
        names = (name for template in templates_of(use.prompt) for name in _SINGLE_BRACES.findall(template))
        return next((name for name in names if name in self._names and name not in use.named), None)
