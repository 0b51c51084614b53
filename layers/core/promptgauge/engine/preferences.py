"""Makes slots of pairs of outputs, so that the engine judges them as it grades anything else."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from promptgauge.checks.judged.pairwise import AGREED, LOSS, TIE, WIN
from promptgauge.engine.call_count import CallCount
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.preference import Positions, Preference
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunSpec, RunView, Slot
from promptgauge.templates.conversations import as_dialogue, history_of

_UNNAMED = Variant(name="", prompt=Prompt(template=""), model=Model(id="echo"))


def settle_judge(spec: RunSpec, env: Mapping[str, str], local: LocalAccess | None, *, need_keys: bool = True) -> Model:
    """Names the default judge if there is none, and checks that it can be called under the cost cap."""
    counted = CallCount(spec)
    counted.needs_judge = True
    counted.settle_models(env, local, need_keys=need_keys)
    assert spec.judge
    return spec.judge


class PairSlots:
    """A slot's position is its index in `pairs`."""

    def __init__(
        self, baseline: RunView, candidate: RunView, pairs: Iterable[Positions], rubric: str, read_at_once: int = 200
    ) -> None:
        self._read_at_once = read_at_once
        self._baseline, self._candidate, self.pairs, self._rubric = baseline, candidate, list(pairs), rubric

    def __iter__(self) -> Iterator[Slot]:
        numbered = enumerate(self.pairs)
        while batch := list(islice(numbered, self._read_at_once)):
            before = _read(self._baseline, (pair[0] for _, pair in batch))
            after = _read(self._candidate, (pair[1] for _, pair in batch))
            for number, (old, new) in batch:
                if old in before and new in after:  # unless its case has just been deleted
                    yield self._slot(number, _text(*before[old]), *after[new])

    def calls(self, stop_above: int) -> int:
        calls = 0
        for slot in self:
            calls += 2 * (slot.result is not None and slot.result.output != slot.case.checks[0].value)
            if calls > stop_above:
                break
        return calls

    def preference(self, result: Result) -> Preference | None:
        """Of a slot's result. None if the judge has yet to finish with it."""
        if result.status == "pending":
            return None
        check = result.checks[0]
        preference = Preference(positions=self.pairs[result.position], case_id=result.case_id, error=check.error)
        if check.score in (WIN, TIE, LOSS):
            preference.winner = "candidate" if check.score == WIN else "tie" if check.score == TIE else "baseline"
            preference.reason = check.reason.replace("With this output", "With the candidate", 1)
            preference.agreed = bool(check.metrics[AGREED]) if check.metrics else None
        return preference

    def _slot(self, number: int, rival: str, case: Case, result: Result) -> Slot:
        check = CheckSpec(type="preference", value=rival, config={"rubric": self._rubric})
        bare = Case(id=case.id, name=case.name, variables=case.variables, checks=[check])
        slot = Slot(number, bare, _UNNAMED, result.repeat)
        return slot._replace(result=slot.new_result(output=_text(case, result)))


def _read(view: RunView, positions: Iterable[int]) -> dict[int, tuple[Case, Result]]:
    return {result.position: (case, result) for case, result in view.at(sorted(set(positions)))}


def _text(case: Case, result: Result) -> str:
    """A scripted conversation is judged whole. With a simulated user, the output already is."""
    if result.turns and not case.simulated_user:
        return as_dialogue(history_of(case, result.turns))
    return result.output or ""
