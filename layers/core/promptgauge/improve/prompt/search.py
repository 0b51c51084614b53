"""The search: propose a prompt, race it against the best so far, and keep the winner."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from promptgauge.engine.budget import BudgetStopped
from promptgauge.engine.race import contenders
from promptgauge.engine.stopping import looks
from promptgauge.improve.prompt.calls import Graded, SearchCalls
from promptgauge.improve.prompt.candidate import Candidate, Example
from promptgauge.improve.prompt.split import FULL_TRIALS, MIN_CASES
from promptgauge.improve.prompt.writer import prompt_in, request_to_writer
from promptgauge.model.errors import CallFailed, InvalidInput, SetupError
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result
from promptgauge.model.wording import count, one_line, percent, points
from promptgauge.reports.highlights import reason_of

# A candidate is dropped once it is unlikely to gain more than this.
_MARGIN = 0.03
_FAILURES_SHOWN = 5
_EXAMPLES = (4, 8, 6)
_MAX_ROUNDS = 40
# Rounds in a row with no gain, after which more are unlikely to bring one.
_PATIENCE = 6


@dataclass
class Trial:
    candidate: Candidate
    # By case id.
    graded: dict[str, Graded] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, float]:
        """Without its own examples, which it has only to copy."""
        shown = {example.case.id for example in self.candidate.examples}
        return {key: one.value for key, one in self.graded.items() if one.value is not None and key not in shown}

    @property
    def mean(self) -> float:
        return sum(self.values.values()) / max(len(self.values), 1)

    @property
    def cost_usd(self) -> float:
        """Of one case, on average."""
        return sum(one.cost_usd for one in self.graded.values()) / max(len(self.graded), 1)

    @property
    def errors(self) -> set[str]:
        return {key for key, one in self.graded.items() if one.value is None}


@dataclass
class Search:
    """It is handed only its own cases. `best` is right at every moment, so it may be stopped at any."""

    cases: Sequence[Case]
    best: Trial
    say: Callable[[str], None]
    draw: random.Random
    tried: set[str] = field(default_factory=set)
    # Why the search ended, and why the writer could not be called.
    ending: str = ""
    writer_error: str = ""
    _refused: str = ""

    async def run(self, calls: SearchCalls, max_cost_usd: float | None) -> None:
        self._calls = calls
        try:
            await self._measure_original(max_cost_usd)
            self.ending = await self._rounds()
        except BudgetStopped:
            self.ending = "the search used its share of the budget"

    async def _measure_original(self, max_cost_usd: float | None) -> None:
        best = self.best
        self.tried.add(best.candidate.text)
        if max_cost_usd:  # the first few cases show how many it can afford
            best.graded = await self._calls.grade(best.candidate.prompt, self.cases[:MIN_CASES])
            if best.cost_usd:
                self.cases = self.cases[: max(int(max_cost_usd / best.cost_usd / FULL_TRIALS), MIN_CASES)]
        best.graded |= await self._calls.grade(best.candidate.prompt, self.cases[len(best.graded) :])
        if 2 * len(best.errors) > len(self.cases):
            reason = reason_of(best.graded[min(best.errors)].result) or "They have no score."
            raise SetupError(f"{len(best.errors):,} of {len(self.cases):,} cases ended in an error. {reason}")
        self.say(f"Your prompt scores {percent(best.mean)} on the {len(best.values):,} cases of the search.")

    async def _rounds(self) -> str:
        stalled = 0
        for number in range(1, _MAX_ROUNDS + 1):
            if not self._failures():
                return "no case of the search fails"
            if stalled == _PATIENCE:
                return f"{_PATIENCE} rounds in a row brought no gain"
            chosen = self._with_examples(_EXAMPLES[number // 2 % len(_EXAMPLES) - 1]) if number % 2 == 0 else None
            kind = count(len(chosen.examples), "example") if chosen else "a rewrite"
            try:
                won, outcome = await self._race(chosen or await self._rewrite(number))
            except InvalidInput as problem:
                self._refused = one_line(problem.detail)
                won, outcome = False, f"not used, as {self._refused}"
            except CallFailed as failure:
                self.writer_error = failure.detail
                won, outcome = False, f"the writer failed. {failure.detail}"
            self.say(f"Round {number}, {kind}: {outcome.removesuffix('.')}.")
            stalled = 0 if won else stalled + 1
        return f"it reached {_MAX_ROUNDS} rounds"

    async def _rewrite(self, number: int) -> Candidate:
        failures = self._failures()
        shown = self.draw.sample(failures, min(len(failures), _FAILURES_SHOWN))
        reply = await self._calls.ask_writer(request_to_writer(self.best.candidate, shown, self._refused), number)
        self._refused = self.writer_error = ""
        return self.best.candidate.rewritten(prompt_in(reply))

    def _with_examples(self, size: int) -> Candidate | None:
        """Cases that failed come first, and each answer gets a turn before any has a second."""
        candidate, graded = self.best.candidate, self.best.graded
        by_answer: defaultdict[str, list[Example]] = defaultdict(list)
        for case in sorted(self._shuffled(), key=lambda case: graded[case.id].value == 1):
            value, result, _ = graded[case.id]
            answer = case.expected or (result.output if value == 1 else None)
            if answer and candidate.can_show(example := Example(case, answer)):
                by_answer[answer].append(example)
        in_turn = [example for example in chain.from_iterable(zip_longest(*by_answer.values())) if example]
        made = replace(candidate, examples=tuple(in_turn[: min(size, len(self.cases) // 4)]))
        return made if made.examples and made.text not in self.tried else None

    async def _race(self, candidate: Candidate) -> tuple[bool, str]:
        if candidate.text in self.tried:
            raise InvalidInput("it had been tried already")
        self.tried.add(candidate.text)
        trial, order, rival = Trial(candidate), self._shuffled(), self.best.values
        gain = 0.0
        for seen in looks(len(order)):
            trial.graded |= await self._calls.grade(candidate.prompt, order[len(trial.graded) : seen])
            if 10 * len(trial.errors - self.best.errors) > len(order):
                return False, "dropped, as its calls end in errors"
            if not (new := {key: value for key, value in trial.values.items() if key in rival}):
                continue
            old = {key: rival[key] for key in new}
            lead = round(sum(new.values()) - sum(old.values()), 9)
            gain, within_reach = lead / len(new), sum(1 - rival.get(case.id, 1) for case in order[seen:])
            hopeless = lead + within_reach <= 0
            if seen < len(order) and (
                hopeless or "new" not in contenders({"old": old, "new": new}, seen / len(order), _MARGIN)
            ):
                return False, f"dropped after {seen:,} cases"
        if gain <= 0:
            return False, f"no better, at {percent(trial.mean)}"
        self.best = trial
        return True, f"the best so far, at {percent(trial.mean)} ({points(gain)} points)"

    def _failures(self) -> list[tuple[Case, Result]]:
        values = self.best.values
        return [(case, self.best.graded[case.id].result) for case in self.cases if values.get(case.id, 1) < 1]

    def _shuffled(self) -> list[Case]:
        return self.draw.sample(self.cases, len(self.cases))
