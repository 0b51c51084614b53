"""`promptgauge.improve_prompt`."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptgauge.formats.environment import read_env
from promptgauge.formats.suite.request import EvalRequest, Given
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.evaluate import several
from promptgauge.library.local.prompts.improvement import Improvement
from promptgauge.library.local.prompts.improving import DEFAULT_MAX_CALLS, Improver
from promptgauge.library.local.running.runner import Runner
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.gate import GateRules


def improve_prompt(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    writer: Given,
    cases: str | Path | Iterable[str | Mapping[str, Any]] | None = None,
    prompt: Given | None = None,
    model: Given | None = None,
    variant: str | None = None,
    checks: Given | Sequence[Given] = (),
    system: str | None = None,
    judge: Given | None = None,
    rubric: str | None = None,
    metric: Metric | None = None,
    repeat: int | None = None,
    max_concurrency: int | None = None,
    max_calls: int = DEFAULT_MAX_CALLS,
    max_cost: float | None = None,
    seed: int = 0,
    cache: bool = True,
    on_progress: Callable[[str], None] = lambda line: None,
) -> Improvement:
    """Searches for a better prompt on some of the cases, and gives the verdict on the others. It writes no file.

    The result is true only for a verdict of `better`. After Ctrl-C it has the best prompt so far, and no verdict.
    """
    request = EvalRequest(
        config=config,
        find_config=cases is None,
        datasets=[cases] if isinstance(cases, str | Path) else (),
        rows=None if cases is None or isinstance(cases, str | Path) else list(cases),
        prompts=[prompt] if prompt else (),
        models=[model] if model else (),
        checks=several(checks),
        system=system,
        judge=judge,
        rubric=rubric,
        repeat=repeat,
        max_concurrency=max_concurrency,
        max_cost=max_cost,
    )
    runner = Runner(DataFolder(read_env()), GateRules(metric=metric), cache=cache, on_note=warnings.warn)
    return Improver(runner, request, writer, variant, max_calls, seed, on_progress).run()
