"""A regrade is a run that starts with another run's outputs already in their places."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from typing import Any

from pydantic_core import to_json

from promptgauge.checks.scoring import grade
from promptgauge.jobs.backend import Backend
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Run, RunSpec, RunView
from promptgauge.providers.catalogue import kind_of
from promptgauge.runs.view import StoredRun
from promptgauge.storage.backends.table import Item
from promptgauge.templates.prompts import prompt_variables
from promptgauge.templates.render import as_text

# What made the outputs stays as it was. The rest of a case says how to grade them.
_MADE_THE_OUTPUT = {"id", "uses_env", "prefix", "suffix", "provider_output", "variants"}
_OF_THE_CALL = (
    *("case_id", "variant", "model", "answered_by", "repeat"),
    *("latency_ms", "total_tokens", "cost_usd", "cached", "tool_calls", "structured", "reply_metadata"),
    *("finish_reason", "reasoning", "prompt", "transcript"),
)
_BATCH_BYTES = 1 << 20


def mark_as_regrade(run: Run, source: Run) -> None:
    """Grading outputs again does not make them whole, nor fit to be a baseline."""
    run.regrade_of, run.models, run.partial = source.id, source.models, source.partial
    run.held_to_baseline = False if source.held_to_baseline is False else None


def with_todays_checks(source: RunView, today: Iterable[Case]) -> Iterator[Case]:
    """A case that the suite no longer has keeps the checks that it had."""
    return (now or case for case, now in matched_cases(source, today))


def matched_cases(source: RunView, today: Iterable[Case]) -> Iterator[tuple[Case, Case | None]]:
    """Each of the run's cases, and that case as it is graded today.

    An id may be made from all of a case's variables, so correcting an answer changes it. Cases that find no partner by
    id are therefore matched by what the model was asked.
    """
    asked = _question_variables(source.spec)
    old_ids = {case.id for case in source.cases()}
    by_id: dict[str, bytes] = {}
    by_question: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
    for case in today:
        held = case.model_dump_json(exclude_defaults=True).encode()
        if case.id in old_ids:
            by_id[case.id] = held
        else:
            by_question[_question(case, asked(case))].append(held)
    for case in source.cases():
        question = asked(case)
        waiting = None if case.id in by_id else by_question.get(_question(case, question))
        if line := waiting.popleft() if waiting else by_id.get(case.id):
            now = Case.model_validate_json(line)
            kept = {name: getattr(case, name) for name in _MADE_THE_OUTPUT}
            yield case, now.model_copy(update=kept | {"variables": now.variables | question})
        else:
            yield case, None


def _question_variables(spec: RunSpec) -> Callable[[Case], dict[str, Any]]:
    named = {name for variant in spec.variants for name in prompt_variables(variant.prompt)}
    # The user's own code is handed every variable, and may read any but the answer.
    sees_all = any(one.prompt.function or kind_of(one.model, None) not in ("vendor", "echo") for one in spec.variants)

    def asked(case: Case) -> dict[str, Any]:
        unnamed = sees_all or case.provider_output is not None or not named
        return {
            name: value
            for name, value in case.variables.items()
            if name in named or (unnamed and name != "expected" and as_text(value) not in ("", case.expected))
        }

    return asked


def _question(case: Case, variables: dict[str, Any]) -> bytes:
    return blake2b(to_json([sorted(variables.items()), case.prefix, case.suffix, case.provider_output])).digest()


def copy_outputs(backend: Backend, source: RunView, target: StoredRun, local: LocalAccess | None) -> None:
    spec, manifest = target.spec, target.frozen.manifest
    numbers = {variant.name: number for number, variant in enumerate(spec.variants)}
    indexes = {case.id: index for index in range(manifest.cases) if (case := target.frozen.case(index))}
    batch: list[Item] = []
    size = 0
    for stored in source.results():
        index = indexes.get(stored.case_id)
        if index is None or (case := target.frozen.case(index)) is None:
            continue
        number = numbers[stored.variant]
        result = Result(case_name=case.name, **{name: getattr(stored, name) for name in _OF_THE_CALL})
        result.position = index * manifest.results_a_case + number * spec.repeat + stored.repeat
        result.output = stored.output if stored.raw_output is None else stored.raw_output
        if result.output is None:
            result.status, result.error = "error", stored.error
        else:
            grade(result, case, spec.variants[number], local)
        batch.append(target.store.item(result))
        size += len(batch[-1].body)
        if size >= _BATCH_BYTES:
            backend.table.put_all(batch)
            batch, size = [], 0
    backend.table.put_all(batch)
    target.record.reached = manifest.windows
