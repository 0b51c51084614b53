"""Which variant of a baseline is set against which of a candidate."""

import re
from typing import NamedTuple

from promptgauge.model.errors import InvalidInput
from promptgauge.model.secrets import ENV_TAG, MASK, masked

_HIDDEN = re.compile(f"{ENV_TAG.pattern}|{re.escape(MASK)}")
_RELATIVE = re.compile(r"file://(?:\.\./)*")
_ANY_FOLDER = r"file://(?:/|\w:).*(?<=[/\\])"


class Partners(NamedTuple):
    # The names that the runs have stored.
    baseline: str
    candidate: str
    # The names to show, since one from 0.1.0 may hold a secret.
    shown: tuple[str, str]


def partners_of(old: list[str], new: list[str]) -> list[Partners]:
    """With no name in common, a run's only variant is set against each of the other run's."""
    found, free = [], [name for name in old if name not in new]
    for name in new:
        if name in old:
            found.append(Partners(name, name, (name, name)))
        elif renamed := _renamed(name, free):
            found.append(renamed)
            free.remove(renamed.baseline)
    if found:
        return found
    if 1 in (len(old), len(new)):
        return [Partners(before, after, (masked(before), masked(after))) for before in old for after in new]
    raise InvalidInput(
        f"Nothing to pair: the runs have no variant in common. The baseline has {', '.join(masked(old))}; "
        f"the candidate has {', '.join(masked(new))}. Give matching prompts or models the same label."
    )


def was_named(name: str, former: str) -> bool:
    """0.1.0 named a script by its absolute path, and left secrets and the environment's values in a name."""
    parts = (".+".join(map(re.escape, _HIDDEN.split(part))) for part in _RELATIVE.split(name))
    return not _HIDDEN.search(former) and bool(re.fullmatch(_ANY_FOLDER.join(parts), former))


def _renamed(name: str, others: list[str]) -> Partners | None:
    # Of several paths, the shortest is the likeliest. Names that differ only in their secrets pair in order.
    for other in others if _HIDDEN.search(name) else sorted(others, key=len):
        if was_named(name, other):
            return Partners(other, name, (name, name))
        if was_named(other, name):
            return Partners(other, name, (other, other))
    return None
