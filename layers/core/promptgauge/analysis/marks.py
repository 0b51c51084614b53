"""What people's marks say: a verdict on each output, how far two people agree, and the corrected pass rates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from promptgauge.analysis.correction import Sample, corrected_rate
from promptgauge.analysis.statistics import kappa, wilson
from promptgauge.model.results.result import Score
from promptgauge.model.results.review import Agreement, CorrectedRate, Mark
from promptgauge.model.results.score import PASS_VALUES
from promptgauge.model.wording import count, interval, percent

_PEOPLE_COMPARED = 10
_DISAGREEMENTS = 50


def pass_shares(marks: Iterable[Mark]) -> dict[int, float]:
    """By position, the share of its marks that are passes."""
    passes: Counter[int] = Counter()
    totals: Counter[int] = Counter()
    for mark in marks:
        passes[mark.position] += mark.passed
        totals[mark.position] += 1
    return {position: passes[position] / total for position, total in totals.items()}


def majorities(marks: Iterable[Mark]) -> dict[int, bool]:
    """A tie is no verdict."""
    return {position: share > 0.5 for position, share in pass_shares(marks).items() if share != 0.5}


def agreements(marks: Iterable[Mark]) -> Iterator[Agreement]:
    """Of each pair among those who marked most."""
    by_author: dict[str, dict[int, bool]] = {}
    for mark in marks:
        by_author.setdefault(mark.author, {})[mark.position] = mark.passed
    busiest = sorted(by_author, key=lambda author: -len(by_author[author]))[:_PEOPLE_COMPARED]
    for first, second in combinations(sorted(busiest), 2):
        ours, theirs = by_author[first], by_author[second]
        if not (both := sorted(ours.keys() & theirs.keys())):
            continue
        cells = Counter((ours[position], theirs[position]) for position in both)
        agreed = cells[True, True] + cells[False, False]
        beyond_chance = kappa(cells[True, True], cells[True, False], cells[False, True], cells[False, False])
        figures = percent(agreed / len(both)) + ("" if beyond_chance is None else f", kappa {beyond_chance:.2f}")
        yield Agreement(
            authors=(first, second),
            sentence=f"{first} and {second} agree on {agreed:,} of {count(len(both), 'output')} ({figures}).",
            compared=len(both),
            agreement=agreed / len(both),
            agreement_interval=wilson(agreed / len(both), len(both)),
            kappa=beyond_chance,
            disagreements=[position for position in both if ours[position] != theirs[position]][:_DISAGREEMENTS],
        )


def corrected(
    outputs: Sequence[Score], sample: Mapping[int, float], *, threshold: float | None, says: str, whose: str
) -> CorrectedRate | None:
    """Of one variant. With a `threshold`, the judge is the rubric's. An output that it could not grade is left out."""
    verdicts = {row.position: verdict for row in outputs if (verdict := _verdict(row, threshold)) is not None}
    graded = [row for row in outputs if row.position in verdicts] or outputs
    marked = [(sample[row.position], verdicts.get(row.position, False)) for row in graded if row.position in sample]
    if not marked:
        return None
    passes = sum(verdicts.values())
    rate, bounds = corrected_rate(Sample(marked, passes, len(graded), len({row.case_id for row in graded})))
    judged_rate = passes / len(verdicts) if verdicts else None
    opening = "By" if judged_rate is None else f"{says} {percent(judged_rate)}. Corrected by"
    return CorrectedRate(
        variant=outputs[0].variant,
        sentence=f"{opening} {whose} {count(len(marked), 'mark')}: {percent(rate)} ({interval(bounds)}).",
        judged_rate=judged_rate,
        rate=rate,
        interval=bounds,
        marks=len(marked),
        outputs=len(graded),
    )


def _verdict(row: Score, threshold: float | None) -> bool | None:
    if threshold is None:
        return row.status == "passed" if row.status in PASS_VALUES else None
    return None if row.judge_score is None else row.judge_score >= threshold
