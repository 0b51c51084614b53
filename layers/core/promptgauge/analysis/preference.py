"""Turns a judge's preferences into the usual paired verdict: each pair scores 1, ½ or 0, against an even ½."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.metrics import OWN, PREFERENCE
from promptgauge.analysis.partners import Partners, partners_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Comparison, VariantComparison
from promptgauge.model.results.preference import Positions, Preference
from promptgauge.model.results.result import Score
from promptgauge.model.results.run import RunView
from promptgauge.model.results.score import by_case
from promptgauge.model.wording import count, one_line, percent

PREFERRED = OWN + PREFERENCE

_EVEN = 0.5
_WORTH = {"candidate": 1.0, "tie": _EVEN, "baseline": 0.0}


class Matchup(NamedTuple):
    positions: Positions
    # The variants' names, as a comparison shows them.
    names: tuple[str, str]


def matchups(baseline: RunView | None, candidate: RunView) -> list[Matchup]:
    """The pairs of outputs to judge, repeat against repeat. With no `baseline`, within the run."""
    partners = _partners(baseline, candidate)
    earlier = {
        case_id: {name: [row.position for row in rows if row.answered] for name, rows in repeats.items()}
        for case_id, repeats in by_case((baseline or candidate).scores())
    }
    found = [
        Matchup(positions, one.shown)
        for case_id, repeats in by_case(candidate.scores())
        for one in partners
        for positions in zip(
            earlier.get(case_id, {}).get(one.baseline, ()),
            (row.position for row in repeats.get(one.candidate, ()) if row.answered),
            strict=False,
        )
    ]
    if not found:
        raise InvalidInput("Nothing to pair: no case has an output on both sides.")
    return found


def compare_preferences(baseline: RunView | None, candidate: RunView, preferences: Iterable[Preference]) -> Comparison:
    given = {one.positions: one for one in preferences}
    pairs = matchups(baseline, candidate)
    judged = [(pair, one) for pair in pairs if (one := given.get(pair.positions)) and one.winner]
    errors = Counter(
        one.error if (one := given.get(pair.positions)) else "The judging stopped before it came to them."
        for pair in pairs
    )
    del errors[None]
    why = one_line(errors.most_common(1)[0][0] or "", 400) if errors else ""
    if not judged:
        raise InvalidInput(f"The judge gave no verdict on any of {count(len(pairs), 'pair')}. {why}")
    old, new = valued_runs(baseline, candidate, given.values())
    comparison = compare(old, new, PREFERRED) if old else compare_variants(new, PREFERRED)
    comparison.metric = PREFERENCE
    for each in comparison.comparisons:
        _add_figures(each, [one for pair, one in judged if pair.names == (each.baseline, each.candidate)])
    _add_totals(comparison, [one for _, one in judged])
    if errors:
        comparison.notes.append(
            f"The judge gave no verdict on {errors.total():,} of {count(len(pairs), 'pair')}. {why}"
        )
        comparison.add_gap("errors")
    return comparison


def valued_runs(
    baseline: RunView | None, candidate: RunView, preferences: Iterable[Preference]
) -> tuple[RunView | None, RunView]:
    """The runs with each result's preference as its metric `PREFERRED`."""
    pairs = [pair.positions for pair in matchups(baseline, candidate)]
    given = {one.positions: _WORTH[one.winner] for one in preferences if one.winner}
    # A result that meets several others cannot hold a value for each, so the value goes on the other side.
    side = 0 if len({pair[1] for pair in pairs}) < len(pairs) else 1
    worths = {pair[side]: worth if (worth := given.get(pair)) is None or side else 1 - worth for pair in pairs}
    evens = dict.fromkeys((pair[1 - side] for pair in pairs), _EVEN)
    if baseline is None:
        return None, _valued(candidate, {**evens, **worths})
    old, new = (evens, worths) if side else (worths, evens)
    return _valued(baseline, old), _valued(candidate, new)


def _partners(baseline: RunView | None, candidate: RunView) -> list[Partners]:
    first, *others = names = [variant.name for variant in candidate.spec.variants]
    if baseline:
        return partners_of([variant.name for variant in baseline.spec.variants], names)
    if not others:
        raise InvalidInput("Nothing to pair: this run has one variant. Compare it with another run.")
    return [Partners(first, name, (first, name)) for name in others]


class _ValuedRun:
    """A run whose results have their preference as their only metric."""

    def __init__(self, view: RunView, values: Mapping[int, float | None]) -> None:
        self._view, self._values = view, values

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)

    def scores(self) -> Iterator[Score]:
        for _, repeats in by_case(self._view.scores()):
            for rows in repeats.values():
                # An output with nothing to meet is even, so that the pairing says what the other side lacks.
                # Beside repeats that were judged it has no value, or it would count as a tie.
                unmet = None if any(row.position in self._values for row in rows) else _EVEN
                for row in rows:
                    value = self._values.get(row.position, unmet) if row.answered else None
                    lost = value is None and (row.position in self._values or not row.answered)
                    metrics = None if value is None else {PREFERENCE: value}
                    yield row._replace(status="error" if lost else "ungraded", metrics=metrics)


def _valued(view: RunView, values: Mapping[int, float | None]) -> RunView:
    return cast(RunView, _ValuedRun(view, values))


def _agreement(preferences: list[Preference]) -> float | None:
    asked = [one.agreed for one in preferences if one.agreed is not None]
    return sum(asked) / len(asked) if asked else None


def _add_figures(one: VariantComparison, preferences: list[Preference]) -> None:
    one.baseline_mean = _EVEN
    one.win_rate = one.candidate_mean = round(_EVEN + one.delta, 12)
    one.interval = max(one.interval[0], -_EVEN), min(one.interval[1], _EVEN)
    one.ties, one.order_agreement = sum(each.winner == "tie" for each in preferences), _agreement(preferences)
    # Of a case's repeats, the pair shown is one that went the way that the case did.
    deciding = {(each.case_id, each.winner): each for each in reversed(preferences)}
    one.reasons = {}
    sides = (("candidate", one.improved, one.improved_positions), ("baseline", one.regressed, one.regressed_positions))
    for winner, case_ids, positions in sides:
        for index, case_id in enumerate(case_ids):
            if shown := deciding.get((case_id, winner)):  # type: ignore[arg-type]
                positions[index], one.reasons[case_id] = shown.positions, one_line(shown.reason, 500)


def _add_totals(comparison: Comparison, preferences: list[Preference]) -> None:
    each = comparison.comparisons
    comparison.win_rate = round(
        sum(one.candidate_mean * one.cases for one in each) / sum(one.cases for one in each), 12
    )
    comparison.ties = sum(one.ties or 0 for one in each)
    agreement = comparison.order_agreement = _agreement(preferences)
    agreed = (
        "" if agreement is None else f" The judge's two orders agreed on {percent(agreement)} of those that differ."
    )
    comparison.notes.insert(0, f"{count(comparison.ties, 'tie')} in {count(len(preferences), 'pair')}.{agreed}")
    if agreement == 0:
        comparison.add_gap("judge-order")
