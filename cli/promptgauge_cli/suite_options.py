"""Reads the suite that a command's options name, now or as an earlier run read it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import config_path
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.grading import regrading_of
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.results.run import RunView
from promptgauge.model.secrets import masked

Options = Mapping[str, Any]
Origin = dict[str, Any]

_PLAIN = (
    *("input_column", "expected_column", "metadata_columns", "variables"),
    *("config", "datasets", "prompts", "system", "models", "checks", "judge", "rubric"),
    *("repeat", "max_concurrency", "max_cost", "filter_first_n", "filter_pattern", "filter_metadata"),
)
_ASKED = {
    "models": "--model",
    "prompts": "--prompt",
    "system": "--system",
    "variables": "--var",
    "checks": "--check",
    "judge": "--judge",
    "rubric": "--rubric",
}
# What says where the suite is and how to read it. A run keeps these, for `--resume` and `regrade`.
_REMEMBERED = ("config", "datasets", "input_column", "expected_column", "metadata_columns", "env_file", *_ASKED)


def request_of(options: Options, case_ids: Collection[str] | None = None) -> EvalRequest:
    given = _given(options)
    return EvalRequest(
        **{name: given[name] for name in _PLAIN if name in given},
        env_file=env_file_of(options),
        filter_case_ids=case_ids,
    )


def env_file_of(options: Options) -> Path | None:
    return Path(options["env_file"]) if options.get("env_file") else None


def origin_of(options: Options) -> Origin:
    return {
        "folder": str(Path.cwd()),
        "options": {name: _storable(name, value) for name, value in _given(options).items() if name in _REMEMBERED},
        "cache": not options["no_cache"],
        **{name: options[name] and str(options[name].absolute()) for name in ("record", "replay")},
        "rpm": options["rpm"],
    }


def refuse_changes(origin: Origin | None, options: Options) -> None:
    """A resume may repeat its run's command, but it cannot change what the run asks."""
    for name, flag in _ASKED.items():
        kept = (origin or {}).get("options", {}).get(name)
        if options[name] and _storable(name, options[name]) != _storable(name, kept):
            raise InvalidInput(f"{flag} differs from the run's own, and a resume cannot change it. Start a new run.")


def reread(origin: Origin | None, options: Options) -> tuple[Evaluation, Origin]:
    """The suite as it is today, read with an earlier run's options under any given now; and that reading's origin."""
    if origin is None or not Path(origin["folder"]).is_dir():
        return load_evaluation(request_of(options)), origin_of(options)
    folder, given = origin["folder"], _given(options)
    for name in given.keys() & {"config", "env_file"}:
        given[name] = str(Path(given[name]).absolute())
    if "datasets" in given:
        given["datasets"] = [str(Path(path.removeprefix("file://")).absolute()) for path in given["datasets"]]
    merged = {**options, **origin["options"], **given}
    with chdir(folder):
        evaluation = load_evaluation(request_of(merged))
    evaluation.cases = _ReadFrom(folder, evaluation.cases)
    return evaluation, origin_of(merged) | {"folder": folder}


def todays_grading(data: DataFolder, source: RunView, options: Options) -> tuple[Evaluation, Origin | None]:
    """For a regrade: the run's suite as it is now or, where there is no file to read, the run's own cases."""
    try:
        record = data.reader.find(source.run.id).record
    except NotFound:  # a results file from another machine
        record = None
    request = request_of(options)
    if record and record.origin:
        return reread(record.origin, options)
    if request.config or request.datasets or (record is None and config_path(request)):
        return reread(None, options)
    evaluation = regrading_of(request, source)
    if record:
        evaluation.source = data.suites.get(record.job.suite_id).source or evaluation.source
    return evaluation, None


@dataclass
class _ReadFrom:
    folder: str
    cases: Iterable[Case]

    def __iter__(self) -> Iterator[Case]:
        with chdir(self.folder):
            yield from self.cases


def _storable(name: str, value: Any) -> Any:
    """A model's id may hold a secret, which a resume must then be given again."""
    value = list(value) if isinstance(value, tuple) else value
    return masked(value) if name in ("models", "judge") else value


def _given(options: Options) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}
