"""Asks a run's rule whether to go on, between two windows. It reads only what is stored, so it can be asked again."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from promptgauge.analysis.compare import paired_runs
from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.analysis.pairs import Pairs, Rivals, measure
from promptgauge.analysis.preference import PREFERRED, valued_runs
from promptgauge.analysis.summary import summarise
from promptgauge.engine.call_count import CallCount
from promptgauge.engine.stopping import Evidence, looks, settled
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.preference import Preference
from promptgauge.model.results.run import RunView, Subset
from promptgauge.model.results.score import by_case
from promptgauge.model.results.stopping import StoppedEarly, StopRule
from promptgauge.model.wording import clipped, count
from promptgauge.runs.stopping.pick import race
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import RunRecord, Stopping


def is_due(view: StoredRun, window: int) -> bool:
    record, total, seen = view.record, view.frozen.manifest.cases, view.indexes(window).stop
    if record.stopping is None or record.stopping.windows is not None or seen not in looks(total):
        return False
    # A resume goes through the earlier windows again, and their looks have been taken.
    return seen == total or not (record.stopping.run_all or window < record.reached)


def look(
    view: StoredRun, window: int, baseline: Callable[[str], RunView], preferences: Sequence[Preference] = ()
) -> Callable[[RunRecord], None]:
    """The change to store with the end of a window whose look `is_due`."""
    record, rule, total = view.record.model_copy(deep=True), view.run.stop_rule, view.frozen.manifest.cases
    stopping, seen = record.stopping, view.indexes(window).stop
    assert stopping
    assert rule
    metric = rule.metric or ("pass" if stopping.has_checks else "judge")
    reason: Literal["verdict", "inconclusive", "gate", "pick"] | None = None
    if rule.pick:
        if pick := race(view, rule, stopping, metric, seen):
            cached = sum(row.cached for row in view.scores())
            pick.calls = max(_calls_made(view, stopping, seen) - cached, 0)
            record.run.pick, reason = pick, "pick" if seen < total or stopping.dropped else None
    elif seen < total:
        with suppress(InvalidInput, NotFound):  # the baseline has gone or does not pair, which the gate will say
            earlier = baseline(rule.baseline) if rule.baseline else None
            evidence = _evidence(view, stopping, metric, seen, earlier, preferences)
            reason = settled(evidence, rule.min_pass_rate, rule.max_drop)
    if reason:
        stopping.windows = window + 1
        record.run.stopped_early = StoppedEarly(
            reason=reason,
            cases=seen,
            of=total,
            seed=record.run.seed or 0,
            calls_saved=stopping.full_calls - _calls_made(view, stopping, seen),
            saved_usd=_saved_usd(view),
        )
        record.run.partial = _subset(rule, stopping, seen, record.run.seed)
    return partial(_store, record)


def _store(decided: RunRecord, record: RunRecord) -> None:
    record.stopping, run = decided.stopping, record.run
    run.stopped_early, run.partial, run.pick = decided.run.stopped_early, decided.run.partial, decided.run.pick


def _evidence(
    view: StoredRun,
    stopping: Stopping,
    metric: Metric,
    seen: int,
    baseline: RunView | None,
    preferences: Sequence[Preference],
) -> Evidence:
    names = [variant.name for variant in view.spec.variants]
    passes, graded = dict.fromkeys(names, 0.0), Counter[str]()
    for _, repeats in by_case(view.scores()):
        for name, rows in repeats.items():
            if (rate := measure(rows, "pass").value) is not None:
                passes[name] += rate
                graded[name] += 1
    candidate: RunView = view
    if metric == PREFERENCE:
        (baseline, candidate), metric = valued_runs(baseline, view, preferences), PREFERRED
    pairs = paired_runs(baseline, candidate, metric) if baseline else _rivals(candidate, names, metric)
    rates = [(passes[name] / (graded[name] or 1), graded[name]) for name in names if stopping.has_checks]
    differences = [each.differences() for each in pairs]
    return Evidence(seen, view.frozen.manifest.cases, differences, rates, baseline is not None)


def _rivals(view: RunView, names: list[str], metric: Metric) -> list[Pairs]:
    rivals = Rivals(names, metric, 0)
    for case_id, repeats in by_case(view.scores()):
        rivals.add(case_id, repeats)
    return rivals.pairs


def _calls_made(view: StoredRun, stopping: Stopping, seen: int) -> int:
    counted = CallCount(view.spec)
    for index in range(seen):
        if case := view.frozen.case(index):
            names = {slot.variant.name for slot in view.spec.slots(index, case)}
            counted.count(case.model_copy(update={"variants": [n for n in names if stopping.runs(n, index)]}))
    return counted.calls


def _saved_usd(view: StoredRun) -> float | None:
    saved, whole = 0.0, view.frozen.manifest.cases * view.spec.repeat
    for variant in summarise(view.scores(), view.spec.variants).variants:
        if variant.cost_usd is None:
            return None
        saved += (whole - variant.total) * (variant.cost_usd + (variant.judge_cost_usd or 0)) / variant.priced
    return saved


def _subset(rule: StopRule, stopping: Stopping, seen: int, seed: int | None) -> Subset:
    among = f", among {stopping.subset.description}" if stopping.subset else ""
    which = "the calls that the pick needed" if rule.pick else f"the first {count(seen, 'case')}"
    return Subset(description=clipped(f"{which}, in a random order (seed {seed}){among}", 900))
