"""Counts one variant's results by field and by class."""

from collections import Counter

from promptgauge.checks.deterministic.words import folded
from promptgauge.model.results.breakdown import Classes, ClassFigure, Confusion, FieldFigure
from promptgauge.model.results.result import Score

MAX_LABELS = 200
MAX_FIELDS = 200
MAX_CONFUSIONS = 200


class FieldTally:
    def __init__(self) -> None:
        self._right: dict[str, float] = {}
        self._cases: Counter[str] = Counter()
        self._results: Counter[str] = Counter()

    def add(self, repeats: list[Score]) -> None:
        """As everywhere, a case's repeats are averaged first."""
        by_path: dict[str, list[float]] = {}
        for row in repeats:
            for path in row.fields or ():
                if row.metrics and path in row.metrics:
                    by_path.setdefault(path, []).append(row.metrics[path])
        for path, marks in by_path.items():
            if path in self._right or len(self._right) < MAX_FIELDS:
                self._right[path] = self._right.get(path, 0.0) + sum(marks) / len(marks)
                self._cases[path] += 1
                self._results[path] += len(marks)

    def figures(self) -> list[FieldFigure]:
        """Weakest first."""
        figures = (
            FieldFigure(path=path, accuracy=right / self._cases[path], count=self._results[path])
            for path, right in self._right.items()
        )
        return sorted(figures, key=lambda figure: figure.accuracy)


class ClassTally:
    """Labels match as `exact` does: trimmed, and in any letter case."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self._answers: Counter[tuple[str, str]] = Counter()
        self._cases = 0
        self._are_labels = True

    def add(self, repeats: list[Score]) -> None:
        if not self._are_labels or (expected := repeats[0].expected_label) is None:
            return
        self._spellings.setdefault(label := folded(expected), expected)
        if not label or len(self._spellings) > MAX_LABELS:
            self._are_labels = False
            return
        answers = [row.given_label for row in repeats if row.given_label is not None]
        self._cases += bool(answers)
        for answer in answers:
            self._answers[label, folded(answer)] += 1

    def classes(self) -> Classes | None:
        if not (self._are_labels and self._answers):
            return None
        names = self._spellings
        expected: Counter[str] = Counter()
        given: Counter[str] = Counter()
        mistakes: Counter[tuple[str, str | None]] = Counter()
        for (label, answer), number in self._answers.items():
            expected[label] += number
            given[answer] += number
            if answer != label:
                mistakes[names[label], names.get(answer)] += number
        figures = [
            _figure(name, self._answers[label, label], expected[label], given[label])
            for label, name in names.items()
            if expected[label] or given[label]
        ]
        return Classes(
            macro_f1=sum(figure.f1 for figure in figures) / len(figures),
            labels=sorted(figures, key=lambda figure: (figure.f1, figure.label)),
            confusions=[
                Confusion(expected=label, predicted=answer, count=number)
                for (label, answer), number in mistakes.most_common(MAX_CONFUSIONS)
            ],
            confusion_count=len(mistakes),
            cases=self._cases,
        )


def _figure(label: str, right: int, expected: int, given: int) -> ClassFigure:
    precision, recall = right / (given or 1), right / (expected or 1)
    return ClassFigure(
        label=label, precision=precision, recall=recall, f1=2 * right / (expected + given), support=expected
    )
