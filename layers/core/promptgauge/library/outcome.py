"""A finished run, and what the gate made of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from promptgauge.analysis.gate import Gate
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.results.summary import Summary


@dataclass(frozen=True, repr=False)
class Outcome:
    view: RunView
    gate: Gate
    # Against the baseline. The verdict between the run's own variants is in `summary.comparison`.
    comparison: Comparison | None = None

    @property
    def run(self) -> Run:
        return self.view.run

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.view)

    @cached_property
    def results(self) -> list[Result]:
        """All of them, in memory. `view.results()` streams them."""
        return list(self.view.results())

    @property
    def passed(self) -> bool:
        """Whether the gate held. A run in which nothing was graded has not passed."""
        return self.gate.outcome == "held"

    def write(self, path: str | Path) -> None:
        """A report, in the format that the extension names."""
        from promptgauge.reports.files.write import write_report

        write_report(self.view, Path(path), comparison=self.comparison, gate=self.gate)

    def print(self, *, table: bool = True) -> None:
        from promptgauge.reports.terminal.run import print_run

        print_run(self.view, comparison=self.comparison, gate=self.gate, table=table)

    def __bool__(self) -> bool:
        return self.passed  # so that `assert evaluate(...)` cannot pass by accident

    def __repr__(self) -> str:
        return f"<Run {self.run.id}. {self.gate.headline}: {' '.join(self.gate.reasons)}>"
