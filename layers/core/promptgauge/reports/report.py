"""What a report is made from."""

from typing import NamedTuple

from promptgauge.analysis.gate import Gate
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunView
from promptgauge.reports.edits import Edits


class Earlier(NamedTuple):
    """The run that another is set beside."""

    view: RunView
    # What to call it: "the baseline".
    role: str
    edits: Edits
    comparison: Comparison | None = None
    # Why there is no comparison.
    unpaired: str = ""


class Report(NamedTuple):
    view: RunView
    # Against a baseline run.
    comparison: Comparison | None = None
    gate: Gate | None = None
    baseline: RunView | None = None
    # Where the team can see it.
    url: str | None = None
