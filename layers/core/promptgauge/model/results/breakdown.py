"""A variant's figures by field and by class."""

from promptgauge.model.shape import Shape


class FieldFigure(Shape):
    path: str
    # The share that was right, of the `count` results that expected it.
    accuracy: float
    count: int


class ClassFigure(Shape):
    label: str
    precision: float
    recall: float
    f1: float
    # Results that expected it.
    support: int


class Confusion(Shape):
    expected: str
    # Null for an output that is none of the labels.
    predicted: str | None
    count: int


class Classes(Shape):
    macro_f1: float
    # Lowest F1 first.
    labels: list[ClassFigure]
    # The mistakes, most frequent first. `confusion_count` is larger when the rarest were left out.
    confusions: list[Confusion]
    confusion_count: int
    cases: int
