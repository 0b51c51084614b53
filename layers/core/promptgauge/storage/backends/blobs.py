"""Named bytes: S3 on AWS, files on a laptop."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from promptgauge.model.atomic import write_whole
from promptgauge.model.errors import StorageError


class Blobs(Protocol):
    """Names are paths with `/`. Faults of the store are `StorageError`."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        """Streams the parts in. Readers see the whole blob or none of it."""

    def delete(self, name: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def link(self, name: str, *, download_as: str, expires_in_s: int) -> str | None:
        """A signed address from which anyone can download the blob, if this store has its own server."""

    def stream(self, name: str) -> Iterator[bytes]: ...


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
