"""Makes drafts of a dataset's rows, whatever their shape."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from promptgauge.checks.check import terms
from promptgauge.formats.datasets.rows import Row
from promptgauge.formats.datasets.tables import MAX_COLUMNS, variable_name
from promptgauge.formats.problems import Fault, choices, described, nearest
from promptgauge.formats.suite.cases.assertions import DraftCheck, from_cell, read_checks
from promptgauge.formats.suite.cases.drafts import CaseDraft, read_test, threshold
from promptgauge.formats.suite.cases.variables import Variable, file_value, names_attachment
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.layout import TEST
from promptgauge.formats.suite.syntax.references import Folder
from promptgauge.model.errors import PromptgaugeError
from promptgauge.sandbox.references import FILE
from promptgauge.templates.render import as_json, as_text

_USUAL_NAMES = {"input": ("input",), "expected": ("expected", "ideal", "expected_output")}
_TEST_KEYS = {"vars", "assert", "asserts", "assertions", "providerOutput"}
_NATIVE_KEYS = {"mustInclude", "mustNotInclude", "minChars", "maxChars"}
# As a spreadsheet or the web app's form may spell them, without case and spaces.
_NATIVE_SPELLINGS = {key.lower(): key for key in _NATIVE_KEYS} | {
    "minimumcharacters": "minChars",
    "maximumcharacters": "maxChars",
}
_SPECIAL = ("__expected", "__description", "__prefix", "__suffix", "__metric", "__threshold", "__metadata:KEY")
_IS_SPECIAL = re.compile(r"__(expected\d*|description|prefix|suffix|metric|threshold|metadata:.+)")


@dataclass(frozen=True)
class Columns:
    """A dataset's own names for its columns."""

    input: str | None = None
    expected: str | None = None
    metadata: Sequence[str] = ()

    def header_names(self, variables: Iterable[str]) -> set[str]:
        """The names by which a header is told from a title above it."""
        usual = (name for names in _USUAL_NAMES.values() for name in names)
        names = (*usual, "prompt", *variables, self.input, self.expected, *self.metadata)
        return {name.casefold() for name in names if name}


class _Header:
    """What each key of a row stands for; worked out once for all the rows that have these keys."""

    def __init__(self, keys: tuple[str, ...], columns: Columns) -> None:
        if not all(isinstance(key, str) for key in keys):
            raise Fault("a row's keys must be text")
        spelled = {key: variable_name(key) for key in keys[:MAX_COLUMNS] if not key.startswith("__")}
        # The names by which a template can reach the columns that it cannot spell.
        self.renamed = {
            name: key for key, name in spelled.items() if name and not key.isidentifier() and name not in spelled
        }
        by_folded = self.renamed | {key.casefold(): key for key in keys} | {key: key for key in keys}

        def find(*names: str) -> str | None:
            return next(filter(None, (by_folded.get(name) or by_folded.get(name.casefold()) for name in names)), None)

        self.input = find(columns.input or "input")
        self.expected = find(columns.expected) if columns.expected else find(*_USUAL_NAMES["expected"])
        self.metadata = [key for name in columns.metadata if (key := find(name))]
        self.found = {name for name in (columns.input, columns.expected, *columns.metadata) if name and find(name)}
        self.id = find("id")
        self.name = find("name") if self.input else None
        self.special = [key for key in keys if key.startswith("__")]
        self.native = {
            key: native for key, name in spelled.items() if (native := _NATIVE_SPELLINGS.get(name.replace("_", "")))
        }
        self.checks = [key for key in keys if key in _TEST_KEYS]
        self.library_words = not {"checks", "variables", "provider_output"}.isdisjoint(keys)
        sets_options = "options" in keys and TEST.keys.keys() >= set(keys)
        self.is_test = "vars" in keys or sets_options or bool(self.checks and not self.input)


