"""The paired verdict, between two runs or between the variants of one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import starmap, zip_longest
from operator import attrgetter, eq

from promptgauge.analysis.metrics import BOUNDED, is_lower_better, require_metric
from promptgauge.analysis.pairs import Measurement, Pairs, Rivals, measure
from promptgauge.analysis.partners import Partners, partners_of, was_named
from promptgauge.analysis.standing import deletion_caveat, standing_of
from promptgauge.analysis.stopped import look_of
from promptgauge.analysis.verdict import conclude
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Comparison, Metric
from promptgauge.model.results.result import Score
from promptgauge.model.results.run import RunSpec, RunView
from promptgauge.model.results.score import by_case
from promptgauge.model.secrets import masked


def compare(
    baseline: RunView,
    candidate: RunView,
    metric: Metric | None = "pass",
    *,
    lower_is_better: bool | None = None,
    partners: list[Partners] | None = None,
    listed: int | None = None,
) -> Comparison:
    """Variants pair by name, and cases by id. With no `metric`, it takes the first on which any case moved.

    It lists the first `listed` cases that moved each way, or else all.
    """
    if metric is None:
        return _most_telling(partial(compare, baseline, candidate), partial(_scored_alike, baseline, candidate))
    lower = is_lower_better(metric, lower_is_better)
    partners = partners or partners_of(_names(baseline), _names(candidate))
    sides = {"baseline": baseline, "candidate": candidate}
    for side, view in sides.items():
        require_metric(metric, view.scores(), f"the {side}")
    comparison = _concluded(_paired(baseline, candidate, partners, metric, lower, listed), metric, sides)
    for side, view in sides.items():
        paired = {getattr(one, side) for one in partners}
        if alone := [masked(name) for name in _names(view) if name not in paired]:
            comparison.notes.append(f"Only in the {side}, so not compared: {', '.join(alone)}.")
            comparison.add_gap("variants")
    comparison.notes.extend(_judge_changes(baseline.spec, candidate.spec))
    return comparison


def compare_variants(
    view: RunView, metric: Metric | None = "pass", *, lower_is_better: bool | None = None
) -> Comparison:
    """Each later variant against the first."""
    if metric is None:
        return _most_telling(partial(compare_variants, view))
    require_metric(metric, view.scores(), "the run")
    names = _names(view)
    if len(names) < 2:
        raise InvalidInput("Nothing to pair: this run has one variant. Compare it with another run.")
    rivals = Rivals(names, metric, lower_is_better=is_lower_better(metric, lower_is_better))
    for case_id, repeats in by_case(view.scores()):
        rivals.add(case_id, repeats)
    return _concluded(rivals.pairs, metric, {"run": view})


def paired_runs(baseline: RunView, candidate: RunView, metric: Metric) -> list[Pairs]:
    return _paired(baseline, candidate, partners_of(_names(baseline), _names(candidate)), metric, False)


def _most_telling(compared: Callable[[Metric], Comparison], alike: Callable[[], bool] = lambda: False) -> Comparison:
    level = None
    for metric in BOUNDED:
        with suppress(InvalidInput):
            comparison = compared(metric)
            if any(one.improved_count or one.regressed_count for one in comparison.comparisons):
                return comparison
            if level is None and alike():  # far quicker than pairing them again for each metric
                return comparison
            level = level or comparison
    return level or compared("pass")


def _scored_alike(baseline: RunView, candidate: RunView) -> bool:
    scored = attrgetter("case_id", "variant", "score", "judge_score")
    return all(starmap(eq, zip_longest(map(scored, baseline.scores()), map(scored, candidate.scores()))))


def _names(view: RunView) -> list[str]:
    return [variant.name for variant in view.spec.variants]


def _paired(
    baseline: RunView,
    candidate: RunView,
    partners: list[Partners],
    metric: Metric,
    lower: bool,
    listed: int | None = None,
) -> list[Pairs]:
    """Reads the two runs in step, so it holds only the baseline's cases that are out of order."""
    paired = [(one, Pairs(*one.shown, listed, metric=metric, lower_is_better=lower)) for one in partners]
    earlier = by_case(baseline.scores())
    passed_over: dict[str, dict[str, Measurement]] = {}

    def measured(repeats: dict[str, list[Score]]) -> dict[str, Measurement]:
        return {name: measure(rows, metric) for name, rows in repeats.items()}

    def take(wanted: str | None) -> dict[str, Measurement]:
        for case_id, repeats in earlier:
            if case_id == wanted:
                return measured(repeats)
            passed_over[case_id] = measured(repeats)
        return {}

    for case_id, repeats in by_case(candidate.scores()):
        before = passed_over.pop(case_id, None) or take(case_id)
        for names, pairs in paired:
            if rows := repeats.get(names.candidate):
                pairs.add(case_id, before.get(names.baseline), measure(rows, metric))
            elif not candidate.run.stopped_early:
                pairs.add(case_id, before.get(names.baseline), None)
    if not candidate.run.stopped_early:
        take(None)
        for case_id, before in passed_over.items():
            for names, pairs in paired:
                pairs.add(case_id, before.get(names.baseline), None)
    return [pairs for _, pairs in paired]


def _concluded(all_pairs: list[Pairs], metric: Metric, sides: dict[str, RunView]) -> Comparison:
    by_outcome = any(view.run.partial and view.run.partial.by_outcome for view in sides.values())
    look = look_of(*(view.run for view in reversed(sides.values())))
    comparison = conclude(all_pairs, metric, within_run=len(sides) == 1, by_outcome=by_outcome, look=look)
    if comparison is None:
        measure = "a judge's score" if metric == "judge" else "a pass or a fail" if metric in BOUNDED else metric
        why = next((pairs.why_unpaired for pairs in all_pairs if pairs.unpaired), "there are no results")
        raise InvalidInput(f"Nothing to pair: no case has {measure} on both sides ({why}).")
    for side, view in sides.items():
        run = view.run
        if not standing_of(run).finished:
            how = "is a regrade of a run that did not finish"
            if run.status != "completed":
                how = f"did not finish (its status is {run.status})"
            comparison.notes.append(f"The {side} {how}.")
            comparison.add_gap("unfinished")
        if run.partial and not by_outcome:
            comparison.notes.append(f"The {side} is a partial run: only {run.partial.description}.")
        if run.deleted_cases:
            comparison.notes.append(deletion_caveat(run.deleted_cases, f"the {side}"))
    return comparison


def _judge_changes(old: RunSpec, new: RunSpec) -> Iterator[str]:
    before, after = (spec.judge.id if spec.judge else "none" for spec in (old, new))
    if before != after and not was_named(after, before):
        yield f"The judge differs between the runs: {masked(before)}, then {masked(after)}."
    elif old.judge and new.judge and old.judge.config != new.judge.config:
        yield "The judge's settings differ between the runs."
    if old.rubric != new.rubric:
        yield "The judge's rubric differs between the runs."
