"""How well a judge agrees with labels, or with another judge."""

from promptgauge.model.shape import Shape


class Judged(Shape):
    """One output, with the verdict that it should get and what the judge made of it."""

    id: str
    # The label, or the other judge's verdict; null when that judge gave none.
    label: bool | None
    score: float | None = None
    # The judge's own verdict. Where it gave only a score, the threshold decides.
    passed: bool | None = None
    error: str | None = None
    output: str = ""
    reason: str = ""


class Confusion(Shape):
    """`false_pass` is a pass from the judge on an output labelled fail."""

    true_pass: int
    false_fail: int
    false_pass: int
    true_fail: int


class Threshold(Shape):
    """Passing every score of at least `value` gives this agreement."""

    value: float
    agreement: float
    kappa: float | None


class Calibration(Shape):
    sentence: str
    total: int
    # Outputs with a verdict from both sides; the figures cover only these.
    compared: int
    errors: int
    threshold: float
    agreement: float
    agreement_interval: tuple[float, float]
    # Null when both sides always give one and the same verdict.
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    confusion: Confusion
    best_threshold: Threshold | None
    # Those that the judge was surest of come first.
    disagreements: list[Judged]
    notes: list[str]
