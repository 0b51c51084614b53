"""A regrade is a run that starts with another run's outputs already in their places."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain, islice, takewhile

from pydantic_core import to_json

from promptgauge.model.inputs.case import Case, Turn
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView, Slot
from promptgauge.runs.view import StoredRun
from promptgauge.templates.prompts import prompt_variables

# What made the outputs stays as it was. The rest of a case says how to grade them.
_MADE_THE_OUTPUT = {"id", "uses_env", "prefix", "suffix", "provider_output", "output_is_reply", "variants"}
_OF_THE_CALL = (
    *("case_id", "variant", "model", "answered_by", "repeat"),
    *("latency_ms", "total_tokens", "cost_usd", "cached", "tool_calls", "structured", "reply_metadata"),
    *("finish_reason", "reasoning", "prompt", "turns", "transcript", "reply_metrics", "spans"),
)


def with_todays_checks(source: RunView, today: Iterable[Case]) -> Iterator[Case]:
    """A case that the suite no longer has keeps the checks that it had."""
    return (now or case for case, now in matched_cases(source, today))


def matched_cases(source: RunView, today: Iterable[Case]) -> Iterator[tuple[Case, Case | None]]:
    """Each of the run's cases, and that case as it is graded today.

    An id may be made from all of a case's variables, so correcting an answer changes it. Cases that find no partner by
    id are therefore matched by what the model was asked.
    """
    named = {name for variant in source.spec.variants for name in prompt_variables(variant.prompt)}
    today = iter(today)
    # Most suites still have the same cases in the same order, and then none has to be held.
    for in_step, case in enumerate(source.cases()):
        if (now := next(today, None)) is None or now.id != case.id:
            yield from _matched_in_any_order(source, in_step, chain([now] if now else [], today), named)
            return
        yield case, _as_today(case, now, named)
    deque(today, 0)  # a suite reports its problems once it has been read to its end


def _matched_in_any_order(
    source: RunView, start: int, today: Iterable[Case], named: set[str]
) -> Iterator[tuple[Case, Case | None]]:
    old_ids = {case.id for case in islice(source.cases(), start, None)}
    unmatched: dict[str, bytes] = {}
    by_question: defaultdict[bytes, deque[str]] = defaultdict(deque)
    for case in today:
        unmatched[case.id] = case.model_dump_json(exclude_defaults=True).encode()
        for question in () if case.id in old_ids else _questions(case, named):
            by_question[question].append(case.id)
    for case in islice(source.cases(), start, None):
        partners = (id_ for question in _questions(case, named) for id_ in _taken(by_question[question]))
        partner = case.id if case.id in unmatched else next((id_ for id_ in partners if id_ in unmatched), None)
        if partner is None:
            yield case, None
        else:
            yield case, _as_today(case, Case.model_validate_json(unmatched.pop(partner)), named)


def _as_today(case: Case, now: Case, named: set[str]) -> Case:
    asked = {name: value for name, value in case.variables.items() if name in named}
    kept = {name: getattr(case, name) for name in _MADE_THE_OUTPUT} | {"variables": now.variables | asked}
    kept |= {"turns": case.turns and _regraded_turns(case, now), "simulated_user": case.simulated_user}
    return now.model_copy(update=kept)


def _regraded_turns(then: Case, now: Case) -> list[Turn] | None:
    """Today's checks fit a turn only while the user has said the same."""
    pairs = takewhile(lambda pair: pair[0].user == pair[1].user, zip(then.turns or (), now.turns or (), strict=False))
    same = [today for _, today in pairs]
    return then.turns and [*same, *then.turns[len(same) :]]


def _questions(case: Case, named: set[str]) -> Iterator[bytes]:
    """By the variables that the prompts name. Where code reads them instead, any one of them may be the answer."""
    variables = {name: value for name, value in case.variables.items() if name != "expected"}
    choices = (
        [named & variables.keys()]
        if named & variables.keys()
        else [variables.keys() - {name} for name in ("", *variables)]
    )
    for names in choices:
        if names or case.provider_output is not None or case.is_conversation:
            asked = [
                [(name, variables[name]) for name in sorted(names)],
                case.prefix,
                case.suffix,
                case.provider_output,
                case.script,
            ]
            yield blake2b(to_json(asked), digest_size=16).digest()


def _taken(waiting: deque[str]) -> Iterator[str]:
    while waiting:
        yield waiting.popleft()


def copied_slots(source: RunView, target: StoredRun) -> Iterator[Slot]:
    """The source's outputs in their new places, still to be graded."""
    spec, manifest = target.spec, target.frozen.manifest
    numbers = {variant.name: number for number, variant in enumerate(spec.variants)}
    indexes = dict(target.frozen.ids())
    for stored in source.results():
        index = indexes.get(stored.case_id)
        if index is None or (case := target.frozen.case(index)) is None:
            continue
        number = numbers[stored.variant]
        result = Result(case_name=case.name, **{name: getattr(stored, name) for name in _OF_THE_CALL})
        result.position = index * manifest.results_a_case + number * spec.repeat + stored.repeat
        result.output = stored.output if stored.raw_output is None else stored.raw_output
        if result.output is None:
            result.status, result.error = "error", stored.error or "The conversation was stopped before its end."
        yield Slot(result.position, case, spec.variants[number], stored.repeat, result)
