"""Opens files as text, and says why when one cannot be."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from promptgauge.formats.problems import Fault, nearest

# Of a file that is read whole, and of one row of a file that is streamed.
MAX_CHARS = 64 * 2**20


def shown(path: Path) -> str:
    """The path as a user in the working folder would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as stream:
            yield stream
    except FileNotFoundError:
        siblings = (sibling.name for sibling in path.parent.glob("*"))
        raise Fault(f"there is no file {shown(path)}{nearest(path.name, siblings)}") from None
    except OSError as error:
        raise Fault(f"cannot read {shown(path)}: {error.strerror or error}") from None


@contextmanager
def decoded(stream: IO[bytes], name: str) -> Iterator[IO[str]]:
    try:
        with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise Fault('is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")', name) from None


def read_text(path: Path) -> str:
    with open_bytes(path) as stream, decoded(stream, shown(path)) as reader:
        text = reader.read(MAX_CHARS + 1)
    if len(text) > MAX_CHARS:
        raise Fault(f"is over {MAX_CHARS >> 20} MB; keep large sets of cases in CSV or JSONL", shown(path))
    return text
