"""What a report is made from."""

from typing import NamedTuple

from promptgauge.analysis.gate import Gate
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunView


class Report(NamedTuple):
    view: RunView
    # Against a baseline run.
    comparison: Comparison | None = None
    gate: Gate | None = None
