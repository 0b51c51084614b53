"""What a run keeps of the request that made it, so that its suite can be read again to resume or regrade it."""

from dataclasses import replace
from pathlib import Path

from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import InvalidInput
from promptgauge.model.secrets import masked
from promptgauge.storage.repositories.runs import Origin

_ASKED = {
    "models": "--model",
    "prompts": "--prompt",
    "system": "--system",
    "variables": "--var",
    "checks": "--check",
    "judge": "--judge",
    "rubric": "--rubric",
}
_REMEMBERED = ("config", "datasets", "input_column", "expected_column", "metadata_columns", "env_file", "name", *_ASKED)


def origin_of(request: EvalRequest) -> Origin:
    """Only texts are kept. A resume must be given Python objects again, and mappings, which may hold secrets."""
    origin = Origin(folder=str(request.folder), rereadable=request.rows is None)
    for name in _REMEMBERED:
        if given := getattr(request, name):
            several = isinstance(given, list | tuple)
            if all(isinstance(entry, str | Path) for entry in (given if several else [given])):
                texts = [*map(str, given)] if several else str(given)
                origin.options[name] = masked(texts) if name in ("models", "judge") else texts
            else:
                origin.rereadable = False
    if not request.find_config:
        origin.options["find_config"] = False
    return origin


def refuse_changes(origin: Origin | None, request: EvalRequest) -> None:
    """A resume may repeat its run's command, but it cannot change what the run asks."""
    kept = origin.options if origin else {}
    for name, given in origin_of(request).options.items():
        if name in _ASKED and given not in (kept.get(name), masked(kept.get(name))):
            raise InvalidInput(
                f"{_ASKED[name]} differs from the run's own, and a resume cannot change it. Start a new run."
            )


def as_then(origin: Origin | None, request: EvalRequest) -> EvalRequest:
    """The request, with what it leaves out taken from an earlier run's."""
    if origin is None or not Path(origin.folder).is_dir():
        return request
    here = request.folder
    paths = {
        name: here / path for name in ("config", "env_file") if isinstance(path := getattr(request, name), str | Path)
    }
    datasets = [here / str(path).removeprefix("file://") for path in request.datasets]
    kept = {
        name: value for name, value in origin.options.items() if name == "find_config" or not getattr(request, name)
    }
    return replace(request, **{"folder": Path(origin.folder), "datasets": datasets, **paths, **kept})
