"""Pass rates by metadata value, in bounded memory."""

from collections import defaultdict
from dataclasses import dataclass

from promptgauge.analysis.statistics import wilson
from promptgauge.model.results.score import MAX_LABEL_CHARS
from promptgauge.model.results.summary import Slice

MAX_VALUES = 50
MAX_KEYS = 200
# Shared by all the variants of a summary.
_BUDGET_BYTES = 150_000
_BYTES_OF_FIGURES = 170
_ALWAYS_KEPT = 3


@dataclass(slots=True)
class _Tally:
    graded: int = 0
    graded_cases: int = 0
    pass_total: float = 0.0
    judged: int = 0
    judged_cases: int = 0
    judge_total: float = 0.0

    def slice(self, key: str, value: str) -> Slice:
        rate = self.pass_total / self.graded_cases if self.graded else None
        return Slice(
            key=key[:MAX_LABEL_CHARS],
            value=value,
            graded=self.graded,
            pass_rate=rate,
            pass_rate_interval=None if rate is None else wilson(rate, self.graded_cases),
            judged=self.judged,
            mean_judge_score=self.judge_total / self.judged_cases if self.judged else None,
        )


class Slices:
    def __init__(self) -> None:
        # By key, value and variant. A key that has passed MAX_VALUES holds None.
        self._keys: dict[str, defaultdict[str, defaultdict[str, _Tally]] | None] = {}
        self.unsliced: list[str] = []

    def add(self, variant: str, labels: dict[str, list[str]], passes: list[float], judge_scores: list[float]) -> None:
        """Adds the repeats of one case."""
        for key, values in labels.items():
            if key not in self._keys:
                if len(self._keys) == MAX_KEYS:
                    self._give_up(key)
                    continue
                self._keys[key] = defaultdict(lambda: defaultdict(_Tally))
            if (by_value := self._keys[key]) is None:
                continue
            for value in values[: MAX_VALUES + 1]:
                tally = by_value[value][variant]
                if passes:
                    tally.graded += len(passes)
                    tally.graded_cases += 1
                    tally.pass_total += sum(passes) / len(passes)
                if judge_scores:
                    tally.judged += len(judge_scores)
                    tally.judged_cases += 1
                    tally.judge_total += sum(judge_scores) / len(judge_scores)
            if len(by_value) > MAX_VALUES:
                self._keys[key] = None
                self._give_up(key)

    def weakest(self, variant: str, variants: int) -> tuple[list[Slice], int]:
        """As many of the variant's slices as its share of the summary holds, and how many there are."""
        slices = [
            tally.slice(key, value)
            for key, by_value in self._keys.items()
            for value, by_variant in (by_value or {}).items()
            if (tally := by_variant.get(variant)) and (tally.graded or tally.judged)
        ]
        slices.sort(key=_weakness)
        room = _BUDGET_BYTES // variants
        for index, one in enumerate(slices):
            room -= _BYTES_OF_FIGURES + len((one.key + one.value).encode(errors="replace"))
            if room < 0 and index >= _ALWAYS_KEPT:
                return slices[:index], len(slices)
        return slices, len(slices)

    def _give_up(self, key: str) -> None:
        if len(self.unsliced) < 10 and key[:MAX_LABEL_CHARS] not in self.unsliced:
            self.unsliced.append(key[:MAX_LABEL_CHARS])


def _weakness(one: Slice) -> tuple[bool, float, int, str, str]:
    """Among equals, the slice with more evidence comes first."""
    if one.pass_rate is None:
        return True, one.mean_judge_score or 0.0, -one.judged, one.key, one.value
    return False, one.pass_rate, -one.graded, one.key, one.value
