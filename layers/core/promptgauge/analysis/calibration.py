"""Measures a judge against labels, or against another judge's verdicts."""

from collections import Counter
from collections.abc import Iterable, Iterator

from promptgauge.analysis.statistics import kappa, kappa_interval, wilson
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.calibration import Calibration, Confusion, Judged, Threshold
from promptgauge.model.wording import count, percent

JUDGE_THRESHOLD = 0.5


def calibrate(rows: Iterable[Judged], threshold: float = JUDGE_THRESHOLD) -> Calibration:
    """A row that lacks either side's verdict is counted as an error, and enters no figure."""
    check_threshold(threshold)
    # By the label, then the judge's verdict.
    cells: Counter[tuple[bool, bool]] = Counter()
    scores: Counter[tuple[float, bool]] = Counter()
    errors: Counter[str] = Counter()
    disagreements = []
    for row in rows:
        verdict = verdict_of(row, threshold)
        if row.label is None or verdict is None:
            errors[row.error or ("There is no label." if row.label is None else "The judge gave no verdict.")] += 1
            continue
        cells[row.label, verdict] += 1
        if row.score is not None:
            scores[row.score, row.label] += 1
        if verdict != row.label:
            disagreements.append(row)
    if not cells:
        why = f" The commonest error: {errors.most_common(1)[0][0]}" if errors else ""
        raise InvalidInput(f"Nothing to calibrate: no output has both a label and the judge's verdict.{why}")

    table = (cells[True, True], cells[True, False], cells[False, True], cells[False, False])
    compared, agreed, beyond_chance, bounds = cells.total(), table[0] + table[3], kappa(*table), kappa_interval(*table)
    disagreements.sort(key=lambda row: 0 if row.score is None else -abs(row.score - threshold))
    return Calibration(
        sentence=_sentence(agreed, compared, beyond_chance, bounds),
        total=compared + errors.total(),
        compared=compared,
        errors=errors.total(),
        threshold=threshold,
        agreement=agreed / compared,
        agreement_interval=wilson(agreed / compared, compared),
        kappa=beyond_chance,
        kappa_interval=bounds,
        confusion=Confusion(true_pass=table[0], false_fail=table[1], false_pass=table[2], true_fail=table[3]),
        best_threshold=_best_threshold(scores, threshold),
        disagreements=disagreements,
        notes=list(_notes(table, errors)),
    )


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        hint = f" For {threshold:g}%, give {threshold / 100:g}." if 1 < threshold <= 100 else ""
        raise InvalidInput(f"The threshold must be from 0 to 1, not {threshold:g}.{hint}")


def verdict_of(row: Judged, threshold: float) -> bool | None:
    if row.error is not None:
        return None
    if row.passed is not None or row.score is None:
        return row.passed
    return row.score >= threshold


def _best_threshold(scores: Counter[tuple[float, bool]], current: float) -> Threshold | None:
    """Among equals, the one with the higher kappa, and then the one nearest to that in use."""
    if not scores:
        return None
    total = scores.total()
    positives = sum(number for (_, label), number in scores.items() if label)
    true_pass = false_pass = 0
    options = []
    for value in sorted({current, *(score for score, _ in scores)}, reverse=True):
        true_pass += scores[value, True]
        false_pass += scores[value, False]
        true_fail = total - positives - false_pass
        beyond_chance = kappa(true_pass, positives - true_pass, false_pass, true_fail)
        options.append((value, (true_pass + true_fail) / total, beyond_chance))
    value, agreement, beyond_chance = max(options, key=lambda one: (one[1], one[2] or 0, -abs(one[0] - current)))
    return Threshold(value=value, agreement=agreement, kappa=beyond_chance)


def _sentence(agreed: int, compared: int, beyond_chance: float | None, bounds: tuple[float, float] | None) -> str:
    opening = f"The judge agrees on {agreed:,} of {count(compared, 'output')} ({percent(agreed / compared)})"
    if beyond_chance is None or bounds is None:
        return f"{opening}."
    how_often = "more" if bounds[0] > 0 else "less" if bounds[1] < 0 else "not clearly more"
    return f"{opening}, {how_often} often than chance (kappa {beyond_chance:.2f})."


def _notes(table: tuple[int, int, int, int], errors: Counter[str]) -> Iterator[str]:
    true_pass, false_fail, false_pass, true_fail = table
    if errors:
        yield f"{count(errors.total(), 'output')} left out. The commonest error: {errors.most_common(1)[0][0]}"
    if not true_pass + false_fail or not false_pass + true_fail:
        yield "Every output has the same label, so this cannot show whether the judge tells good from bad."
    elif not true_pass + false_pass or not false_fail + true_fail:
        yield f"The judge {'passed' if true_pass + false_pass else 'failed'} every output."
