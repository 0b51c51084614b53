"""Reduces a run's scores to its summary, in one pass."""

from collections.abc import Iterable
from math import ceil

from promptgauge.analysis.pairs import Rivals
from promptgauge.analysis.slices import Slices
from promptgauge.analysis.stopped import Look, look_of
from promptgauge.analysis.tally import VariantTally
from promptgauge.analysis.verdict import conclude
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.result import Score
from promptgauge.model.results.run import RunView, Subset
from promptgauge.model.results.score import by_case
from promptgauge.model.results.summary import Summary

MAX_MOVED = 10


def summarise(
    scores: Iterable[Score],
    variants: list[Variant],
    subset: Subset | None = None,
    look: Look | None = None,
    lead: Metric = "pass",
) -> Summary:
    """`scores` are in position order. The repeats of a case are averaged before the cases are."""
    slices: Slices | None = None
    tallies = {variant.name: VariantTally(variant) for variant in variants}
    metrics: tuple[Metric, ...] = (lead, "judge") if len(variants) > 1 else ()
    contests = {metric: Rivals(list(tallies), metric, MAX_MOVED) for metric in metrics}
    for case_id, repeats in by_case(scores):
        for name, rows in repeats.items():
            passes, judge_scores = tallies[name].add(rows)
            if rows[0].labels:
                slices = slices or Slices()
                slices.add(name, rows[0].labels, passes, judge_scores)
        if contests:
            contests[lead].add(case_id, repeats)
            # The judge decides only in a run that has no checks.
            if lead != "judge" and not any(contests[lead].pairs):
                contests["judge"].add(case_id, repeats)

    summaries = [tally.summary() for tally in tallies.values()]
    if look == "early":
        from promptgauge.analysis.sequential import early_interval, passes_and_fails

        for one in (one for one in summaries if one.graded_cases):
            low, high = early_interval(passes_and_fails(one.pass_rate or 0.0, one.graded_cases), 0.0)
            one.pass_rate_interval = low, ceil(high * 1000) / 1000  # or it would often read ">99.9%"
    if slices:
        for one in summaries:
            one.slices, one.slice_count = slices.weakest(one.name, len(variants))
    by_outcome = subset is not None and subset.by_outcome
    comparisons = (
        conclude(rivals.pairs, metric, within_run=True, by_outcome=by_outcome, look=look)
        for metric, rivals in contests.items()
    )
    return Summary(
        total=sum(one.total for one in summaries),
        passed=sum(one.passed for one in summaries),
        failed=sum(one.failed for one in summaries),
        errors=sum(one.errors for one in summaries),
        ungraded=sum(one.ungraded for one in summaries),
        pending=sum(one.pending for one in summaries),
        truncated=sum(one.truncated for one in summaries),
        unanswered=sum(tally.unanswered for tally in tallies.values()),
        paused=sum(tally.paused for tally in tallies.values()),
        variants=summaries,
        comparison=next(filter(None, comparisons), None),
        unsliced_keys=slices.unsliced if slices else [],
    )


def summary_of(view: RunView) -> Summary:
    """The run's own summary or, if it has not ended, one of its results so far."""
    return view.run.summary or summarise(view.scores(), view.spec.variants, view.run.partial, look_of(view.run))
