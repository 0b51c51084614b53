"""pass^k and pass@k: the chance that all, or any, of k tries at a case pass."""

from collections import Counter


class RepeatedPasses:
    def __init__(self) -> None:
        # How many cases had each number of passes and of graded tries.
        self._cases: Counter[tuple[int, int]] = Counter()

    def add(self, passed: int, graded: int) -> None:
        self._cases[passed, graded] += 1

    def all_pass(self) -> list[float]:
        return self._all_alike(failing=False)

    def any_passes(self) -> list[float]:
        return [1 - chance for chance in self._all_alike(failing=True)]

    def _all_alike(self, *, failing: bool) -> list[float]:
        """For each k, the mean of C(alike, k) / C(graded, k) over the cases with at least k graded tries."""
        most = max((graded for _, graded in self._cases), default=0)
        totals, counted = [0.0] * most, [0] * most
        for (passed, graded), cases in self._cases.items():
            alike, chance = graded - passed if failing else passed, 1.0
            for drawn in range(graded):
                chance *= max(alike - drawn, 0) / (graded - drawn)
                totals[drawn] += chance * cases
                counted[drawn] += cases
        return [total / cases for total, cases in zip(totals, counted, strict=True)]
