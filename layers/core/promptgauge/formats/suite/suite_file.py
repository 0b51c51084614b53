"""Finds a suite file and reads its top level."""

import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptgauge.formats.environment import DEFAULT_ENV_FILE, read_env
from promptgauge.formats.files import shown, within_depth
from promptgauge.formats.problems import Fault, Problems, described, place_of
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.syntax.context import ModelCheck, ParseContext
from promptgauge.formats.suite.syntax.layout import SUITE, TEST
from promptgauge.formats.suite.syntax.references import Folder, with_refs
from promptgauge.formats.suite.syntax.unknown_keys import holds_tests, is_model_setting
from promptgauge.formats.suite.tracing import read_tracing
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.wording import closest
from promptgauge.templates.render import as_json, as_text, render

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
    "repeat": "it belongs in evaluateOptions",
    **dict.fromkeys(("maxcost", "maxcostusd"), "give --max-cost"),
    "minpassrate": "give --min-pass-rate",
    "baseline": "give --baseline",
    "maxdrop": "give --max-drop",
    "record": "give --record",
    "replay": "give --replay",
}


@dataclass
class SuiteFile:
    """With the request that overrides it. Empty when flags or Python objects stand in for a file."""

    request: EvalRequest
    path: Path | None
    document: Mapping[str, Any]
    local: LocalAccess
    # The document's keys that are set and sound.
    fields: dict[str, Any] = field(default_factory=dict)

    def folder(self, *, for_flag: bool = False) -> Folder:
        return Folder(self.request.folder if for_flag else self.local.folder, inputs=self.local.inputs)

    def place(self, key: str | None = None) -> str:
        return place_of(self.document, key, shown(self.path) if self.path else key or "config")

    def setting(self, key: str, flag: str, override: Any) -> tuple[Any, str, Folder]:
        """The request's value, else the file's; with its place, and the folder that its paths start from."""
        if override:
            return override, flag, self.folder(for_flag=True)
        return self.fields.get(key), self.place(key), self.folder()


def config_path(request: EvalRequest) -> Path | None:
    folder, otherwise = request.folder, None
    if isinstance(request.config, str | Path):
        folder = (folder / Path(request.config).expanduser()).resolve()
        if not folder.is_dir():
            return folder
        otherwise = folder / DEFAULT_NAMES[0]
    elif request.config is not None or not request.find_config:
        return None
    return next((path.resolve() for name in DEFAULT_NAMES if (path := folder / name).is_file()), otherwise)


def suite_source(request: EvalRequest) -> str:
    """`Evaluation.source`, without reading anything."""
    if path := config_path(request):
        return str(path)
    if request.datasets:
        return str((request.folder / Path(request.datasets[0]).expanduser()).resolve())
    config = request.config if isinstance(request.config, Mapping) else {}
    return f"{request.folder}#{request.name or config.get('name') or config.get('description') or 'evaluation'}"


def read_suite_file(request: EvalRequest, check_model: ModelCheck | None) -> tuple[SuiteFile, ParseContext]:
    path, problems = config_path(request), Problems()
    folder = Folder(path.parent if path else request.folder, inputs=request.files_read)
    folder.inputs.update([path] if path else [])
    if path:
        if path.suffix.lower() in (".js", ".cjs", ".mjs", ".ts", ".py", ".csv", ".tsv", ".xlsx", ".jsonl"):
            raise Fault("a suite file must be YAML or JSON; give a dataset with --dataset", shown(path))
        written = folder.data(path)
        if not isinstance(written, dict):
            raise Fault(f"must hold a mapping with prompts, providers and tests, not {described(written)}", shown(path))
        document, text = folder.document(path), folder.text(path)
    elif isinstance(request.config, Mapping):
        written = within_depth(dict(request.config))
        document, text = with_refs(written, request.folder / "config", folder), as_json(written)
    else:
        written, document, text = {}, {}, ""
    if request.changes:
        document = copy(document)
        document.update(within_depth(dict(request.changes)))
    env = read_env(request.env_file, request.folder)
    if (env_file := request.folder / (request.env_file or DEFAULT_ENV_FILE)).exists():
        folder.inputs.add(env_file)
    suite = SuiteFile(request, path, document, LocalAccess(env, folder.roots[0], inputs=folder.inputs))
    unknown = [key for key in document if key not in SUITE.keys and key not in SUITE.ignored]
    holders = getattr(written, "holders", ())
    for key in unknown:
        if not (key in holders or f"#/{key}" in text or str(key).startswith(("x-", "_", "."))):
            _report_unknown(key, suite, problems)
    for key, value in document.items():
        if key not in unknown:
            suite.fields |= SUITE.read({key: value}, suite.place(key), problems)
    outer = {"env": env.copy()}
    for name, value in suite.fields.get("env", {}).items():
        with problems.at(suite.place("env")):
            env[name] = render(as_text(value), outer)
    with problems.at(place := suite.place("tracing")):
        suite.local = replace(suite.local, tracing=read_tracing(suite.fields.get("tracing", {}), place, problems))
    return suite, ParseContext(suite.local, check_model, problems, request.folder, suite.local.notes)


def _report_unknown(key: str, suite: SuiteFile, problems: Problems) -> None:
    if suite.document[key] in (None, "", [], {}):
        return
    if cause := _why_it_matters(str(key), suite.document):
        problems.add(suite.place(key), cause)
    elif key == "redteam":
        problems.notes.append(f"{suite.place(key)}: 'redteam' generates no tests here; only those listed are run.")
    elif not SUITE.is_idle(key):
        problems.ignore(suite.place(key), str(key), SUITE.name)


def _why_it_matters(key: str, document: Mapping[str, Any]) -> str | None:
    if key == "threshold" or (key == "redteam" and document.get("tests")):
        return None
    word = re.sub("[-_]", "", key.lower())
    if word in _MEANT:
        return f"unknown key {key!r} in the suite; did you mean {_MEANT[word]!r}?"
    if word in _ELSEWHERE:
        return f"unknown key {key!r} in the suite; {_ELSEWHERE[word]}"
    if word in map(str.lower, TEST.keys) and key != "id":
        return f"{key!r} belongs in a test, or under 'defaultTest'"
    matters = key in SUITE.refused or closest(key, SUITE.keys, 0.75) or holds_tests(document[key])
    return SUITE.unknown(key) if matters or key == "config" or is_model_setting(key) else None
