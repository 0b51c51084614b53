"""Intervals and tests. Differences come as a count of the cases at each value, zero included."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from math import ceil, comb, erfc, exp, gcd, lcm, lgamma, log, sqrt

from promptgauge.checks.arithmetic import TOLERANCE

ALPHA = 0.05
Z = 1.959963984540054

_Z_POWER = 0.8416212335729143  # of 80%
_FEW = 24
_MAX_DENOMINATOR = 10_000
_MAX_BIT_OPERATIONS = 200_000_000

Differences = Mapping[float, int]


def wilson(rate: float, cases: float) -> tuple[float, float]:
    """The 95% interval of a rate."""
    pull = Z * Z / cases
    centre = (rate + pull / 2) / (1 + pull)
    reach = sqrt(pull * max(rate * (1 - rate), 0) + pull * pull / 4) / (1 + pull)
    return (0.0 if rate <= 0 else centre - reach, 1.0 if rate >= 1 else centre + reach)


def sign_flip(differences: Differences) -> float:
    """The chance of a total this far from zero if each difference were as likely to have the other sign."""
    sizes: Counter[float] = Counter()
    for difference, count in differences.items():
        if difference and count:
            sizes[abs(difference)] += count
    cases, total, squares = sum(sizes.values()), abs(_total(differences)), _squares(differences)
    if total < TOLERANCE * cases or not cases:
        return 1.0
    if len(sizes) == 1:
        return _binomial(cases, round((cases - total / next(iter(sizes))) / 2))
    step = _common_step(list(sizes))
    if step and cases * cases * _total(sizes) / step <= _MAX_BIT_OPERATIONS:
        return _by_counting([round(size / step) for size in sizes.elements()], round(total / step))
    if cases <= _FEW:
        return _by_listing(list(sizes.elements()), total)
    # Totals lie two steps apart; without this correction for continuity the test would err more than 5% of the time.
    return erfc(max(total - step, 0) / sqrt(2 * squares))


def holm(p_values: list[float]) -> list[float]:
    """Corrects p-values for their number, keeping their order."""
    corrected, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = highest = min(1.0, max(highest, (len(p_values) - rank) * p_values[index]))
    return corrected


def difference_interval(differences: Differences) -> tuple[float, float]:
    """Wald's 95% interval with two added cases, +1 and -1, so that identical pairs don't claim certainty."""
    cases = sum(differences.values()) + 2
    mean = _total(differences) / cases
    reach = Z * sqrt(((_squares(differences) + 2) / cases - mean * mean) / cases)
    return max(mean - reach, -1.0), min(mean + reach, 1.0)


def cases_needed(differences: Differences, comparisons: int = 1) -> int | None:
    """About how many cases would find a true difference like this one four times in five."""
    from statistics import NormalDist  # slow to import

    cases = sum(differences.values())
    mean, square = abs(_total(differences)) / cases, _squares(differences) / cases
    if mean < TOLERANCE:
        return None
    z = NormalDist().inv_cdf(1 - ALPHA / 2 / comparisons)
    spread = z * sqrt(square) + _Z_POWER * sqrt(max(square - mean * mean, 0))
    # An exact test is stricter than the normal curve by about the size of one typical change.
    typical = square * cases / sum(abs(difference) * count for difference, count in differences.items())
    needed = max(ceil((spread / mean) ** 2 + 1.5 * typical / mean), cases + 1)
    unit: int = 10 ** max(len(str(needed)) - 2, 0)
    return ceil(needed / unit) * unit


def kappa(both: float, first_only: float, second_only: float, neither: float) -> float | None:
    """Cohen's kappa of two raters, from how often they said yes."""
    by_chance = (both + first_only) * (first_only + neither) + (both + second_only) * (second_only + neither)
    return 2 * (both * neither - first_only * second_only) / by_chance if by_chance else None


def kappa_interval(both: int, first_only: int, second_only: int, neither: int) -> tuple[float, float] | None:
    """Fleiss, Cohen and Everitt's 95% interval, with half a case added to each cell so that it is never a point."""
    observed = kappa(both, first_only, second_only, neither)
    if observed is None:
        return None
    cases = both + first_only + second_only + neither + 2
    a, b, c, d = ((count + 0.5) / cases for count in (both, first_only, second_only, neither))
    first, second = a + b, a + c
    chance = first * second + (1 - first) * (1 - second)
    centre = (a + d - chance) / (1 - chance)
    rest = 1 - centre
    agreeing = a * (1 - (first + second) * rest) ** 2 + d * (1 - (2 - first - second) * rest) ** 2
    differing = rest**2 * (b * (second + 1 - first) ** 2 + c * (first + 1 - second) ** 2)
    reach = Z * sqrt(max(agreeing + differing - (centre - chance * rest) ** 2, 0) / cases) / (1 - chance)
    return max(min(centre - reach, observed), -1.0), min(max(centre + reach, observed), 1.0)


def _total(differences: Differences) -> float:
    return sum(difference * count for difference, count in differences.items())


def _squares(differences: Differences) -> float:
    return sum(difference * difference * count for difference, count in differences.items())


def _binomial(cases: int, fewer: int) -> float:
    """McNemar's exact test."""
    if cases <= 200:
        return min(1.0, 2 * sum(comb(cases, k) for k in range(fewer + 1)) / (1 << cases))
    term = exp(lgamma(cases + 1) - lgamma(fewer + 1) - lgamma(cases - fewer + 1) - cases * log(2))
    tail = 0.0
    for k in range(fewer, -1, -1):
        tail += term
        term *= k / (cases - k + 1)
    return min(1.0, 2 * tail)


def _common_step(sizes: list[float]) -> float:
    """What all sizes are multiples of, as with repeats or a judge's whole numbers; else 0."""
    from fractions import Fraction  # slow to import

    denominator = 1
    for size in sizes:
        fraction = Fraction(size).limit_denominator(_MAX_DENOMINATOR)
        denominator = lcm(denominator, fraction.denominator)
        if abs(fraction - size) > TOLERANCE or not fraction or denominator > _MAX_DENOMINATOR:
            return 0.0
    return gcd(*(round(size * denominator) for size in sizes)) / denominator


def _by_counting(sizes: list[int], total: int) -> float:
    # One integer holds, in a field of `width` bits for each sum, how many subsets of the sizes have that sum.
    width, subsets = len(sizes) + 1, 1
    for size in sizes:
        subsets += subsets << size * width
    tail = subsets & ((1 << ((sum(sizes) - total) // 2 + 1) * width) - 1)
    # The remainder adds up the fields, as casting out nines adds up digits.
    return min(1.0, 2 * (tail % ((1 << width) - 1)) / (1 << len(sizes)))


def _by_listing(sizes: list[float], total: float) -> float:
    left, right = _signed_sums(sizes[::2]), sorted(_signed_sums(sizes[1::2]))
    least = total - TOLERANCE * len(sizes)
    return min(1.0, 2 * sum(len(right) - bisect_left(right, least - part) for part in left) / (1 << len(sizes)))


def _signed_sums(sizes: list[float]) -> list[float]:
    sums = [0.0]
    for size in sizes:
        sums = [total + signed for total in sums for signed in (size, -size)]
    return sums
