"""What a search for a better prompt found, and whether it held up."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from promptgauge.analysis.compare import compare_variants
from promptgauge.analysis.standing import standing_of
from promptgauge.improve.prompt.candidate import Candidate
from promptgauge.library.local.outcomes.outcome import Outcome
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Comparison, Metric, Verdict


@dataclass(repr=False)
class Improvement:
    original: Candidate
    best: Candidate
    metric: Metric
    # The run of both prompts on the held-out cases.
    outcome: Outcome | None = None
    calls: int = 0
    spent_usd: float = 0.0
    interrupted: bool = False
    # Why the search ended; why its best prompt was not tested; and why the writer's last call failed.
    ending: str = ""
    untested: str = ""
    writer_error: str = ""

    @property
    def prompt(self) -> str:
        """The search's best, which only the verdict can vouch for. With no candidate, the original."""
        return self.best.text

    @property
    def found(self) -> bool:
        return self.best != self.original

    @property
    def run_id(self) -> str | None:
        return self.outcome.run.id if self.outcome is not None else None

    @cached_property
    def comparison(self) -> Comparison | None:
        with suppress(InvalidInput):  # every result was an error
            return None if self.outcome is None else compare_variants(self.outcome.view, self.metric)
        return None

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict if self.comparison else "inconclusive"

    @property
    def gaps(self) -> list[str]:
        """What kept it from being a fair trial."""
        if self.outcome is not None:
            lost = self.comparison is None or "errors" in self.comparison.gaps
            return standing_of(self.outcome.run).gaps or (["Some held-out results have no score."] if lost else [])
        if self.found:
            return [f"The best prompt is untested: {self.untested or 'it was interrupted'}."]
        return [f"The writer failed. {self.writer_error}"] if self.writer_error else []

    @property
    def sentence(self) -> str:
        if self.interrupted:
            return f"Interrupted{', with the best prompt so far' if self.found else ' before any gain'}."
        if self.comparison is None:
            if self.gaps:
                return "No verdict."
            return f"No real gain: nothing beat your prompt in the search. It ended because {self.ending}."
        evidence = self.comparison.comparisons[0].sentence.partition(": ")[2]
        headline = {"better": "Better", "worse": "No real gain, but a loss"}.get(self.verdict, "No real gain")
        return f"{headline}: on cases that the search never saw, {evidence}"

    def __bool__(self) -> bool:
        return self.verdict == "better" and not self.gaps

    def __repr__(self) -> str:
        return f"<{' '.join([self.sentence, *self.gaps])}>"
