"""Where a suite's tests come from: the file itself, other files, code and scenarios."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptgauge.formats.datasets.rows import Row, document_rows, file_rows
from promptgauge.formats.files import shown
from promptgauge.formats.problems import Fault, described, place_of
from promptgauge.formats.suite.cases.datasets import Columns, Dataset
from promptgauge.formats.suite.cases.drafts import CaseDraft, read_test
from promptgauge.formats.suite.cases.variables import MAX_COMBINATIONS, note_respelt
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.layout import SCENARIO, TEST, listed
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script
from promptgauge.model.inputs.variant import Model
from promptgauge.sandbox.references import FILE, is_python_file
from promptgauge.templates.prompts import texts_in

_COLUMN_ROLES = {"input", "expected", "spellings"}
_PROGRAM = re.compile(r"exec:|file://|codex|https?\b")
_ADDRESS = re.compile(r"url|host|base|envar", re.IGNORECASE)


@dataclass
class Sources:
    parsing: ParseContext
    columns: Columns
    # Those that the prompts need.
    variables: Collection[str]
    _generated: dict[str, Any] = field(default_factory=dict)

    def tests(self, given: Any, place: str, folder: Folder, *, in_suite: bool = True) -> Iterator[CaseDraft]:
        for n, entry in enumerate(listed(given)):
            where = place_of(given, n, place)
            with self.parsing.problems.at(where):
                if isinstance(entry, str):
                    yield from self.files(entry, folder, is_tests=True)
                elif not isinstance(entry, dict):
                    raise Fault(f"a test must be a mapping or a file:// path, not {described(entry)}")
                elif isinstance(entry.get("path"), str) and entry.keys() <= {"path", "config"}:
                    yield from self.files(entry["path"], folder, is_tests=True, config=entry.get("config"))
                else:
                    yield read_test(entry, where, folder, self.parsing, in_suite=in_suite, sees_env=True)

    def files(
        self,
        reference: str,
        folder: Folder,
        *,
        is_tests: bool = False,
        config: Any = None,
        trusted: Collection[Path] = (),
    ) -> Iterator[CaseDraft]:
        """Only a file that the suite lists, here or among the `trusted`, may hold code that runs outside QuickJS.

        Of those, only a YAML file's tests are part of the suite, and may name what runs in Node.
        """
        if "://" in reference and not is_file(reference):
            raise Fault(f"tests are read only from files; save {reference.split('?')[0]} as CSV or JSONL")
        if is_script(reference):
            yield from self._from_code(reference, folder, config)
            return
        file, marked, sheet = reference.partition(".xlsx#")
        for path in folder.paths(file + marked.removesuffix("#")):
            is_listed, is_yaml = is_tests or path in trusted, path.suffix.lower() in (".yaml", ".yml")
            beside = folder.beside(path) if is_listed and is_yaml else folder.beside(path).for_data()
            dataset = Dataset(shown(path), self.columns, beside, self.parsing, is_tests=is_tests)
            if is_yaml:
                rows = self._noting_numbers(document_rows(folder.document(path)))
            else:
                rows = file_rows(
                    path,
                    self.columns.header_names(self.variables),
                    self.parsing.problems,
                    sheet or None,
                    self.parsing.notes,
                )
            empty = True
            drafts = dataset.drafts(rows)
            for draft in drafts if is_listed else self._without_code(drafts):
                empty = False
                yield draft
            if empty and not self.parsing.problems:
                raise Fault("holds no cases", shown(path))

    def rows(self, given: Iterable[Any], folder: Folder) -> Iterator[CaseDraft]:
        rows = (_without_nan(row) if isinstance(row, Mapping) else row for row in given)
        dataset = Dataset("rows", self.columns, folder.for_data(), self.parsing)
        return self._without_code(dataset.drafts(enumerate(rows, 1)))

    def _noting_numbers(self, rows: Iterable[Row]) -> Iterator[Row]:
        for line, row in rows:
            if isinstance(row, dict) and not row.keys() <= TEST.keys.keys():
                note_respelt(row, self.parsing)
            yield line, row

    def _without_code(self, drafts: Iterable[CaseDraft]) -> Iterator[CaseDraft]:
        for draft in drafts:
            is_only_data = not (draft.checks or draft.fields) and draft.options.keys() <= _COLUMN_ROLES
            if not is_only_data and (code := next(_code_in(draft), None)):
                draft.options.pop("transformVars", None)  # it would run as the case is made
                cause = f"a row may use {code} only when a suite file lists its dataset under 'tests'"
                self.parsing.problems.add(draft.place, cause)
            yield draft

    def scenarios(self, given: Any, place: str, folder: Folder) -> Iterator[CaseDraft]:
        for n, entry in enumerate(listed(given)):
            where = place_of(given, n, place)
            with self.parsing.problems.at(where):
                if not isinstance(entry, str):
                    yield from self._scenario(entry, where, folder, in_suite=True)
                    continue
                for path in folder.paths(entry):
                    for scenario in listed(folder.document(path)):
                        yield from self._scenario(scenario, shown(path), folder.beside(path), in_suite=False)

    def _scenario(self, scenario: Any, place: str, folder: Folder, *, in_suite: bool) -> Iterator[CaseDraft]:
        if not isinstance(scenario, dict):
            raise Fault(f"a scenario must be a mapping with 'config' and 'tests', not {described(scenario)}")
        fields = SCENARIO.read(scenario, place, self.parsing.problems)
        count = 0
        for config in self.tests(fields.get("config") or [{}], place, folder, in_suite=in_suite):
            for test in self.tests(fields.get("tests") or [{}], place, folder, in_suite=in_suite):
                if (count := count + 1) > MAX_COMBINATIONS:
                    raise Fault(f"the scenario makes more than {MAX_COMBINATIONS:,} cases")
                draft = test.over(config)
                draft.id, draft.shares_id = test.id or config.id, True
                yield draft

    def _from_code(self, reference: str, folder: Folder, config: Any) -> Iterator[CaseDraft]:
        script = folder.script(FILE + reference.removeprefix(FILE))
        key = f"{script} {config}"
        if key not in self._generated:
            self._generated[key] = self._call(script, [] if config is None else [config])
        tests = self._generated[key]
        if not isinstance(tests, list):
            raise Fault(f"{reference} must return a list of tests, not {described(tests)}")
        yield from Dataset(Path(script).name, self.columns, folder, self.parsing).drafts(enumerate(tests, 1))

    def _call(self, script: str, arguments: list[Any]) -> Any:
        from promptgauge.sandbox.blocking import run_script

        return run_script(script, "generate_tests", arguments, self.parsing.local)


def paths_in(tests: Any, folder: Folder) -> set[Path]:
    paths: set[Path] = set()
    for entry in listed(tests):
        if isinstance(reference := entry.get("path") if isinstance(entry, dict) else entry, str):
            with suppress(Fault):  # a flag replaces these tests, so their faults do not matter
                paths.update(folder.paths(re.sub(r"(?<=\.xlsx)#.*", "", reference)))
    return paths


def _without_nan(row: Mapping[str, Any]) -> dict[str, Any]:
    """A data frame gives NaN for an empty cell."""
    return {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in row.items()}


def _code_in(draft: CaseDraft) -> Iterator[str]:
    """A function that a program hands over is that program's own, and is not counted."""
    of_turns = [check for turn in draft.options.get("turns", ()) for check in turn.checks]
    specs = [check.spec for check in (*draft.checks, *of_turns)]
    user = draft.options["user"].model if "user" in draft.options else None
    for spec in specs:
        specs += spec.checks or ()
        if spec.type.endswith("python"):
            yield "a python check"
    own = (draft.fields.get("transform"), draft.options.get("transformVars"))
    scripts = (script for spec in specs for script in (spec.transform, spec.context_transform))
    for transform in filter(None, (*own, *scripts)):
        if is_python_file(transform):
            yield "a Python transform"
    for judge in (*draft.options.values(), user, *(spec.judge for spec in specs)):
        if isinstance(judge, Model) and not judge.id.startswith("function:") and _reaches_out(judge):
            yield "a judge that is a program, or has its own address or key,"


def _reaches_out(judge: Model) -> bool:
    has_script = any(map(is_python_file, texts_in([judge.transform, judge.config])))
    return bool(has_script or judge.binding or _PROGRAM.match(judge.id) or _ADDRESS.search(" ".join(judge.config)))
