"""Finds a suite file and reads its top level."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptgauge.checks.catalogue import CHECK_TYPES
from promptgauge.formats.problems import Fault, Problems
from promptgauge.formats.suite.layout import SUITE, TEST, described
from promptgauge.formats.suite.references import Folder, with_refs
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.text import shown
from promptgauge.formats.yaml import place_of, within_depth
from promptgauge.model.wording import closest
from promptgauge.templates.render import as_json

DEFAULT_NAMES = (
    "promptgauge.yaml",
    "promptgauge.yml",
    "promptfooconfig.yaml",
    "promptfooconfig.yml",
    "promptfooconfig.json",
)
# Words that, at the top level, can only be an attempt to say what to run.
_MEANT = {
    "model": "providers",
    "models": "providers",
    "cases": "tests",
    "dataset": "tests",
    "datasets": "tests",
    "prompttemplate": "prompts",
    "template": "prompts",
    "judgemodel": "judge",
    "grader": "judge",
    "judgerubric": "rubric",
}
# The library's, the API's and the command line's words, with where each goes.
_ELSEWHERE = {
    **dict.fromkeys(("check", "checks", "asserts", "assertions"), "put them under 'defaultTest', as 'assert'"),
    "variables": "put them under 'defaultTest', as 'vars'",
    "system": "write the prompt as a list of messages, or give --system",
    **dict.fromkeys(("repeat", "maxconcurrency", "cache"), "it belongs in evaluateOptions"),
    **dict.fromkeys(("maxcost", "maxcostusd"), "give --max-cost"),
    "minpassrate": "give --min-pass-rate",
    "baseline": "give --baseline",
    "maxdrop": "give --max-drop",
    "record": "give --record",
    "replay": "give --replay",
}
_CHECK_TYPE = re.compile(r'"type":"(?:not-)?([\w-]+)"')


@dataclass
class SuiteFile:
    """Empty when flags or Python objects stand in for a file."""

    root: Path
    working_folder: Path
    path: Path | None = None
    document: Mapping[str, Any] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)

    def folder(self, *, for_flag: bool = False) -> Folder:
        """A flag's paths start from the working folder."""
        return Folder(self.working_folder if for_flag else self.root, inputs=self.inputs)

    def place(self, key: str | None = None) -> str:
        return place_of(self.document, key, shown(self.path) if self.path else key or "config")


def config_path(request: EvalRequest) -> Path | None:
    if isinstance(request.config, str | Path):
        path = (request.folder / Path(request.config).expanduser()).resolve()
        return (_default_in(path) or path / DEFAULT_NAMES[0]) if path.is_dir() else path
    return _default_in(request.folder) if request.config is None and request.find_config else None


def suite_source(request: EvalRequest) -> str:
    """`Evaluation.source`, without reading anything."""
    if path := config_path(request):
        return str(path)
    if request.datasets:
        return str((request.folder / Path(request.datasets[0]).expanduser()).resolve())
    config = request.config if isinstance(request.config, Mapping) else {}
    return f"{request.folder}#{request.name or config.get('name') or config.get('description') or 'evaluation'}"


def _default_in(folder: Path) -> Path | None:
    return next((path.resolve() for name in DEFAULT_NAMES if (path := folder / name).is_file()), None)


def read_suite_file(request: EvalRequest, problems: Problems) -> SuiteFile:
    path = config_path(request)
    suite = SuiteFile(path.parent if path else request.folder, request.folder, path)
    folder = suite.folder()
    if path:
        suite.inputs.add(path)
        if path.suffix.lower() in (".js", ".cjs", ".mjs", ".ts", ".py", ".csv", ".tsv", ".xlsx", ".jsonl"):
            raise Fault("a suite file must be YAML or JSON; give a dataset with --dataset", shown(path))
        written = folder.data(path)
        if not isinstance(written, dict):
            raise Fault(f"must hold a mapping with prompts, providers and tests, not {described(written)}", shown(path))
        suite.document, text = folder.document(path), folder.text(path)
    elif isinstance(request.config, Mapping):
        written = within_depth(dict(request.config))
        suite.document, text = with_refs(written, suite.root / "config", folder), as_json(written)
    else:
        return suite
    holders = getattr(written, "holders", ())
    unknown = [key for key in suite.document if key not in SUITE.keys and key not in SUITE.ignored]
    for key in unknown:
        holds_for_others = key in holders or f"#/{key}" in text or str(key).startswith(("x-", "_", "."))
        if not holds_for_others and (cause := _why_it_matters(str(key), suite.document)):
            problems.add(suite.place(key), cause)
    known = {key: value for key, value in suite.document.items() if key not in unknown}
    for key, value in known.items():
        suite.fields |= SUITE.read({key: value}, suite.place(key), problems)
    return suite


def _why_it_matters(key: str, document: Mapping[str, Any]) -> str | None:
    if document.get(key) in (None, "", [], {}) or (key == "redteam" and document.get("tests")):
        return None
    word = re.sub("[-_]", "", key.lower())
    if word in _MEANT:
        return f"unknown key {key!r} in the suite; did you mean {_MEANT[word]!r}?"
    if word in _ELSEWHERE:
        return f"unknown key {key!r} in the suite; {_ELSEWHERE[word]}"
    if word in map(str.lower, TEST.keys) and key != "id":
        return f"{key!r} belongs in a test, or under 'defaultTest'"
    held = as_json(document[key])
    holds_tests = '"assert":' in held or '"vars":' in held or not {*_CHECK_TYPE.findall(held)}.isdisjoint(CHECK_TYPES)
    matters = key in SUITE.refused or closest(key, SUITE.keys, 0.75) or holds_tests
    return SUITE.unknown(key) if matters or key in ("temperature", "config") else None
