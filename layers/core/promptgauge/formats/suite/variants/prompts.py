"""Prompts, in every form that a suite file or a flag gives them."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from promptgauge.formats.datasets.rows import file_rows
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Fault, described, place_of
from promptgauge.formats.suite.syntax.context import ParseContext, name_of
from promptgauge.formats.suite.syntax.layout import PROMPT, listed
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script
from promptgauge.formats.suite.variants.settings import need_variables, stored_settings
from promptgauge.model.inputs.variant import Prompt
from promptgauge.sandbox.references import BOUND, FILE, is_python_file
from promptgauge.sandbox.validation import validate_script
from promptgauge.sandbox.yaml import BadYaml, load_yaml
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import PROMPT_FUNCTION, each_string, is_chat, prompt_names, texts_in

_BARE_PATH = re.compile(
    r"[^\n{}]{1,255}\.(txt|md|j2|jinja2?|njk|prompt|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:[\w.]+)?", re.I
)
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)
_TAG = re.compile(r"\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|\ue000")
_MARK = re.compile(r"\ue000(\d+)\ue001")


class PlacedPrompt(NamedTuple):
    prompt: Prompt
    place: str
    # Beside its label, what tests and providers may call it.
    aliases: tuple[str, ...] = ()


def read_prompts(given: Any, place: str, folder: Folder, parsing: ParseContext) -> list[PlacedPrompt]:
    entries: list[tuple[Any, str]]
    if isinstance(given, dict) and not given.keys() & {"id", "raw", "file"}:
        entries = [({"id": path, "label": label}, place_of(given, path, place)) for path, label in given.items()]
    elif is_chat(given):
        entries = [(given, place)]
    else:
        entries = [(entry, place_of(given, n, place)) for n, entry in enumerate(listed(given))]
    prompts: list[PlacedPrompt] = []
    for entry, where in entries:
        with parsing.problems.at(where):
            for placed in _prompts(entry, where, folder, parsing):
                for text in texts_in([placed.prompt.template, placed.prompt.messages]):
                    if "env" in text:
                        parsing.require_env(text)
                prompts.append(placed)
    return prompts


def variables_needed(prompts: list[PlacedPrompt], parsing: ParseContext) -> dict[KeyPath, str]:
    """Each with the place of the first prompt that needs it."""
    needs: dict[KeyPath, str] = {}
    for placed in prompts:
        with parsing.problems.at(placed.place):
            needed, named = prompt_names(placed.prompt)
            parsing.named |= named
            needs = dict.fromkeys(sorted(path for path in needed if path[0] != "env"), placed.place) | needs
    return needs


def _prompts(entry: Any, place: str, folder: Folder, parsing: ParseContext) -> list[PlacedPrompt]:
    if isinstance(entry, dict):
        return _labelled(entry, place, folder, parsing)
    if callable(entry):
        key = parsing.bind(f"prompt:{name_of(entry)}", entry)
        return [PlacedPrompt(Prompt(label=name_of(entry), function=BOUND + key), place)]
    if is_chat(entry):
        return [PlacedPrompt(Prompt(messages=folder.data_in(entry)), place)]
    if isinstance(entry, Path):
        entry = f"{FILE}{entry}"
    if not isinstance(entry, str):
        raise Fault(f"a prompt must be text, or a list of messages with a 'role' each, not {described(entry)}")
    if not entry.strip():
        raise Fault("the prompt is empty")
    if not _names_a_file(entry, folder):
        return [PlacedPrompt(_prompt_of(entry), place, (entry,))]
    if is_script(entry):
        function = folder.script(FILE + entry.removeprefix(FILE))
        validate_script(function, PROMPT_FUNCTION, python=is_python_file(function))
        return [PlacedPrompt(Prompt(label=Path(function).name, function=function), place, (entry,))]
    return [placed for path in folder.paths(entry) for placed in _from_file(path, entry, folder, parsing)]


def _prompt_of(body: Any, label: str | None = None) -> Prompt:
    if isinstance(body, str) and body.lstrip().startswith("- role:"):
        body = _yaml_chat(body)
    if is_chat(body):
        return Prompt(label=label, messages=body)
    return Prompt(label=label, template=body if isinstance(body, str) else to_json(body, indent=2).decode())


def _yaml_chat(template: str) -> Any:
    """It is parsed before it is filled in, with marks in place of its tags, so that no variable can add a message."""
    tags = _TAG.findall(template)
    numbers = count()
    advice = "a prompt that starts with '- role:' is a YAML list of messages, with {% tags %} only inside their texts"

    def restored(marked: str) -> str:
        text = _MARK.sub(lambda mark: tags[int(mark[1])], marked)
        # There, `dump` only quoted the value for YAML.
        return re.sub(r"\|\s*dump\s*(?=(\|\s*safe\s*)?\}\}$)", "", text) if _MARK.fullmatch(marked) else text

    try:
        chat = each_string(load_yaml(_TAG.sub(lambda _: f"\ue000{next(numbers)}\ue001", template)), restored)
    except BadYaml as error:
        raise Fault(f"{advice}; on its line {error.line}: {error.detail}") from None
    if not is_chat(chat):
        raise Fault(advice)
    return chat


def _names_a_file(entry: str, folder: Folder) -> bool:
    """Without `file://`, a sentence that ends in a file's name is still a sentence."""
    if is_file(entry):
        return True
    if "://" in entry or not (_BARE_PATH.fullmatch(entry) or re.fullmatch(r"[\w./-]+/\*+", entry)):
        return False
    return " " not in entry or os.path.exists(folder.path(entry)) or (glob.has_magic(entry) and "/*" in entry)  # noqa: PTH110


