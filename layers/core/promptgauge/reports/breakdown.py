"""A variant's tables by field and by class, as text that each view lays out in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass

from promptgauge.model.results.breakdown import Classes
from promptgauge.model.results.summary import VariantSummary
from promptgauge.model.wording import percent

OTHER = "(no label)"
# With more, a matrix is too wide to read, and its mistakes are listed instead.
_MATRIX_LABELS = 12
# Below this many cases for each label, the expected texts are answers, and not classes.
_CASES_A_CLASS = 1.5


@dataclass(frozen=True)
class Breakdown:
    title: str
    header: list[str]
    rows: list[list[str]]
    # How many columns hold users' text. The rest are figures.
    texts: int = 1
    is_matrix: bool = False


def breakdown_figures(variant: VariantSummary) -> Iterator[tuple[str, str]]:
    """One line for each table."""
    if fields := variant.fields:
        weakest = ", ".join(f"{field.path} {percent(field.accuracy)}" for field in fields[:3] if field.accuracy < 1)
        yield "Fields", f"weakest {weakest}" if weakest else "all right"
    if classes := _worth_showing(variant):
        lowest = classes.labels[0]
        weakest = f", weakest {lowest.label} {percent(lowest.f1)}" if lowest.f1 < 1 else ""
        yield "Macro F1", percent(classes.macro_f1) + weakest


def breakdowns(variant: VariantSummary, limit: int | None = None, *, matrix: bool = True) -> list[Breakdown]:
    """Each has at most `limit` rows."""
    tables = []
    if variant.fields:
        rows = [[field.path, percent(field.accuracy), f"{field.count:,}"] for field in variant.fields]
        tables.append(
            Breakdown(_title("Fields, weakest first", len(rows), limit), ["Field", "Right", "Results"], rows[:limit])
        )
    if classes := _worth_showing(variant):
        rows = [
            [one.label, *map(percent, (one.precision, one.recall, one.f1)), f"{one.support:,}"]
            for one in classes.labels
        ]
        header = ["Class", "Precision", "Recall", "F1", "Support"]
        tables.append(Breakdown(_title("Classes, weakest first", len(rows), limit), header, rows[:limit]))
        if classes.confusions:
            tables.append(_matrix(classes) if matrix and len(rows) <= _MATRIX_LABELS else _mistakes(classes, limit))
    return tables


def _worth_showing(variant: VariantSummary) -> Classes | None:
    classes = variant.classes
    if classes and classes.macro_f1 and 2 <= len(classes.labels) <= classes.cases / _CASES_A_CLASS:
        return classes
    return None


def _title(title: str, rows: int, limit: int | None) -> str:
    return f"{title} ({limit} of {rows:,})" if limit and rows > limit else title


def _matrix(classes: Classes) -> Breakdown:
    counts = {(one.expected, one.predicted): one.count for one in classes.confusions}
    counts |= {(one.label, one.label): round(one.recall * one.support) for one in classes.labels}
    labels = sorted(one.label for one in classes.labels)
    answers = [*labels, *([None] if any(one.predicted is None for one in classes.confusions) else [])]
    rows = [[label, *(f"{counts.get((label, answer), 0):,}" for answer in answers)] for label in labels]
    header = ["Expected", *(answer or OTHER for answer in answers)]
    return Breakdown("Confusion matrix: outputs across", header, rows, is_matrix=True)


def _mistakes(classes: Classes, limit: int | None) -> Breakdown:
    rows = [[one.expected, one.predicted or OTHER, f"{one.count:,}"] for one in classes.confusions[:limit]]
    title = _title("Confusions, most frequent first", classes.confusion_count, len(rows))
    return Breakdown(title, ["Expected", "Output", "Results"], rows, texts=2)
