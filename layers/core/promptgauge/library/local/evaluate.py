"""`promptgauge.evaluate` and `promptgauge.compare`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptgauge.formats.environment import read_env
from promptgauge.formats.suite.request import EvalRequest, Given
from promptgauge.library.local.comparing import compare_runs
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.outcomes.outcome import Outcome
from promptgauge.library.local.running.runner import Runner
from promptgauge.model.results.comparison import Comparison, Metric
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import RunView

# An outcome, a run's id, a results file, `latest` or `previous`.
RunReference = Outcome | str | Path


def evaluate(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    cases: str | Path | Iterable[str | Mapping[str, Any]] | None = None,
    prompts: Given | Sequence[Given] = (),
    models: Given | Sequence[Given] = (),
    checks: Given | Sequence[Given] = (),
    system: str | None = None,
    judge: Given | None = None,
    rubric: str | None = None,
    name: str | None = None,
    repeat: int | None = None,
    max_concurrency: int | None = None,
    max_cost: float | None = None,
    cache: bool = True,
    record: str | Path | None = None,
    replay: str | Path | None = None,
    min_pass_rate: float | None = None,
    baseline: RunReference | None = None,
    max_drop: float | None = None,
    metric: Metric | None = None,
    lower_is_better: bool = False,
    filter_first_n: int | None = None,
    filter_pattern: str | None = None,
    filter_metadata: str | Sequence[str] = (),
    filter_failing: RunReference | None = None,
    sample: int | None = None,
    stop_early: bool = False,
    pick: bool = False,
    margin: float | None = None,
    seed: int | None = None,
    resume: Outcome | str | None = None,
    label: str | None = None,
    push: str | None = None,
) -> Outcome:
    """Runs a suite file, Python objects, or a file with some of its parts replaced. The run is stored.

    `cases` is a dataset's path, or its rows. A model, a prompt or a check can be a plain function. The other arguments
    mean what the options of `promptgauge eval` do. Bad input raises `PromptgaugeError` before any call; a gate that
    does not hold raises nothing, and makes the outcome false.
    """
    request = EvalRequest(
        config=config,
        find_config=cases is None,
        name=name,
        prompts=several(prompts),
        system=system,
        checks=several(checks),
        models=several(models),
        judge=judge,
        rubric=rubric,
        repeat=repeat,
        max_concurrency=max_concurrency,
        max_cost=max_cost,
        filter_first_n=filter_first_n,
        filter_pattern=filter_pattern,
        filter_metadata=[filter_metadata] if isinstance(filter_metadata, str) else filter_metadata,
        sample=sample,
        stop_early=stop_early,
        pick=pick,
        margin=margin,
        seed=seed,
    )
    request = replace(request, datasets=[cases]) if isinstance(cases, str | Path) else replace(request, rows=cases)
    data = DataFolder(read_env())
    if filter_failing is not None:
        request.filter_case_ids = data.failing_cases(_reference(filter_failing))
    runner = Runner(
        data,
        GateRules(
            min_pass_rate=min_pass_rate,
            baseline=None if baseline is None else _reference(baseline),
            max_drop=max_drop,
            metric=metric,
            lower_is_better=lower_is_better or None,
        ),
        baseline.view if isinstance(baseline, Outcome) else None,
        cache=cache,
        record=Path(record) if record else None,
        replay=Path(replay) if replay else None,
        on_note=warnings.warn,
        label=label,
        push=push,
    )
    outcome = runner.evaluate(request) if resume is None else runner.resume(_reference(resume), request)
    try:
        outcome = runner.shared(outcome)
    finally:
        for path in outcome.reports:
            outcome.write(path)
    return outcome


def pick(config: str | Path | Mapping[str, Any] | None = None, **options: Any) -> Outcome:
    """Races the variants, with the options of `evaluate`.

    The outcome's `winner` is the best to within `margin`, or with `min_pass_rate` the cheapest that reaches it.
    """
    return evaluate(config, pick=True, **options)


def compare(
    baseline: RunReference,
    candidate: RunReference | None = None,
    *,
    metric: Metric = "pass",
    lower_is_better: bool = False,
    judge: Given | None = None,
    rubric: str | None = None,
    max_concurrency: int | None = None,
    max_cost: float | None = None,
    cache: bool = True,
) -> Comparison:
    """The paired verdict between two runs; or, given one, between its first variant and each of the others.

    The arguments from `judge` on are for the metric `preference`.
    """
    data, new, old = DataFolder(read_env()), _view(baseline if candidate is None else candidate), None
    if candidate is not None:
        old = baseline.view if isinstance(baseline, Outcome) else data.beside(baseline, new)
    request = EvalRequest(judge=judge, rubric=rubric, max_concurrency=max_concurrency, max_cost=max_cost)
    rules = GateRules(metric=metric, lower_is_better=lower_is_better)
    return compare_runs(rules, old, new, request, lambda: Runner(data, rules, cache=cache))


def _reference(run: RunReference) -> str:
    return run.run.id if isinstance(run, Outcome) else str(run)


def _view(reference: RunReference) -> RunView:
    return reference.view if isinstance(reference, Outcome) else DataFolder(read_env()).find(reference)


def several(given: Given | Sequence[Given]) -> Sequence[Given]:
    return [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
