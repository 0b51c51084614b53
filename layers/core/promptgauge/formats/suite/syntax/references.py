"""The files that a suite names: `file://` paths, globs, scripts and `$ref`."""

import glob
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from promptgauge.checks.deterministic.scripts import validate_transform
from promptgauge.formats.files import open_bytes, parse_yaml, read_text, shown
from promptgauge.formats.problems import Fault, choices, place_of
from promptgauge.sandbox.references import FILE
from promptgauge.sandbox.yaml import MAX_DEPTH, MAX_EXPANSION, VALUE_SIZE, PlacedDict, PlacedList
from promptgauge.templates.prompts import texts_in, writes_a_chat

STRUCTURED = (".yaml", ".yml", ".json")
_SCRIPT = re.compile(r"(.+\.(?:py|[cm]?[jt]s))(:[\w.$]+)?", re.IGNORECASE)
# A JSON Schema under one of these keys has `$ref`s of its own.
_MAY_HOLD_A_SCHEMA = ("value", "config", "vars", "metadata")


def is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_script(reference: str) -> bool:
    return _SCRIPT.fullmatch(reference.strip()) is not None


def refuse_node(script: str, named_by: str) -> None:
    from promptgauge.sandbox.source import needs_node

    if needs_node(script):
        raise Fault(
            f"{Path(script).name} needs Node, so {named_by} may not name it; "
            "name it in the suite file, or in a YAML file of tests that the suite lists"
        )


def is_structured(path: Path) -> bool:
    return path.suffix.lower() in STRUCTURED


class Folder:
    """Finds files from the first of its roots that has them. With no root, as for an upload, it finds none.

    Each file that it finds is added to `inputs`. With `is_data`, the references come from a dataset's rows.
    """

    def __init__(self, *roots: Path, inputs: set[Path] | None = None, is_data: bool = False) -> None:
        self.roots = roots
        self.is_data = is_data
        self.inputs = set() if inputs is None else inputs
        self.text = lru_cache(maxsize=16)(read_text)
        self.data = lru_cache(maxsize=64)(self._data)
        self._validate_transform = lru_cache(maxsize=64)(validate_transform)

    def beside(self, path: Path) -> "Folder":
        if path.parent in self.roots:
            return self
        return Folder(*self.roots[:1], path.parent, inputs=self.inputs, is_data=self.is_data)

    def for_data(self) -> "Folder":
        return self if self.is_data else Folder(*self.roots, inputs=self.inputs, is_data=True)

    def path(self, reference: str) -> Path:
        if not self.roots:
            raise Fault(f"{reference[:80]!r} names a file, which only a suite on your own machine may do")
        if "\0" in reference:
            raise Fault("a path cannot hold a NUL character")
        written = os.path.expanduser(reference.strip().removeprefix(FILE))  # noqa: PTH111 - leaves an unknown ~name as it is
        paths = [Path(os.path.normpath(root / written)) for root in self.roots]
        for path in paths:
            if os.path.exists(path):  # noqa: PTH110 - takes any name
                self.inputs.add(path)
                return path
        return paths[0]

    def paths(self, reference: str) -> list[Path]:
        """The file, or a glob's matches in order of name."""
        path = self.path(reference)
        pattern = reference.strip().removeprefix(FILE)
        if not glob.has_magic(pattern) or os.path.exists(path):  # noqa: PTH110
            return [path]
        for root in self.roots:
            matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 - also takes absolute patterns
            if files := sorted(Path(os.path.normpath(root / name)) for name in matches if (root / name).is_file()):
                self.inputs.update(files)
                return files
        raise Fault(f"no file matches {pattern}")

    def script(self, source: str) -> str:
        """Inline source as it is; a file as `file://ABSOLUTE_PATH[:function]`."""
        if not is_file(source):
            return source
        match = _SCRIPT.fullmatch(source.strip())
        if match is None:
            raise Fault(f"{source} is not a Python or JavaScript file")
        path = self.path(match[1])
        with open_bytes(path):
            script = f"{FILE}{path}{match[2] or ''}"
        if self.is_data:
            refuse_node(script, "a dataset's row")
        return script

    def transform(self, source: str) -> str:
        script = self.script(source)
        self._validate_transform(script)
        return script

    def value(self, reference: str) -> Any:
        """The data of a YAML or JSON file; the trimmed text of any other."""
        if is_script(reference):
            raise Fault(f"{reference} is a script, and only data can be read here; use a python or javascript check")
        path = self.path(reference)
        return self.data(path) if is_structured(path) else self.text(path).strip()

    def with_files(self, value: Any) -> Any:
        """With each `file://` at any depth, and in the files so read, replaced by its data. A script stays a path."""
        size = 0

        def read(node: Any, folder: Folder, depth: int, *, in_a_file: bool) -> Any:
            nonlocal size
            size += (VALUE_SIZE * 4 + (len(node) if isinstance(node, str) else 0)) * in_a_file
            if depth > MAX_DEPTH or size > MAX_EXPANSION:
                raise Fault(f"its files name each other in a circle, or hold more than {MAX_EXPANSION >> 20} MB")
            if isinstance(node, dict):
                return {key: read(entry, folder, depth + 1, in_a_file=in_a_file) for key, entry in node.items()}
            if isinstance(node, list):
                return [read(entry, folder, depth + 1, in_a_file=in_a_file) for entry in node]
            if not is_file(node):
                return node
            if is_script(node):
                return folder.script(node)
            path = folder.path(node)
            if not is_structured(path):
                size += len(text := self.text(path).strip()) * in_a_file
                return text
            return read(self.data(path), self.beside(path), depth + 1, in_a_file=True)

        return read(value, self, 0, in_a_file=False)

    def data_in(self, value: Any) -> Any:
        """`with_files`, where a script has no meaning. An upload has no files, and keeps its text."""
        if not (self.roots and any(map(is_file, texts_in(value)))):
            return value
        value = self.with_files(value)
        for text in texts_in(value):
            if is_file(text) and is_script(text):
                self.value(text)
        return value

    def template(self, reference: str) -> Any:
        """As `value`, but a JSON file that is JSON only once it has been filled in is its text."""
        try:
            return self.data_in(self.value(reference))
        except Fault:
            text = "" if is_script(reference) else self.text(self.path(reference)).strip()
            if writes_a_chat(text) and ("{%" in text or "dump" in text):
                return text
            raise

    def document(self, path: Path) -> Any:
        """A suite, or a file of tests or providers, with each `$ref` replaced by what it points to."""
        data = self.data(path)
        return with_refs(data, path, self) if "$ref" in self.text(path) else data

    def _data(self, path: Path) -> Any:
        return parse_yaml(self.text(path), shown(path))


