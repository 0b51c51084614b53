"""What was changed between two runs: their prompts, models, settings and cases."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from promptgauge.analysis.partners import Partners, partners_of
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.variant import Prompt, Variant
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.run import RunView
from promptgauge.model.secrets import masked
from promptgauge.model.wording import count, one_line
from promptgauge.reports.highlights import comparison_notes

_CONTEXT_LINES = 2
_MAX_LINES = 5000


class DiffLine(NamedTuple):
    # `…` stands for unchanged lines that are left out.
    mark: Literal["-", "+", " ", "…"]
    text: str


class PromptDiff(NamedTuple):
    # Empty when it is the diff of every variant.
    variants: list[str]
    lines: list[DiffLine]

    @property
    def title(self) -> str:
        return f"Prompt of {', '.join(self.variants)}" if self.variants else "Prompt"


class Edits(NamedTuple):
    prompts: list[PromptDiff]
    # A label and its text for each other change.
    others: list[tuple[str, str]]

    def __bool__(self) -> bool:
        return bool(self.prompts or self.others)


def edits_between(
    old: RunView, new: RunView, comparison: Comparison | None = None, partners: list[Partners] | None = None
) -> Edits:
    """Given one run twice, how its later variants differ from its first."""
    pairs = _pairs(old, new, partners)
    users: dict[tuple[str, str], dict[str, None]] = {}
    for before, after in pairs:
        users.setdefault((prompt_text(before.prompt), prompt_text(after.prompt)), {})[masked(after.name)] = None
    prompts = [
        PromptDiff([*names] if len(users) > 1 else [], diff_lines(*texts))
        for texts, names in users.items()
        if texts[0] != texts[1]
    ]
    others = [edit for pair in pairs for edit in _model_edits(*pair)]
    if old.run.id != new.run.id:
        others += _spec_edits(old, new, pairs)
        # A comparison notes any case that differs, so one with no notes saves reading both runs again.
        if comparison is None or comparison_notes(comparison):
            others += _case_edits(old, new)
    return Edits(prompts, list(dict.fromkeys(others)))


def prompt_text(prompt: Prompt) -> str:
    turns = [{"role": "system", "content": prompt.system}] if prompt.system else []
    lines = [f"{turn.get('role')}: {_text(turn.get('content'))}" for turn in turns + (prompt.messages or [])]
    return "\n".join([*lines, *filter(None, [prompt.template, prompt.function])])


def diff_lines(before: str, after: str) -> list[DiffLine]:
    from rapidfuzz.distance import Indel  # slow to import, and most runs change no prompt

    old, new = (text.split("\n", _MAX_LINES) for text in (before, after))
    lines: list[DiffLine] = []
    removed: list[DiffLine] = []
    added: list[DiffLine] = []
    for step in Indel.opcodes(old, new):
        if step.tag != "equal":
            removed += [DiffLine("-", line) for line in old[step.src_start : step.src_end]]
            added += [DiffLine("+", line) for line in new[step.dest_start : step.dest_end]]
            continue
        same = [DiffLine(" ", line) for line in old[step.src_start : step.src_end]]
        if len(same) > 2 * _CONTEXT_LINES + 1:
            same[_CONTEXT_LINES:-_CONTEXT_LINES] = [DiffLine("…", "")]
        lines, removed, added = [*lines, *removed, *added, *same], [], []
    return lines + removed + added


def _pairs(old: RunView, new: RunView, partners: list[Partners] | None) -> list[tuple[Variant, Variant]]:
    if old.run.id == new.run.id:
        return [(old.spec.variants[0], later) for later in old.spec.variants[1:]]
    before, after = ({variant.name: variant for variant in view.spec.variants} for view in (old, new))
    with suppress(InvalidInput):
        return [(before[one.baseline], after[one.candidate]) for one in partners or partners_of([*before], [*after])]
    return []


def _model_edits(before: Variant, after: Variant) -> Iterator[tuple[str, str]]:
    if (was := masked(before.model.id)) != (now := masked(after.model.id)):
        yield "Model", f"{was} → {now}"
    old, new = (masked({**one.model.config, **one.prompt.config}) for one in (before, after))
    yield from (("Setting", change) for change in _changes(old, new))
    if before.model.transform != after.model.transform:
        yield "Transform", _arrow(before.model.transform, after.model.transform)


def _spec_edits(old: RunView, new: RunView, pairs: list[tuple[Variant, Variant]]) -> Iterator[tuple[str, str]]:
    for side, (view, verb) in enumerate(((old, "removed"), (new, "added"))):
        paired = {pair[side].name for pair in pairs}
        if alone := [masked(variant.name) for variant in view.spec.variants if variant.name not in paired]:
            yield "Variants", f"{verb} {', '.join(alone)}"
    was, now = (
        {"Judge": spec.judge and masked(spec.judge.id), "Rubric": spec.rubric, "Repeats": spec.repeat}
        for spec in (old.spec, new.spec)
    )
    yield from ((label, _arrow(was[label], now[label])) for label in was if was[label] != now[label])


def _case_edits(old: RunView, new: RunView) -> Iterator[tuple[str, str]]:
    before, after = (
        {row.case_id: (row.case_digest, row.checks_digest) if row.identity else None for row in view.scores()}
        for view in (old, new)
    )
    known = [(was, now) for key, now in after.items() if now and (was := before.get(key))]
    numbers = {
        # What a partial run lacks was only left out.
        "added": 0 if old.run.partial else len(after.keys() - before.keys()),
        "removed": 0 if new.run.partial or new.run.status != "completed" else len(before.keys() - after.keys()),
        "edited": sum(was[0] != now[0] for was, now in known),
    }
    if said := [f"{number:,} {verb}" for verb, number in numbers.items() if number]:
        yield "Cases", ", ".join(said)
    if rechecked := sum(was[1] != now[1] for was, now in known):
        yield "Checks", f"changed in {count(rechecked, 'case')}"


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    return (f"{key}: {_arrow(old.get(key), new.get(key))}" for key in {**old, **new} if old.get(key) != new.get(key))


def _arrow(before: object, after: object) -> str:
    return " → ".join("unset" if value is None else one_line(_text(value), 80) for value in (before, after))


def _text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()
