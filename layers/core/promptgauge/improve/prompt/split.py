"""Divides the cases between the search and the final test, so that the test is fair."""

import re
import unicodedata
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
            key = blake2b(f"{seed} {_plain(_question(case, variant.prompt))}".encode(), digest_size=16).digest()
            distinct.setdefault(key, case.model_copy(update={"variants": None}))
    shuffled = [distinct[key] for key in sorted(distinct)]
    written = _plain(" ".join(templates_of(variant.prompt)))
    unseen = [case for case in shuffled if not _quoted(case, variant.prompt, written)]
    if len(shuffled) < 2 * MIN_CASES or len(unseen) < MIN_CASES:
        raise InvalidInput(
            f"Too few cases to tell a better prompt from luck: the suite has {count(len(unseen), 'distinct input')} "
            f"that the prompt does not quote. It takes {2 * MIN_CASES}, and 100 or more to show a modest gain."
        )
    if max_calls < (least := 4 * MIN_CASES * calls_a_case + 1):
        raise InvalidInput(f"--max-calls {max_calls:,} is too few to try a prompt and test it. It takes {least:,}.")
    affordable = max(int(max_calls * _TEST_SHARE) // (2 * calls_a_case), MIN_CASES)
    held_out = unseen[: min(len(shuffled) // 2, affordable)]
    taken, left = {case.id for case in held_out}, max_calls // calls_a_case - 2 * len(held_out)
    search = [case for case in shuffled if case.id not in taken][: max(left // FULL_TRIALS, MIN_CASES)]
    return Split(search, held_out, usable - len(shuffled))


def _question(case: Case, prompt: Prompt) -> str:
    sent = [*inputs_of(case, prompt).values(), *case.script] or [case.variables, case.prefix, case.suffix]
    return " | ".join(map(as_text, sent))


def _quoted(case: Case, prompt: Prompt, written: str) -> bool:
    """Whether the prompt already has the case as an example, as after an earlier search."""
    longest = _plain(max(texts_in(inputs_of(case, prompt)), key=len, default=""))
    return bool(longest) and f" {longest} " in f" {written} "


def _plain(text: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold()).split())
