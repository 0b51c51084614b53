"""A run's own copy of its spec and cases, which later edits to the suite don't reach."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import groupby

from pydantic import Field, ValidationError
from pydantic_core import from_json

from promptgauge.model.errors import NotFound, StorageError
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.job import Job
from promptgauge.model.shape import Shape
from promptgauge.storage.backends.blobs import FORMAT_LINE, Blobs, read_documents
from promptgauge.storage.repositories.layout import run_path
from promptgauge.storage.repositories.shared_texts import SharedTexts

_CHUNK_BYTES = 1 << 19


class Manifest(Shape):
    spec: RunSpec
    # Chunk n holds the cases from `bounds[n]` up to `bounds[n + 1]`, one a line. A deleted case leaves its line empty.
    bounds: list[int] = Field(default_factory=lambda: [0])
    window_cases: int = 1
    # Where windows differ in length, the number of cases by the end of each.
    window_ends: list[int] = Field(default_factory=list)

    @property
    def cases(self) -> int:
        return self.bounds[-1]

    @property
    def windows(self) -> int:
        return len(self.window_ends) or -(-self.cases // self.window_cases)

    def window_of(self, index: int) -> int:
        return bisect_right(self.window_ends, index) if self.window_ends else index // self.window_cases

    def indexes(self, window: int) -> range:
        if self.window_ends:
            return range(self.window_ends[window - 1] if window else 0, self.window_ends[window])
        return range(window * self.window_cases, min((window + 1) * self.window_cases, self.cases))

    @property
    def results_a_case(self) -> int:
        return len(self.spec.variants) * self.spec.repeat


class Frozen:
    def __init__(self, blobs: Blobs, job: Job) -> None:
        self._blobs = blobs
        self._path = run_path(job.account_id, job.suite_id, job.id)
        self._shared = SharedTexts(blobs, self._path)
        self._open: tuple[int, list[bytes]] = (-1, [])
        self._latest: tuple[int, Case | None] = (-1, None)

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json(self._read("spec", "spec"), extra="ignore")
        except ValidationError:
            raise self._damaged("spec") from None

    def put_manifest(self, manifest: Manifest) -> None:
        self._blobs.put(f"{self._path}/spec", [FORMAT_LINE, manifest.model_dump_json().encode()])
        self.manifest = manifest

    def put_cases(self, cases: Iterable[Case]) -> list[int]:
        """Returns the chunks' bounds."""
        bounds, size = [0], 0
        lines: list[bytes] = []
        for case in self._shared.collecting(cases):
            if size >= _CHUNK_BYTES:
                self._put_chunk(len(bounds) - 1, lines)
                bounds.append(bounds[-1] + len(lines))
                lines, size = [], 0
            line = Case.__pydantic_serializer__.to_json(case, by_alias=True, exclude_defaults=True)
            lines.append(self._shared.shortened(line, case))
            size += len(lines[-1])
        self._put_chunk(len(bounds) - 1, lines)
        return [*bounds, bounds[-1] + len(lines)]

    def case(self, index: int) -> Case | None:
        """Quick when indexes come in order."""
        if index != self._latest[0]:
            number = bisect_right(self.manifest.bounds, index) - 1
            line = self._shared.restored(self._chunk(number)[index - self.manifest.bounds[number]])
            try:
                self._latest = (index, Case.model_validate_json(line, extra="ignore") if line else None)
            except ValidationError:
                raise self._damaged(f"cases/{number}") from None
        return self._latest[1]

    def cases(self) -> Iterator[Case]:
        return (Case.model_validate_json(line, extra="ignore") for line in self.lines())

    def lines(self) -> Iterator[bytes]:
        for number in range(len(self.manifest.bounds) - 1):
            yield from map(self._shared.restored, filter(None, self._chunk(number)))

    def erased(self) -> int:
        return self.manifest.cases - sum(1 for _ in self.lines())

    def ids(self) -> Iterator[tuple[str, int]]:
        """Each case's id, with its index."""
        for number, first in enumerate(self.manifest.bounds[:-1]):
            lines = enumerate(map(self._shared.restored, self._chunk(number)), first)
            yield from ((from_json(line)["id"], index) for index, line in lines if line)

    def indexes_of(self, case_ids: Collection[str]) -> list[int]:
        return [index for case_id, index in self.ids() if case_id in case_ids]

    def erase(self, indexes: Collection[int]) -> None:
        going = set(indexes)
        self._shared.keep_only(
            case for index in range(self.manifest.cases) if index not in going and (case := self.case(index))
        )
        for number, within in groupby(indexes, lambda index: bisect_right(self.manifest.bounds, index) - 1):
            lines = self._chunk(number)
            for index in within:
                lines[index - self.manifest.bounds[number]] = b""
            self._put_chunk(number, lines)
        self._latest = (-1, None)

    def delete(self) -> None:
        self._blobs.delete_folder(self._path)

    def _chunk(self, number: int) -> list[bytes]:
        if number != self._open[0]:
            lines, bounds = self._read(f"cases/{number}", "case").split(b"\n"), self.manifest.bounds
            if len(lines) < bounds[number + 1] - bounds[number] or lines[-1][-1:] not in (b"", b"}"):
                raise self._damaged(f"cases/{number}")
            self._open = (number, lines)
        return self._open[1]

    def _put_chunk(self, number: int, lines: list[bytes]) -> None:
        self._blobs.put(f"{self._path}/cases/{number}", [FORMAT_LINE, b"\n".join(lines)])

    def _damaged(self, name: str) -> StorageError:
        return StorageError(f"The stored file {self._path}/{name} is damaged, so this run cannot be read.")

    def _read(self, name: str, kind: str) -> bytes:
        stored = read_documents(self._blobs, f"{self._path}/{name}", kind)
        if stored is None:
            raise NotFound("This run has been deleted.")
        return stored
