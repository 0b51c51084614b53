"""A run on a deployment, read as a local one is."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

from pydantic_core import to_json

from promptgauge.library.remote import attachments
from promptgauge.library.remote.connection import Connection, received
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Run, RunSpec
from promptgauge.model.results.score import score_of


def run_route(run: Run) -> str:
    return f"/api/evaluations/{run.suite_id}/runs/{run.id}"


class _Spool:
    """Documents by key, in a temporary file: reports pass over a run several times, and memory must stay flat."""

    def __init__(self, documents: Iterable[tuple[Any, bytes]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # closed with the spool
        weakref.finalize(self, self._file.close)
        self.offsets: dict[Any, int] = {}
        for key, document in documents:
            self.offsets[key] = self._file.tell()
            self._file.write(document + b"\n")

    def __getitem__(self, key: object) -> bytes:
        self._file.seek(self.offsets[key])
        return self._file.readline()


class RemoteRun:
    """A `RunView`. Cases and results are fetched once, when they are first read."""

    def __init__(self, api: Connection, run: Run) -> None:
        self._api, self._route = api, run_route(run)
        self.run, self.url = run, api.url

    @property
    def address(self) -> str:
        """Of its page."""
        return f"{self.url}/app/evals/{self.run.suite_id}/runs/{self.run.id}"

    def fetched(self) -> Self:
        """Reads it all now, so that the connection can be closed."""
        _ = self.spec, self._cases, self._results
        return self

    @cached_property
    def spec(self) -> RunSpec:
        pages = list(self._api.pages(f"{self._route}/spec"))
        del pages[0]["nextCursor"]
        return received(RunSpec, pages[0] | {"variants": [each for page in pages for each in page["variants"]]})

    def cases(self) -> Iterator[Case]:
        return map(self._case, self._cases.offsets)

    def results(self) -> Iterator[Result]:
        return (received(Result, self._results[position]) for position in self._results.offsets)

    def scores(self) -> Iterator[Score]:
        return (score_of(result, case) for case, result in self.at(self._results.offsets))

    def at(self, positions: Iterable[int]) -> Iterator[tuple[Case, Result]]:
        for position in positions:
            if position in self._results.offsets:
                result = received(Result, self._results[position])
                if result.case_id in self._cases.offsets:
                    yield self._case(result.case_id), result

    def thumbnail(self, reference: str) -> bytes | None:
        return attachments.thumbnail(self._api, self.run.suite_id, reference)

    def _case(self, case_id: str) -> Case:
        return received(Case, self._cases[case_id])

    @cached_property
    def _cases(self) -> _Spool:
        pages = self._api.pages(f"{self._route}/cases")
        return _Spool((case["id"], to_json(case)) for page in pages for case in page["items"])

    @cached_property
    def _results(self) -> _Spool:
        return _Spool(
            (result["position"], self._whole(result["position"]) if page["clipped"] else to_json(result))
            for page in self._api.pages(f"{self._route}/results")
            for result in page["items"]
        )

    def _whole(self, position: int) -> bytes:
        return "".join(part["text"] for part in self._api.pages(f"{self._route}/results/{position}/json")).encode()
