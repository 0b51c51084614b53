"""A test's variables: those read from files, those that name others, and lists that expand."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from promptgauge.formats.problems import Fault, described, place_of
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.layout import as_written, listed
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script
from promptgauge.formats.suite.variants.prompts import PlacedPrompt
from promptgauge.model.inputs.attachment import SUFFIXES
from promptgauge.templates.prompts import fill, templates_of, texts_in
from promptgauge.templates.render import MAX_RENDERED_CHARS, as_json, as_text

MAX_COMBINATIONS = 100_000
_TAG = re.compile(r"\{[{%][^{}]*")
_PLACEHOLDER = re.compile(r"\{\{ *+(\w++) *+\}\}")
_NAME = re.compile(r"""'[^']*'|"[^"]*"|\.\w+|(\w+)""")


class Variable(NamedTuple):
    # Ids come from this, so that a case keeps its id when a file that it names is edited.
    written: Any
    value: Any
    is_template: bool = False
    # Whether `value` is the script that makes it.
    is_script: bool = False


class Choices(list[Variable]):
    """A list of texts: one case for each."""


def variables_in_files(given: Any, folder: Folder) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for reference in listed(given):
        if not isinstance(reference, str):
            raise Fault(f"'vars' must be a mapping, or paths of files, not a list that holds {described(reference)}")
        for path in folder.paths(reference):
            if not isinstance(data := folder.data(path), dict):
                raise Fault("a file of variables must hold a mapping")
            variables |= data
    return variables


def note_respelt(variables: dict[str, Any], parsing: ParseContext) -> None:
    """A variable stays a number, since scripts compute with it and the case's id comes from it."""
    for name in getattr(variables, "written", ()):
        if name in variables and isinstance(text := as_written(variables, name), str):
            cause = f"{name} is read as {as_text(variables[name])}. To keep {text}, put it in quotes."
            parsing.note_once("respelt", f"{place_of(variables, name, name)}: {cause}")


def note_unfilled(
    variables: dict[str, Variable], prompts: list[PlacedPrompt], place: str, parsing: ParseContext
) -> None:
    """Data is never a template, where promptfoo would fill it in."""
    for name, variable in variables.items():
        if not variable.is_template and isinstance(variable.value, str) and "{{" in variable.value:
            tag = next((tag for tag in _PLACEHOLDER.finditer(variable.value) if tag[1] in variables), None)
            if tag and not any(f"'{tag[0]}'" in text for each in prompts for text in templates_of(each.prompt)):
                held_by = variable.written if is_file(variable.written) else f"the variable {name!r}"
                way = f"{{{{ {name} | replace('{tag[0]}', {tag[1]}) }}}}"
                cause = f"{tag[0]} in {held_by} is sent as it is, since data is never a template."
                parsing.note_once(f"unfilled {name}", f"{place}: {cause} To fill it in, write {way} in the prompt.")


def read_variable(value: Any, place: str, folder: Folder, parsing: ParseContext, in_suite: bool) -> Any:
    if isinstance(value, list) and value and all(isinstance(entry, str) for entry in value):
        found = (read_variable(entry, place, folder, parsing, in_suite) for entry in value)
        return Choices(each for entry in found for each in listed(entry))
    if is_file(value) and is_script(value) and folder.roots and not folder.is_data:
        return Variable(value, folder.script(value), is_script=True)
    if is_file(value) and folder.roots:
        paths = folder.paths(value)
        if len(paths) == 1:
            return Variable(value, file_value(paths[0], folder, parsing))
        return Choices(Variable(f"{value}/{path.name}", file_value(path, folder, parsing)) for path in paths)
    if isinstance(value, str):
        value = value.removesuffix("\n")
    elif in_suite and (whole := folder.data_in(value)) is not value:
        if parsing.is_template(value, place, sees_env=True):
            raise Fault("a variable may hold files or templates, but not both, since a file's text is never a template")
        return Variable(value, whole)
    return Variable(value, value, in_suite and parsing.is_template(value, place, sees_env=True))


def names_attachment(value: object) -> bool:
    return isinstance(value, str) and is_file(value) and value.rstrip().lower().endswith(SUFFIXES)


def file_value(path: Path, folder: Folder, parsing: ParseContext) -> str:
    if path.suffix.lower() in SUFFIXES:
        from promptgauge.formats.suite.cases.attachments import read_attachment

        return read_attachment(path, parsing)
    if is_script(path.name):
        raise Fault(f"{path.name} is a script, which only a suite's own tests may run for a variable, by its name")
    return as_json(folder.data(path)) if path.suffix.lower() in (".yaml", ".yml") else folder.text(path).strip()


def combinations(variables: dict[str, Any], *, expand: bool) -> Iterator[dict[str, Variable]]:
    choices = [_choices(value, expand) for value in variables.values()]
    if (count := math.prod(map(len, choices))) > MAX_COMBINATIONS:
        raise Fault(f"its lists make {count:,} cases, over {MAX_COMBINATIONS:,}; set options.disableVarExpansion")
    return (dict(zip(variables, chosen, strict=True)) for chosen in product(*choices))


def _choices(value: Any, expand: bool) -> list[Variable]:
    if not isinstance(value, Choices):
        return [value if isinstance(value, Variable) else Variable(value, value)]
    if expand:
        return value
    written, values, templates, scripts = zip(*value, strict=True)
    if any(scripts):
        raise Fault("a list that is kept whole cannot hold a script")
    # Rendering the whole list would make a template of any file's text in it.
    return [Variable(list(written), list(values), any(templates) and written == values)]


def rendered(variables: dict[str, Variable], env: Mapping[str, str]) -> dict[str, Any]:
    """Each template is rendered once, after those that it names."""
    values = {name: variable.value for name, variable in variables.items()}
    waiting = {name: _names_in(values[name]) - {name} for name, each in variables.items() if each.is_template}
    size = 0
    while waiting:
        ready = [name for name, names in waiting.items() if not names & waiting.keys()]
        if not ready:
            raise Fault(f"the variables {', '.join(waiting)} name each other in a circle")
        for name in ready:
            del waiting[name]
            values[name] = fill(values[name], {"env": env, **values})
            size += sum(map(len, texts_in(values[name])))
            if size > MAX_RENDERED_CHARS:
                raise Fault(f"its variables grow to more than {MAX_RENDERED_CHARS:,} characters")
    return values


def _names_in(value: Any) -> set[str]:
    tags = (tag for text in texts_in(value) for tag in _TAG.findall(text))
    return {name for tag in tags for name in _NAME.findall(tag) if name}
