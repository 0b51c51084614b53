"""What the command line or the library asks to run."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Text as a flag gives it, a mapping as a suite file would hold it, or a Python function.
Given = str | Mapping[str, Any] | Callable[..., Any]


@dataclass
class EvalRequest:
    """Whatever is set here overrides the suite file. Paths given here are relative to `folder`."""

    # An absolute path.
    folder: Path = field(default_factory=Path.cwd)
    config: str | Path | Mapping[str, Any] | None = None
    # Whether to look in `folder` for a suite file when `config` is not set.
    find_config: bool = True
    # Top-level keys of the suite, as an extension has changed them.
    changes: Mapping[str, Any] | None = None
    name: str | None = None
    # Paths or globs. With `rows`, they replace the file's tests and scenarios.
    datasets: Sequence[str | Path] = ()
    # Dataset rows or tests; a string is a row's `input`.
    rows: Iterable[str | Mapping[str, Any]] | None = None
    input_column: str | None = None
    expected_column: str | None = None
    metadata_columns: Sequence[str] = ()
    prompts: Sequence[Given | Path | list[dict[str, Any]]] = ()
    system: str | None = None
    # `TYPE[:VALUE]`. They replace `defaultTest.assert`; each test keeps its own.
    checks: Sequence[Given] = ()
    models: Sequence[Given] = ()
    judge: Given | None = None
    rubric: str | None = None
    repeat: int | None = None
    max_concurrency: int | None = None
    max_cost: float | None = None
    # Over `defaultTest.vars`, under each test's own. A mapping, or `NAME=VALUE` texts.
    variables: Mapping[str, Any] | Sequence[str] = ()
    env_file: str | Path | None = None
    filter_first_n: int | None = None
    # A regular expression, searched for in each case's name.
    filter_pattern: str | None = None
    # `KEY=VALUE`; all must hold.
    filter_metadata: Sequence[str] = ()
    filter_case_ids: Collection[str] | None = None
    # Gains each file that is read, even if reading then fails.
    files_read: set[Path] | None = None
    sample: int | None = None
    stop_early: bool = False
    pick: bool = False
    margin: float | None = None
    seed: int | None = None
