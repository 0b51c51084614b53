"""Keeps a report from replacing a file that its run reads."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from promptgauge.model.errors import InvalidInput


def refuse_overwriting(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    for output in outputs:
        if any(same_file(output, path) for path in inputs):
            raise InvalidInput(f"{output} is one of the files that this run uses, and would be replaced. Name another.")


def same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.resolve() == other.resolve() or one.samefile(other)
    return False
