"""What a run must reach."""

from pydantic import ConfigDict

from promptgauge.model.results.comparison import Metric
from promptgauge.model.shape import Shape


class GateRules(Shape):
    # The gate itself says what is wrong with a share.
    model_config = ConfigDict(allow_inf_nan=True)

    min_pass_rate: float | None = None
    # A run's id or a results file. Until the run starts, it may be `latest` or `previous`.
    baseline: str | None = None
    max_drop: float | None = None
    metric: Metric | None = None
    lower_is_better: bool | None = None

    def over(self, kept: "GateRules") -> "GateRules":
        return kept.model_copy(update={name: value for name, value in self if value is not None})
