"""Pairs two variants case by case, and measures how they differ."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import sub
from typing import NamedTuple

from promptgauge.analysis.metrics import UNITS, value_of
from promptgauge.analysis.statistics import ALPHA, cases_needed
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Gap, Metric, VariantComparison, Verdict
from promptgauge.model.results.result import Score
from promptgauge.model.wording import count, p_value

_LARGEST_VALUE = 1e300
_HEADLINES: dict[Verdict, str] = {"better": "Better", "worse": "Worse", "inconclusive": "Inconclusive"}
_BASELINE_ERROR = "with an error in the baseline only"
_CANDIDATE_ERROR = "with an error in the candidate only"
_BOTH_ERRORS = "with errors on both sides"
_NEW = "only in the candidate"
_GRADED_ONCE = "not graded on one side"


# A case's id, and the positions of two results that show how it changed.
_Move = tuple[str, tuple[int, int]]


class Measurement(NamedTuple):
    """One case under one variant, with its repeats averaged."""

    value: float | None
    # Whether an error, or a wait that never ended, took the place of a value.
    lost: bool
    lowest: int
    highest: int
    case_digest: int
    checks_digest: int
    identity: int


def measure(repeats: list[Score], metric: Metric) -> Measurement:
    first = repeats[0]
    digests = first.case_digest, first.checks_digest, first.identity
    if len(repeats) == 1 and (value := value_of(first, metric)) is not None:
        return Measurement(value, False, first.position, first.position, *digests)
    known = [(value, row.position) for row in repeats if (value := value_of(row, metric)) is not None]
    lost = any(
        value_of(row, metric) is None
        and (row.status in ("error", "pending") or (metric == "judge" and row.judge_failed))
        for row in repeats
    )
    if not known:
        return Measurement(None, lost, first.position, first.position, *digests)
    return Measurement(sum(value for value, _ in known) / len(known), lost, min(known)[1], max(known)[1], *digests)


class Pairs:
    """Gathers the cases of one baseline variant and one candidate. Lists at most `limit` that moved each way."""

    def __init__(
        self,
        baseline: str,
        candidate: str,
        limit: int | None = None,
        *,
        metric: Metric = "pass",
        lower_is_better: bool = False,
    ) -> None:
        self.baseline, self.candidate, self._limit = baseline, candidate, limit
        self._has_unit, self.lower_is_better = metric in UNITS, lower_is_better
        self.unpaired: Counter[str] = Counter()
        # An entry for each paired case. Arrays, since a run can have millions of pairs.
        self._identities, self._before, self._after = array("q"), array("d"), array("d")
        self._improved: dict[int, _Move] = {}
        self._regressed: dict[int, _Move] = {}
        self._edited = self._rechecked = self._thinned = 0

    def __len__(self) -> int:
        return len(self._identities)

    def add(self, case_id: str, before: Measurement | None, after: Measurement | None) -> None:
        if before is None or after is None or before.value is None or after.value is None:
            if before or after:
                self.unpaired[_why_unpaired(before, after)] += 1
            return
        # A results file that holds no cases has no digests.
        identity = hash((before.identity, after.identity)) if before.identity or after.identity else len(self)
        if before.identity and after.identity:
            self._edited += before.case_digest != after.case_digest
            self._rechecked += before.checks_digest != after.checks_digest
        self._identities.append(identity)
        self._before.append(before.value)
        self._after.append(after.value)
        self._thinned += before.lost or after.lost
        if after.value != before.value:
            rose = after.value > before.value
            moved = self._regressed if rose == self.lower_is_better else self._improved
            if len(moved) != self._limit:
                shown = (before.lowest, after.highest) if rose else (before.highest, after.lowest)
                moved.setdefault(identity, (case_id, shown))

    @property
    def are_shares(self) -> bool:
        low, high = self._range()
        return low >= 0 and high <= 1 and not self._has_unit

    def _range(self) -> tuple[float, float]:
        values = self._before + self._after
        return min(values, default=0.0), max(values, default=0.0)

    def _full_gain(self) -> float:
        """The largest change for the better that a case could make: with no bounds, across zero and all values seen."""
        low, high = self._range()
        if max(-low, high) > _LARGEST_VALUE:
            raise InvalidInput(f"Values beyond {_LARGEST_VALUE:g} cannot be compared.")
        span = 1.0 if self.are_shares else max(high, 0.0) - min(low, 0.0) or 1.0
        return -span if self.lower_is_better else span

    @property
    def why_unpaired(self) -> str:
        return ", ".join(f"{cases:,} {reason}" for reason, cases in self.unpaired.most_common())

    def gaps(self, *, within_run: bool) -> Iterator[Gap]:
        unpaired = self.unpaired
        if self._thinned or unpaired.keys() & {_BASELINE_ERROR, _CANDIDATE_ERROR, _BOTH_ERRORS}:
            yield "errors"
        if unpaired and not self:
            yield "variants"
        elif not within_run and len(self) < unpaired[_NEW] + unpaired[_GRADED_ONCE]:
            yield "ungraded-cases" if len(self) < unpaired[_GRADED_ONCE] else "new-cases"

    def _observations(self) -> tuple[Sequence[int], Sequence[float], Sequence[float]]:
        """Each identity, and its value on each side. Identical cases are averaged, as repeats are."""
        if len(set(self._identities)) == len(self):
            return self._identities, self._before, self._after
        sizes = Counter(self._identities)
        before, after = dict.fromkeys(sizes, 0.0), dict.fromkeys(sizes, 0.0)
        for identity, was, now in zip(self._identities, self._before, self._after, strict=True):
            before[identity] += was / sizes[identity]
            after[identity] += now / sizes[identity]
        return [*sizes], [*before.values()], [*after.values()]

    def differences(self) -> Counter[float]:
        """From -1 to 1, and above 0 where the candidate is better."""
        gain, (_, before, after) = self._full_gain(), self._observations()
        found: Counter[float] = Counter()
        for difference, cases in Counter(map(sub, after, before)).items():
            found[round(difference / gain, 12)] += cases
        return found

    def now_passing(self) -> str:
        return f"{self._after.count(1.0):,} of {len(self):,} now pass"

    def conclude(
        self, differences: Counter[float], p: float, comparisons: int, interval: tuple[float, float]
    ) -> VariantComparison:
        identities, before, after = self._observations()
        cases = len(identities)
        baseline_mean, candidate_mean = sum(before) / cases, sum(after) / cases
        gain = self._full_gain()
        delta = round((candidate_mean - baseline_mean) / gain, 12) + 0.0
        verdict: Verdict = "inconclusive" if p >= ALPHA else "better" if delta > 0 else "worse"
        low, high = interval
        # Zero is inside the interval exactly when the verdict is inconclusive.
        low = max(low, 0.0) if verdict == "better" else min(low, 0.0)
        high = min(high, 0.0) if verdict == "worse" else max(high, 0.0)
        low, high = sorted((low * gain + 0.0, high * gain + 0.0))
        gains = sum(number for difference, number in differences.items() if difference > 0)
        losses = cases - gains - differences[0.0]
        needed = cases_needed(differences, comparisons) if verdict == "inconclusive" else None

        def largest_first(moved: dict[int, _Move], sign: int) -> list[_Move]:
            changes = zip(identities, map(sub, after, before), strict=True) if moved else ()
            sizes = {key: sign * round(change / gain, 12) for key, change in changes if key in moved}
            return [moved[key] for key in sorted(moved, key=lambda key: -sizes[key]) if sizes[key] > 0]

        improved, regressed = largest_first(self._improved, 1), largest_first(self._regressed, -1)
        return VariantComparison(
            baseline=self.baseline,
            candidate=self.candidate,
            cases=cases,
            delta=float(f"{delta * gain:.11g}") + 0.0 if abs(gain) != 1 else delta * gain + 0.0,
            interval=(low, high),
            p_value=p,
            verdict=verdict,
            improved=[case_id for case_id, _ in improved],
            regressed=[case_id for case_id, _ in regressed],
            sentence=_sentence(verdict, cases, gains, losses, delta, p, needed),
            baseline_mean=baseline_mean,
            candidate_mean=candidate_mean,
            improved_count=gains,
            regressed_count=losses,
            improved_positions=[positions for _, positions in improved],
            regressed_positions=[positions for _, positions in regressed],
            unpaired=self.unpaired.total(),
            cases_needed=needed,
            notes=list(self._notes(cases)),
        )

    def _notes(self, distinct: int) -> Iterator[str]:
        if duplicates := len(self) - distinct:
            yield (
                f"{count(duplicates, 'duplicate')} among the {len(self):,} paired cases: "
                f"identical cases count once, which leaves {distinct:,}."
            )
        if self.unpaired:
            yield f"{count(self.unpaired.total(), 'case')} could not be paired: {self.why_unpaired}."
        if _BASELINE_ERROR in self.unpaired or _CANDIDATE_ERROR in self.unpaired:
            yield "Errors on one side can bias the verdict, since the hardest cases are often the ones that error."
        if self._thinned:
            yield f"{count(self._thinned, 'paired case')} lost some repeats to errors."
        if self._edited:
            yield f"The variables or expected text differ between the runs in {count(self._edited, 'paired case')}."
        if self._rechecked:
            yield f"The checks differ between the runs in {count(self._rechecked, 'paired case')}."


class Rivals:
    """Pairs each later variant of one run with its first."""

    def __init__(
        self, names: list[str], metric: Metric, limit: int | None = None, *, lower_is_better: bool = False
    ) -> None:
        self._metric = metric
        self.pairs = [
            Pairs(names[0], name, limit, metric=metric, lower_is_better=lower_is_better) for name in names[1:]
        ]

    def add(self, case_id: str, repeats: dict[str, list[Score]]) -> None:
        measured = {name: measure(rows, self._metric) for name, rows in repeats.items()}
        for pairs in self.pairs:
            pairs.add(case_id, measured.get(pairs.baseline), measured.get(pairs.candidate))


def _why_unpaired(before: Measurement | None, after: Measurement | None) -> str:
    if after is None:
        return "only in the baseline"
    if before is None:
        return "not graded" if after.value is None and not after.lost else _NEW
    lost_before, lost_after = before.value is None and before.lost, after.value is None and after.lost
    if lost_before:
        return _BOTH_ERRORS if lost_after else _BASELINE_ERROR
    if lost_after:
        return _CANDIDATE_ERROR
    return "not graded" if before.value is after.value is None else _GRADED_ONCE


def _sentence(verdict: Verdict, cases: int, gains: int, losses: int, delta: float, p: float, needed: int | None) -> str:
    if not gains and not losses:
        return f"Inconclusive: no case changed, out of {cases:,} paired."
    if delta < 0:
        moves = f"{count(losses, 'case')} regressed and {gains:,} improved"
    else:
        moves = f"{count(gains, 'case')} improved and {losses:,} regressed"
    advice = f"; about {needed:,} cases would settle a difference of this size" if needed else ""
    return f"{_HEADLINES[verdict]}: {moves} ({p_value(p)}){advice}."