def with_refs(document: Any, path: Path, folder: Folder) -> Any:
    return _Refs(folder).fill(document, document, path, 0, strict=True, counted=False)


class _Refs:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._expansion = 0

    def fill(self, node: Any, root: Any, path: Path, depth: int, *, strict: bool, counted: bool) -> Any:
        if counted:
            self._expansion += VALUE_SIZE * 4 + (len(node) if isinstance(node, str) else 0)
        if not isinstance(node, dict | list):
            return node
        place = place_of(node, "$ref", shown(path))
        if depth > MAX_DEPTH:
            raise Fault(f"$ref leads back to itself, or more than {MAX_DEPTH} levels deep", place)
        if self._expansion > MAX_EXPANSION:
            raise Fault(f"$ref expands to more than {MAX_EXPANSION >> 20} MB", place)
        if isinstance(node, list):
            entries = (self.fill(entry, root, path, depth + 1, strict=strict, counted=counted) for entry in node)
            return _placed_as(node, PlacedList(entries))
        filled = {
            key: self.fill(
                value, root, path, depth + 1, strict=strict and key not in _MAY_HOLD_A_SCHEMA, counted=counted
            )
            for key, value in node.items()
        }
        reference = node.get("$ref")
        if not isinstance(reference, str) or (not strict and reference == "#"):
            return _placed_as(node, PlacedDict(filled))
        try:
            target, root, path = self._follow(reference, root, path)
        except Fault as fault:
            if strict or not reference.startswith(("#", "http", "urn:")):
                raise Fault(fault.cause, fault.place or place) from None
            return _placed_as(node, PlacedDict(filled))
        target = self.fill(target, root, path, depth + 1, strict=strict, counted=True)
        del filled["$ref"]
        if not (filled and isinstance(target, dict)):
            return target
        merged = _placed_as(node, PlacedDict(target | filled))
        if isinstance(merged, PlacedDict) and isinstance(target, PlacedDict):
            merged.written = {key: text for key, text in target.written.items() if key not in filled} | merged.written
        return merged

    def _follow(self, reference: str, root: Any, path: Path) -> tuple[Any, Any, Path]:
        file, _, pointer = reference.partition("#")
        if file:
            path = Folder(path.parent, inputs=self._folder.inputs).path(file)
            root = self._folder.data(path)
        node = root
        for step in filter(None, pointer.split("/")):
            name = unquote(step).replace("~1", "/").replace("~0", "~")
            entries = {str(n): entry for n, entry in enumerate(node)} if isinstance(node, list) else node
            if not isinstance(entries, dict) or name not in entries:
                names = entries if isinstance(entries, dict) else ()
                raise Fault(f"$ref {reference!r} finds no {name!r}{choices(name, names)}")
            node = entries[name]
        return node, root, path


def _placed_as(original: Any, copy: PlacedDict | PlacedList) -> Any:
    if not isinstance(original, PlacedDict | PlacedList):
        return dict(copy) if isinstance(copy, dict) else list(copy)
    copy.file, copy.line, copy.lines, copy.written = original.file, original.line, original.lines, original.written
    return copy
