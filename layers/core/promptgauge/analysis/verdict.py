"""Tests the pairs of every variant together, and words the one verdict that they come to."""

from collections.abc import Callable

from promptgauge.analysis.metrics import UNITS
from promptgauge.analysis.pairs import Pairs
from promptgauge.analysis.statistics import Differences, difference_interval, holm, sign_flip
from promptgauge.analysis.stopped import Look
from promptgauge.model.results.comparison import Comparison, Metric, VariantComparison
from promptgauge.model.wording import count


def conclude(
    all_pairs: list[Pairs], metric: Metric, *, within_run: bool, by_outcome: bool, look: Look | None = None
) -> Comparison | None:
    """None when there is nothing to pair. Cases that were chosen `by_outcome` give figures, but no verdict."""
    measured, unmeasured = [pairs for pairs in all_pairs if pairs], [pairs for pairs in all_pairs if not pairs]
    if not measured:
        return None
    differences = [pairs.differences() for pairs in measured]
    test, interval = _method(look)
    p_values = holm([1.0 if by_outcome else test(each) for each in differences])
    comparisons = [
        pairs.conclude(each, p, len(measured), interval(each))
        for pairs, each, p in zip(measured, differences, p_values, strict=True)
    ]
    lead = min(comparisons, key=lambda one: (("worse", "better", "inconclusive").index(one.verdict), one.p_value))
    comparison = Comparison(
        verdict=lead.verdict,
        comparisons=comparisons,
        sentence=_overall(lead, comparisons, within_run),
        metric=metric,
        lower_is_better=measured[0].lower_is_better,
        unit=UNITS.get(metric, "share" if all(pairs.are_shares for pairs in measured) else "number"),
        notes=[
            f"{pairs.candidate} could not be compared: {pairs.why_unpaired or 'it has no results'}."
            for pairs in unmeasured
        ],
        unmeasured=[pairs.candidate for pairs in unmeasured if pairs.unpaired],
    )
    for gap in (gap for pairs in all_pairs for gap in pairs.gaps(within_run=within_run)):
        comparison.add_gap(gap)
    if by_outcome:
        comparison.add_gap("chosen-cases")
        for pairs, one in zip(measured, comparisons, strict=True):
            one.sentence, one.cases_needed = _no_verdict(pairs if metric == "pass" else None), None
        comparison.sentence = lead.sentence if len(comparisons) == 1 and not within_run else _no_verdict(None)
    return comparison


def _method(look: Look | None) -> tuple[Callable[[Differences], float], Callable[[Differences], tuple[float, float]]]:
    if look is None:
        return sign_flip, difference_interval
    from promptgauge.analysis.sequential import early_interval, early_p, final_p

    return (early_p, early_interval) if look == "early" else (final_p, difference_interval)


def _no_verdict(pairs: Pairs | None) -> str:
    passing = f": {pairs.now_passing()}" if pairs else ""
    return f"No verdict on cases chosen because they had failed{passing}. Run the rest to know."


def _overall(lead: VariantComparison, comparisons: list[VariantComparison], within_run: bool) -> str:
    if len(comparisons) == 1 and not within_run:
        return lead.sentence
    headline, evidence = lead.sentence.split(": ", 1)
    rival = "its baseline" if lead.baseline == lead.candidate else lead.baseline
    if len(comparisons) == 1 or lead.verdict != "inconclusive":
        others = sum(one.verdict == lead.verdict for one in comparisons) - 1
        also = f" So {'is' if others == 1 else 'are'} {count(others, 'other variant')}." if others else ""
        if lead.verdict == "inconclusive":
            return f"{headline}: for {lead.candidate} against {rival}, {evidence}"
        return f"{headline}: {lead.candidate} is {lead.verdict} than {rival}; {evidence}{also}"
    if len({one.candidate for one in comparisons}) == 1:
        return f"Inconclusive: {lead.candidate} is not clearly better or worse than any of {len(comparisons)} variants."
    return f"Inconclusive: none of {len(comparisons)} variants is clearly better or worse than {rival}."
