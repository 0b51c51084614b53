"""A suite file, dataset or set of Python objects, read and ready to run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RunSpec, Subset


@dataclass
class Evaluation:
    name: str
    # Identifies the suite, so that its runs build one history: the absolute path of its file.
    source: str
    spec: RunSpec
    # Streamed, and can be iterated again. Iterating raises `InvalidInput` for bad rows, after the last.
    cases: Iterable[Case]
    # What the suite's top level and the cases read so far need. Any one case may bring a judge's key or a function.
    local: LocalAccess
    description: str = ""
    output_paths: list[Path] = field(default_factory=list)
    use_cache: bool = True
    subset: Subset | None = None
    # Scripts to call around the run, and around each result.
    extensions: list[str] = field(default_factory=list)

    def read_all(self) -> LocalAccess:
        """`local` in full, for a caller that does not go through the cases itself. It is full even if this raises."""
        for _ in self.cases:
            pass
        return self.local
