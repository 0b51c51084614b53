"""Puts cases in a seeded random order, or takes a random few."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from operator import itemgetter
from tempfile import SpooledTemporaryFile

from promptgauge.model.inputs.case import Case

_IN_MEMORY_BYTES = 8 << 20


def rank(seed: int, case_id: str) -> bytes:
    """Sorting by this shuffles. It goes by the id, so the order is the same however the file is sorted."""
    return blake2b(f"{seed} {case_id}".encode(), digest_size=8).digest()


def drawn(
    cases: Iterable[Case],
    seed: int,
    sample: int | None,
    *,
    shuffle: bool,
    on_read: Callable[[int], object] = lambda total: None,
) -> Iterator[Case]:
    """Without `shuffle`, a sample keeps the suite's order. `on_read` is told how many cases there were."""
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        places = []
        for case in cases:
            places.append((rank(seed, case.id), spool.tell()))
            spool.write(case.model_dump_json(exclude_defaults=True).encode() + b"\n")
        on_read(len(places))
        chosen = sorted(places)[:sample]
        for _, offset in chosen if shuffle else sorted(chosen, key=itemgetter(1)):
            spool.seek(offset)
            yield Case.model_validate_json(spool.readline())
