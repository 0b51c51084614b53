"""Divides the cases between the search and the final test, so that the test is fair."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Prompt, Variant
from promptgauge.model.wording import count
from promptgauge.templates.prompts import prompt_names, templates_of, texts_in
from promptgauge.templates.render import as_text

# On each side. A verdict takes six cases that change, and none going the other way.
MIN_CASES = 10
_TEST_SHARE = 0.4
# The search should afford at least this many prompts on all of its cases.
FULL_TRIALS = 4
# Signs that can change a meaning, such as those of arithmetic, still tell two inputs apart.
_PUNCTUATION = re.compile(r"[\s!?;:'\"‘’“”…。、]+|[.,](?!\d)")


class Split(NamedTuple):
    """Each part is in a seeded random order."""

    search: list[Case]
    held_out: list[Case]
    # Cases left out because they ask what another does.
    repeats: int


def inputs_of(case: Case, prompt: Prompt) -> dict[str, Any]:
    """The variables that the prompt sends."""
    named = {path[0] for path in prompt_names(prompt).named}
    return {name: value for name, value in sorted(case.variables.items()) if name in named}


def split_cases(cases: Iterable[Case], variant: Variant, seed: int, max_calls: int, calls_a_case: int) -> Split:
    distinct: dict[bytes, Case] = {}
    usable = 0
    for case in cases:
        if case.provider_output is None and (case.variants is None or variant.name in case.variants):
            usable += 1
            key = _drawn(seed, _question(case, variant.prompt))
            distinct.setdefault(key, case.model_copy(update={"variants": None}))
    shuffled = [distinct[key] for key in sorted(distinct)]
    main = _main_variable(shuffled, variant.prompt)
    # Cases that ask the same thing, in another tone or for another customer, go to the same side.
    family = {
        case.id: _drawn(seed, as_text(case.variables[main])) if main and case.variables.get(main) else key
        for key, case in distinct.items()
    }
    shuffled.sort(key=lambda case: family[case.id])
    written = _plain(" ".join(templates_of(variant.prompt)))
    unseen = [case for case in shuffled if not _quoted(case, variant.prompt, main, written)]
    if len(shuffled) < 2 * MIN_CASES or len(unseen) < MIN_CASES:
        raise InvalidInput(
            f"Too few cases to tell a better prompt from luck: the suite has {count(len(unseen), 'distinct input')} "
            f"that the prompt does not quote. It takes {2 * MIN_CASES}, and 100 or more to show a modest gain."
        )
    if max_calls < (least := 4 * MIN_CASES * calls_a_case + 1):
        raise InvalidInput(f"--max-calls {max_calls:,} is too few to try a prompt and test it. It takes {least:,}.")
    affordable = max(int(max_calls * _TEST_SHARE) // (2 * calls_a_case), MIN_CASES)
    held_out = unseen[: min(len(shuffled) // 2, affordable)]
    taken, left = {family[case.id] for case in held_out}, max_calls // calls_a_case - 2 * len(held_out)
    # From the far end, so that a larger budget does not hold out what a smaller one searched.
    search = [case for case in shuffled if family[case.id] not in taken][-max(left // FULL_TRIALS, MIN_CASES) :]
    if 2 * len(search) < MIN_CASES:
        raise InvalidInput(f"Too few cases to search on: most of them send the same {{{{{main}}}}}.")
    return Split(search, held_out, usable - len(shuffled))


def _drawn(seed: int, text: str) -> bytes:
    return blake2b(f"{seed} {_plain(text)}".encode(), digest_size=16).digest()


def _main_variable(cases: list[Case], prompt: Prompt) -> str | None:
    """Of those with enough values to split by, the one that brings the most text."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    for case in cases:
        for name, value in inputs_of(case, prompt).items():
            values[name].add(_plain(as_text(value)))
    sizes = {name: sum(map(len, texts)) for name, texts in values.items() if len(texts) >= MIN_CASES}
    return max(sizes, key=sizes.__getitem__, default=None)


def _question(case: Case, prompt: Prompt) -> str:
    sent = [*inputs_of(case, prompt).values(), *case.script] or [case.variables, case.prefix, case.suffix]
    return " | ".join(map(as_text, sent))


def _quoted(case: Case, prompt: Prompt, main: str | None, written: str) -> bool:
    """Whether the prompt already has the case as an example, as after an earlier search."""
    sent = case.variables.get(main) if main else inputs_of(case, prompt)
    longest = _plain(max(texts_in(sent), key=len, default=""))
    return bool(longest) and f" {longest} " in f" {written} "


def _plain(text: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold()).split())
