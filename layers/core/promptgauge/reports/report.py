"""What a report is made from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from promptgauge.analysis.gate import Gate
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunView
from promptgauge.model.results.summary import Summary


@dataclass(frozen=True)
class Report:
    view: RunView
    # Against a baseline run.
    comparison: Comparison | None = None
    gate: Gate | None = None

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.view)


class Format(NamedTuple):
    media_type: str
    render: Callable[[Report], Iterator[bytes]]
