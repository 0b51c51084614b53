"""Named bytes: S3 on AWS, files on a laptop."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from promptgauge.model.atomic import write_whole
from promptgauge.model.errors import StorageError
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.storage.migrations.upgrade import upgraded

# The first line of a blob of JSON lines. Format 1 had none.
FORMAT_LINE = b'{"formatVersion":%d}\n' % FORMAT_VERSION
_ANY_FORMAT_LINE = re.compile(rb'\{"formatVersion":(\d+)\}\n')


class Blobs(Protocol):
    """Names are paths with `/`. Faults of the store are `StorageError`."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        """Streams the parts in. Readers see the whole blob or none of it."""

    def delete(self, name: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def names(self, prefix: str) -> Iterator[str]:
        """Of the blobs in a folder, whose name ends with `/`."""

    def link(self, name: str, *, download_as: str, expires_in_s: int) -> str | None:
        """A signed address from which anyone can download the blob, if this store has its own server."""

    def stream(self, name: str) -> Iterator[bytes]: ...


def read_documents(blobs: Blobs, name: str, kind: str) -> bytes | None:
    """The lines after the blob's `FORMAT_LINE`, in the current format."""
    if (stored := blobs.get(name)) is None:
        return None
    if stored.startswith(FORMAT_LINE):
        return stored.removeprefix(FORMAT_LINE)
    line = _ANY_FORMAT_LINE.match(stored)
    return upgraded(kind, stored[line.end() :], int(line[1])) if line else upgraded(kind, stored, 1)


class FileBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> bytes | None:
        with self._faults(), suppress(FileNotFoundError):
            return (self._root / name).read_bytes()
        return None

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        path = self._root / name
        with self._faults():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, parts)

    def delete(self, name: str) -> None:
        with self._faults():
            (self._root / name).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with self._faults(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def names(self, prefix: str) -> Iterator[str]:
        with self._faults():
            paths = (self._root / prefix).rglob("*")
            yield from (path.relative_to(self._root).as_posix() for path in paths if path.is_file())

    def link(self, name: str, *, download_as: str, expires_in_s: int) -> None:
        return None

    def stream(self, name: str) -> Iterator[bytes]:
        with self._faults(), (self._root / name).open("rb") as file:
            while part := file.read(1 << 20):
                yield part

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as fault:
            raise StorageError(f"Cannot use the data folder {self._root}: {fault.strerror}") from fault