class Dataset:
    """One file's rows. `is_tests` is set when a suite lists it under `tests`, where any `file://` cell is read."""

    def __init__(
        self, name: str, columns: Columns, folder: Folder, parsing: ParseContext, *, is_tests: bool = False
    ) -> None:
        self._name = name
        self._columns = columns
        self._folder = folder
        self._cells_folder = folder.for_data()
        self._parsing = parsing
        self._sees_env = name.lower().endswith((".yaml", ".yml")) and parsing.local is not None
        self._is_tests = is_tests
        self._is_table = name.lower().endswith((".csv", ".tsv", ".xlsx"))
        self._reads_files = is_tests and self._is_table
        self._header = lru_cache(maxsize=256)(self._new_header)
        self._cell_checks = lru_cache(maxsize=1024)(self._new_cell_checks)
        self.place = name
        self._found: set[str] = set()
        self.keys: dict[str, None] = {}

    def drafts(self, rows: Iterable[Row]) -> Iterator[CaseDraft]:
        for line, row in rows:
            self.place = f"{self._name}:{line}"
            try:
                yield self._draft(row)
            except PromptgaugeError as error:
                self._parsing.problems.note(self.place, error)
        for name in (self._columns.input, self._columns.expected, *self._columns.metadata):
            if name and self.keys and name not in self._found:
                self._parsing.problems.add(self._name, f"has no column {name!r}{choices(name, self.keys)}")

    def _new_header(self, keys: tuple[str, ...]) -> _Header:
        header = _Header(keys, self._columns)
        self._found |= header.found
        if len(self.keys) < 1000 and not header.is_test:
            self.keys |= dict.fromkeys(keys)
        for key in [key for key in header.special if not _IS_SPECIAL.fullmatch(key)]:
            header.special.remove(key)
            if self._is_table and not key.startswith("__index_level"):
                self._parsing.problems.add(self.place, f"unknown column {key!r}{choices(key, _SPECIAL)}")
        for key in keys:
            if self._is_table and re.fullmatch(r"_expected\d*", key):
                self._parsing.problems.add(self.place, f"unknown column {key!r}{nearest(key, _SPECIAL)}")
        return header

    def _draft(self, row: Any) -> CaseDraft:
        if isinstance(row, str):
            if self._is_tests and row.startswith(FILE):
                raise Fault(f"a file of tests cannot name another; list {row[:200]} under the suite's 'tests'")
            row = {"input": row}
        elif not isinstance(row, dict):
            raise Fault(f"a row must be a mapping of names to values, not {described(row)}")
        if isinstance(row.get("item"), dict) and row.keys() <= {"item", "sample"}:
            draft = self._flat(row["item"], self._header(tuple(row["item"])))
            draft.variables = row | draft.variables
            return draft
        header = self._header(tuple(row))
        if ("turns" in row or "provider" in row) and not self._is_table and (talk := self._conversation(row)):
            return talk
        if not self._is_table and (header.is_test or (header.library_words and _is_library_case(row))):
            return self._test(row)
        draft = self._flat(row, header)
        test = {} if self._is_table else {key: draft.variables.pop(key) for key in header.checks}
        for key, native in header.native.items():
            # Another spelling stays a variable, since a template may name it and the case's id comes from it.
            stays = key != native and (key.isidentifier() or self._parsing.local is not None)
            cell = draft.variables[key] if stays else draft.variables.pop(key)
            if key == native and not self._is_table:
                test[native] = cell
            elif text := as_text(cell).strip():
                test[native] = cell if isinstance(cell, list) else self._native(native, text)
        if header.renamed and self._parsing.local is None:
            _rename(draft, header.renamed)
        return draft.over(self._test(test)) if test else draft

    def _conversation(self, row: dict[str, Any]) -> CaseDraft | None:
        from promptgauge.formats.suite.cases.conversations import is_conversation_row

        if not is_conversation_row(row):
            return None
        if "vars" in row or row.keys() <= TEST.keys.keys():
            return self._test(row)
        test = {key: value for key, value in row.items() if key in ("turns", "provider")}
        rest = {key: value for key, value in row.items() if key not in test}
        return self._draft(rest).over(self._test(test))

    def _native(self, key: str, cell: str) -> Any:
        if not key.startswith("must"):
            # pandas writes a column of whole numbers as 200.0 when a cell is empty. 1.000 may be a thousand.
            return int(float(cell)) if re.fullmatch(r"[0-9]{1,9}(\.00?)?", cell) else cell
        read = terms(cell, whole_numbers=key == "mustInclude")
        if re.search(r"\d,\d", cell) and (joined := set(read).difference(terms(cell))):
            term = min(joined, key=read.index)[:60]
            advice = f"For several, put a space after each comma: {term.replace(',', ', ')}."
            self._parsing.note_once(
                "terms", f"{self.place}: {term} is read as one term that must be included. {advice}"
            )
        return read

    def _test(self, test: dict[str, Any]) -> CaseDraft:
        return read_test(test, self.place, self._folder, self._parsing, in_suite=False, sees_env=self._sees_env)

    def _flat(self, row: dict[str, Any], header: _Header) -> CaseDraft:
        variables = row.copy()
        draft = CaseDraft(self.place, variables, id_is_unique=False)
        if isinstance(row.get("metadata"), dict):
            draft.metadata.update(variables.pop("metadata"))
        if header.special:
            self._read_special(draft, header.special)
        if self._folder.roots:
            self._read_files(draft)
        for key in header.metadata:
            draft.metadata[key] = row[key]
        if header.id:
            draft.id = as_text(row[header.id]).strip() or None
        if header.name and row[header.name]:
            draft.fields.setdefault("name", as_text(row[header.name]))
        if header.input and header.input != "input":
            draft.options["input"] = header.input
        if header.expected:
            draft.options["expected"] = header.expected
        if header.renamed and self._parsing.local is not None:
            draft.options["spellings"] = [pair for pair in header.renamed.items() if pair[1] in variables]
        return draft

    def _read_files(self, draft: CaseDraft) -> None:
        for name, cell in draft.variables.items():
            if type(cell) is str and cell.startswith(FILE) and (self._reads_files or names_attachment(cell)):
                path = self._folder.path(cell)
                roots = (*self._folder.roots, self._parsing.working_folder)
                inside = (path.relative_to(root) for root in roots if path.is_relative_to(root))
                # A program's own rows may name any file, as a suite's tests may.
                if self._name != "rows" and all(
                    any(part.startswith(".") for part in relative.parts) for relative in inside
                ):
                    raise Fault(f"{cell[:200]} is hidden or outside the project, so a dataset's cell may not read it")
                draft.variables[name], draft.plain = (
                    Variable(cell, file_value(path, self._cells_folder, self._parsing)),
                    False,
                )

    def _read_special(self, draft: CaseDraft, keys: list[str]) -> None:
        metric = as_text(draft.variables["__metric"]).strip() if "__metric" in keys else ""
        for key in keys:
            cell = as_text(draft.variables.pop(key))
            if not cell.strip():
                continue
            if key.startswith("__expected"):
                draft.checks += self._cell_checks(cell, metric)
            elif key.startswith("__metadata:"):
                name = key.removeprefix("__metadata:")
                entries = [entry.strip().replace("\\,", ",") for entry in re.split(r"(?<!\\),", cell)]
                draft.metadata[name.removesuffix("[]")] = entries if name.endswith("[]") else cell
            elif key == "__description":
                draft.fields["name"] = cell.strip()
            elif key == "__threshold":
                draft.fields["threshold"] = threshold(_number(cell))
            elif key != "__metric":
                self._parsing.is_template(cell, self.place, sees_env=False)
                draft.options[key.removeprefix("__")] = (cell, False)

    def _new_cell_checks(self, cell: str, metric: str) -> list[DraftCheck]:
        check = from_cell(cell)
        if metric:
            check["metric"] = metric
        return read_checks([check], self.place, self._cells_folder, self._parsing, sees_env=False)


def _is_library_case(row: dict[str, Any]) -> bool:
    """Written in the library's words. As a test it is refused; as variables it would check nothing."""
    checks = row["checks"] if isinstance(row.get("checks"), list) else []
    has_checks = any(isinstance(check, dict) and "type" in check for check in checks)
    return has_checks or isinstance(row.get("variables"), dict) or "provider_output" in row


def _rename(draft: CaseDraft, renamed: dict[str, str]) -> None:
    """An uploaded case gets a new id and can be edited, so it holds each column once, under the usable name."""
    names = {key: name for name, key in renamed.items()}
    draft.variables = {names.get(key, key): value for key, value in draft.variables.items()}
    draft.options |= {role: names[key] for role in _USUAL_NAMES if (key := draft.options.get(role)) in names}


def _number(cell: str) -> float:
    """A threshold is at most 1, so a comma in it can only be a decimal mark."""
    text = cell.strip().replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise Fault(f"__threshold must be a number, not {cell[:40]!r}") from None


def expected_texts(value: Any) -> list[str]:
    """OpenAI Evals' `ideal` may list several right answers."""
    if isinstance(value, str):
        return [value] if value.strip() else []
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return value
    return [] if value is None else [as_json(value) if isinstance(value, list) else as_text(value)]