def _labelled(entry: dict[str, Any], place: str, folder: Folder, parsing: ParseContext) -> list[PlacedPrompt]:
    fields = PROMPT.read(entry, place, parsing.problems)
    name = str(fields.get("id", ""))
    body = fields.get("raw", name)
    file = FILE + fields["file"].removeprefix(FILE) if "file" in fields else None
    if file:
        cause = f"the prompt is read from {fields['file']}. promptfoo ignores 'file', and sends the 'id'."
        parsing.note_once("prompt file", f"{place}: {cause}")
    elif "raw" not in fields and not _names_a_file(name, folder) and not re.search(r"\s|\{\{", name):
        raise Fault("a prompt needs 'raw', or an 'id' that is a file:// path")
    config = stored_settings(fields.get("config", {}), "a prompt's config", place, folder, parsing)
    need_variables(config, place, parsing)
    if file and file.lower().endswith(".txt"):  # one prompt, whatever lines it has
        path = folder.path(file)
        found = [PlacedPrompt(_prompt_of(folder.text(path).strip(), path.name), f"{shown(path)}:1")]
        if not folder.text(path).strip():
            raise Fault(f"{shown(path)} holds no prompt")
    else:
        found = _prompts(file or body, place_of(entry, "raw", place), folder, parsing)
    label = str(fields.get("label", name if "raw" in fields or file else ""))
    for n, placed in enumerate(found, 1):
        placed.prompt.label = f"{label} {n}" if label and len(found) > 1 else label or placed.prompt.label
        placed.prompt.config = config
    return [placed._replace(aliases=(*placed.aliases, name, label)) for placed in found]


def _from_file(path: Path, reference: str, folder: Folder, parsing: ParseContext) -> Iterator[PlacedPrompt]:
    bodies = [body for body in _bodies(path, folder, parsing) if body[1]]
    if not bodies:
        raise Fault(f"{shown(path)} holds no prompt")
    for n, (line, body, label) in enumerate(bodies, 1):
        prompt = _prompt_of(body, label or (path.name if len(bodies) == 1 else f"{path.name} {n}"))
        yield PlacedPrompt(prompt, f"{shown(path)}:{line}", (reference, reference.removeprefix(FILE), path.name))


def _bodies(path: Path, folder: Folder, parsing: ParseContext) -> Iterator[tuple[int, Any, str | None]]:
    """Each prompt of a file, with its line and any label."""
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        yield 1, folder.beside(path).data_in(folder.data(path)), None
    elif suffix == ".csv":
        for line, row in file_rows(path, {"prompt"}, parsing.problems):
            if "prompt" not in row:
                raise Fault("needs a 'prompt' column", f"{shown(path)}:1")
            yield line, row["prompt"], row.get("label")
    elif suffix == ".jsonl":
        yield from ((line, row, None) for line, row in file_rows(path, (), parsing.problems))
    elif suffix == ".txt":
        line = 1
        for piece in _SEPARATOR.split(folder.text(path)):
            yield line + piece.count("\n", 0, len(piece) - len(piece.lstrip())), piece.strip(), None
            line += piece.count("\n")
    else:
        text = folder.text(path)
        if suffix == ".json" and f'"{FILE}' in text and "{%" not in text:
            text = to_json(folder.beside(path).data_in(folder.data(path)), indent=2).decode()
        yield 1, text.strip() and text, None
