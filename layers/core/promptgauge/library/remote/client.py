"""A deployment, from Python."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import httpx
from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from promptgauge.formats.files import open_bytes
from promptgauge.library.remote.attachments import upload
from promptgauge.library.remote.connection import Connection, received
from promptgauge.library.remote.run import RemoteRun, run_route
from promptgauge.model.errors import InvalidInput, StorageError
from promptgauge.model.inputs.attachment import MAX_UPLOAD_BYTES
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.results.comparison import Comparison, Metric
from promptgauge.model.results.preference import Judging
from promptgauge.model.results.review import Mark, Review
from promptgauge.model.results.run import Progress, Run
from promptgauge.reports.files.write import replace_file
from promptgauge.storage.repositories.layout import checked
from promptgauge.suites.requests import MAX_CASES_A_REQUEST

_POLL_S = (0.1, 2.0)
_BATCH_BYTES = 1 << 20


class Client:
    """Optional fields are the API's, in snake_case. A refusal raises the `PromptgaugeError` that it would locally."""

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        transport: httpx.BaseTransport | None = None,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.api = Connection(url, api_key or os.environ.get("PROMPTGAUGE_API_KEY", ""), transport, sleep)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.api.close()

    def suites(self) -> Iterator[Suite]:
        return (received(Suite, item) for item in self._items("/api/evaluations"))

    def create_suite(self, name: str, **fields: Any) -> Suite:
        return received(Suite, self.api.send("POST", "/api/evaluations", _body(fields, name=name), repeatable=False))

    def delete_suite(self, suite_id: str) -> None:
        self.api.send("DELETE", _suite_route(suite_id), repeatable=False)

    def add_cases(self, suite_id: str, cases: Iterable[Mapping[str, Any]]) -> list[str]:
        """Returns their ids."""
        route = f"{_suite_route(suite_id)}/cases/batch"
        ids: list[str] = []
        for batch in case_batches(to_json(_body(case)) for case in cases):
            ids += self.api.send("POST", route, batch, repeatable=False)["ids"]
        return ids

    def attach(self, suite_id: str, path: str | Path) -> str:
        """Uploads an image or PDF. Returns the reference for a case's variable to hold."""
        with open_bytes(Path(path)) as file:
            return upload(self.api, checked(suite_id), file.read(MAX_UPLOAD_BYTES + 1), str(path))

    def runs(self, suite_id: str) -> Iterator[Run]:
        """Newest first."""
        return (received(Run, item) for item in self._items(f"{_suite_route(suite_id)}/runs"))

    def start_run(self, suite_id: str, models: list[str], **fields: Any) -> Run:
        return self._posted(f"{_suite_route(suite_id)}/runs", _body(fields, models=models))

    def run(self, run_id: str) -> RemoteRun:
        return RemoteRun(self.api, received(Run, self.api.get(f"/api/runs/{checked(run_id)}")))

    def wait(self, run: Run, on_progress: Callable[[Progress], None] | None = None) -> RemoteRun:
        """Follows a run until it ends, however it ends."""
        for _ in self._polling():
            run = received(Run, self.api.get(run_route(run)))
            if on_progress:
                on_progress(run.progress)
            if run.ended:
                break
        return RemoteRun(self.api, run)

    def cancel(self, run: Run) -> Run:
        return self._posted(f"{run_route(run)}/cancel", None)

    def resume(self, run: Run, **fields: Any) -> Run:
        return self._posted(f"{run_route(run)}/resume", _body(fields))

    def regrade(self, run: Run, **fields: Any) -> Run:
        return self._posted(f"{run_route(run)}/regrade", _body(fields))

    def compare(
        self,
        baseline: Run,
        candidate: Run | None = None,
        *,
        metric: Metric = "pass",
        lower_is_better: bool = False,
        judge: str | None = None,
        rubric: str = "",
        max_cost_usd: float | None = None,
    ) -> Comparison:
        """With one run, its later variants against its first. By `preference`, it starts a judging and waits for it."""
        if metric == "preference":
            asked = {"judgeModel": judge, "rubric": rubric, "maxCostUsd": max_cost_usd}
            return self._judged(candidate or baseline, asked | {"baseline": baseline.id if candidate else None})
        route = f"{run_route(candidate or baseline)}/compare"
        query = {"metric": metric, "lowerIsBetter": "true" if lower_is_better else None}
        return received(Comparison, self.api.get(route, baseline=baseline.id if candidate else None, **query))

    def marks(self, run: Run) -> Iterator[Mark]:
        """Everyone's, with those that followed an identical output from an earlier run."""
        return (received(Mark, item) for item in self._items(f"{run_route(run)}/marks"))

    def mark(
        self, run: Run, position: int, passed: bool, comment: str | None = None, *, in_queue: bool = False
    ) -> None:
        """`in_queue` is for the result that `review` offered. Only such marks correct a pass rate."""
        place = f"review/{position:d}" if in_queue else f"results/{position:d}/mark"
        self.api.send("PUT", f"{run_route(run)}/{place}", {"passed": passed, "comment": comment})

    def review(self, run: Run, *, unmarked: bool = False) -> Review:
        """Your next result to mark, the corrected pass rates, and how far people agree."""
        return received(Review, self.api.get(f"{run_route(run)}/review", unmarked="true" if unmarked else None))

    def enhance(self, prompt: str) -> str:
        return str(self.api.send("POST", "/api/enhancements", {"prompt": prompt})["prompt"])

    def export(self, path: str | Path) -> None:
        """Writes all that the account holds, as one JSON document."""
        route = f"/api/account/exports/{self.api.send('POST', '/api/account/exports')['id']}"
        export = next(now for _ in self._polling() if (now := self.api.get(route))["status"] != "pending")
        if export["status"] != "completed":
            raise StorageError(export["error"])
        replace_file(Path(path), self.api.download(export["downloadUrl"]))

    def _judged(self, run: Run, request: dict[str, Any]) -> Comparison:
        route = f"{run_route(run)}/judgings"
        route += f"/{self.api.send('POST', route, request)['id']}"
        judging = next(now for _ in self._polling() if (now := received(Judging, self.api.get(route))).ended)
        if judging.comparison is None:
            raise InvalidInput(judging.error or "")
        return judging.comparison

    def _posted(self, route: str, body: object) -> Run:
        return received(Run, self.api.send("POST", route, body))

    def _items(self, route: str) -> Iterator[Any]:
        return (item for page in self.api.pages(route) for item in page["items"])

    def _polling(self) -> Iterator[None]:
        wait_s, longest_s = _POLL_S
        while True:
            yield
            self.api.sleep(wait_s)
            wait_s = min(wait_s * 1.3, longest_s)


def case_batches(cases: Iterable[bytes]) -> Iterator[bytes]:
    """Gathers cases, each as JSON, into the bodies of requests."""
    batch: list[bytes] = []
    size = 0
    for case in cases:
        if batch and (len(batch) == MAX_CASES_A_REQUEST or size + len(case) > _BATCH_BYTES):
            yield b'{"cases":[%s]}' % b",".join(batch)
            batch, size = [], 0
        batch.append(case)
        size += len(case)
    if batch:
        yield b'{"cases":[%s]}' % b",".join(batch)


def _suite_route(suite_id: str) -> str:
    return f"/api/evaluations/{checked(suite_id)}"


def _body(fields: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    return {to_camel(name): value for name, value in {**fields, **more}.items()}
