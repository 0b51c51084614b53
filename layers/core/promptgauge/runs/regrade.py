"""A regrade is a run that starts with another run's outputs already in their places."""

from collections.abc import Iterable, Iterator

from promptgauge.checks.scoring import grade
from promptgauge.model.case import Case
from promptgauge.model.local import Local
from promptgauge.model.result import Result
from promptgauge.model.run import RunView
from promptgauge.runs.view import StoredRun
from promptgauge.site import Site
from promptgauge.storage.table import Item

# What made the outputs stays as it was. The rest of a case says how to grade them.
_MADE_THE_OUTPUT = {"variables", "prefix", "suffix", "provider_output", "variants"}
_OF_THE_CALL = (
    *("case_id", "variant", "model", "answered_by", "repeat"),
    *("latency_ms", "total_tokens", "cost_usd", "cached", "tool_calls", "structured", "reply_metadata"),
    *("finish_reason", "reasoning", "prompt"),
)
_BATCH_BYTES = 1 << 20


def with_todays_checks(source: RunView, today: Iterable[Case]) -> Iterator[Case]:
    """A case that the suite no longer has keeps the checks that it had."""
    # A results file may hold no variables. Then today's stand in, and otherwise they need not be held in memory.
    known = any(case.variables for case in source.cases())
    kept = _MADE_THE_OUTPUT if known else _MADE_THE_OUTPUT - {"variables"}
    checking = {case.id: case.model_dump_json(exclude=kept, exclude_defaults=True).encode() for case in today}
    for case in source.cases():
        if held := checking.get(case.id):
            yield Case.model_validate_json(held).model_copy(update={name: getattr(case, name) for name in kept})
        else:
            yield case


def copy_outputs(site: Site, source: RunView, target: StoredRun, local: Local | None) -> None:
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
            site.table.put_all(batch)
            batch, size = [], 0
    site.table.put_all(batch)
    target.record.reached = manifest.windows
