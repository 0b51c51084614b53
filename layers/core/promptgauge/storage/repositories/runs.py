"""Runs' records and results."""

from collections.abc import Container, Iterator
from typing import Any

from pydantic import Field
from pydantic_core import from_json, to_json

from promptgauge.model.inputs.case import Case
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Progress, Run, Subset
from promptgauge.model.service.job import Job
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.backends.blobs import FORMAT_LINE, Blobs, read_documents
from promptgauge.storage.backends.table import ABSENT, LAST, Item, Key, Put, Table
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import EvaluatingRecord
from promptgauge.storage.repositories.layout import account_path, checked, digest_of, position_id, run_path, suite_path
from promptgauge.storage.repositories.shared_texts import SharedTexts


class Origin(Shape):
    """How a run on the user's own machine was asked for."""

    folder: str
    # The fields of its request that are text, and whether those are all that it had.
    options: dict[str, Any] = Field(default_factory=dict)
    rereadable: bool = True
    cache: bool = True
    record: str | None = None
    replay: str | None = None
    rpm: int | None = None


class Stopping(Shape):
    """How far a run that may stop early has come."""

    has_checks: bool = False
    full_calls: int = 0
    # How its cases were chosen, apart from the stop.
    subset: Subset | None = None
    # After how many cases each variant left a race.
    dropped: dict[str, int] = Field(default_factory=dict)
    # How many windows it runs, once it is settled.
    windows: int | None = None
    # It had stopped, and has been resumed to run the rest.
    run_all: bool = False

    def runs(self, variant: str, index: int) -> bool:
        return index < self.dropped.get(variant, index + 1)


class RunRecord(EvaluatingRecord):
    run: Run
    origin: Origin | None = None
    # The API key that it came with, and whether its branch was then reserved for that key.
    key_id: str | None = None
    on_reserved_branch: bool = False
    # What a resume must keep to: its gate, its reports' paths, and a digest of each file of the code under test.
    gate: GateRules = Field(default_factory=GateRules)
    reports: list[str] = Field(default_factory=list)
    # The first of the files that it read, which no later report of it may replace.
    inputs: list[str] = Field(default_factory=list)
    code: dict[str, str] = Field(default_factory=dict)
    # The environment variables that it read and that hold secrets, which a push must know to leave out.
    secret_names: list[str] = Field(default_factory=list)
    # Where Prepare finds the cases, until it has frozen them: an upload, or the suite's own up to this id.
    prepared: bool = False
    last_case_id: str = ""
    upload: tuple[str, int] | None = None
    # Set by resume, for Prepare to clear the errors.
    retrying: bool = False
    # The cursor, the totals of the windows before it, and the furthest window that any attempt has reached.
    window: int = 0
    settled: Progress = Field(default_factory=Progress)
    reached: int = 0
    sample: int | None = None
    stopping: Stopping | None = None

    @property
    def work(self) -> Run:
        return self.run


def run_records(table: Table, account_id: str, suite_id: str) -> Documents[RunRecord]:
    return Documents(table, suite_path(account_id, suite_id), "run", RunRecord)


def suite_pointer(account_id: str, run_id: str) -> Key:
    """The item that holds a run's suite id, so that the run can be found by its own id alone."""
    return Key(account_path(account_id), f"suite-of/{checked(run_id)}")


def run_creation(table: Table, record: RunRecord) -> list[Put]:
    """The record, and the items by which it is found."""
    job, git = record.job, record.run.git
    writes = [
        run_records(table, job.account_id, job.suite_id).creation(job.id, record),
        Put(Item(suite_pointer(job.account_id, job.id), job.suite_id.encode()), ABSENT),
    ]
    if git and git.branch:
        writes.append(Put(Item(Key(suite_path(job.account_id, job.suite_id), _on_branch(git.branch) + job.id))))
    return writes


def runs_on_branch(table: Table, account_id: str, suite_id: str, branch: str, up_to: str | None) -> Iterator[str]:
    """Their ids, newest first."""
    prefix = _on_branch(branch)
    last = prefix + (checked(up_to) if up_to else LAST)
    items = table.query(suite_path(account_id, suite_id), prefix, last, descending=True)
    return (item.key.sort.removeprefix(prefix) for item in items)


def _on_branch(branch: str) -> str:
    return f"on-branch/{digest_of(branch)[:32]}/"


def suites_of_runs(table: Table, account_id: str) -> Iterator[tuple[str, str]]:
    """Each run's id with its suite's, newest first."""
    for item in table.query(account_path(account_id), "suite-of/", f"suite-of/{LAST}", descending=True):
        yield item.key.sort.removeprefix("suite-of/"), item.body.decode()


class _Results(Documents[Result]):
    """A page's size is that of its results once they are whole again."""

    def __init__(self, table: Table, path: str, shared: SharedTexts) -> None:
        super().__init__(table, path, "", Result)
        self._shared = shared

    def _query(self, first_id: str, last_id: str, descending: bool, limit: int | None) -> Iterator[Item]:
        items = super()._query(first_id, last_id, descending, limit)
        return (item._replace(body=self._shared.restored(item.body)) for item in items)


class ResultStore:
    """One run's results by position, and the scores of each finished window."""

    def __init__(self, table: Table, blobs: Blobs, job: Job) -> None:
        self._table, self._blobs = table, blobs
        self._path = run_path(job.account_id, job.suite_id, job.id)
        self._shared = SharedTexts(blobs, self._path)

    def item(self, result: Result, case: Case | None = None) -> Item:
        """With its `case`, it leaves out the texts that the run stores once."""
        line = Result.__pydantic_serializer__.to_json(result, by_alias=True)
        return Item(Key(self._path, position_id(result.position)), self._shared.shortened(line, case) if case else line)

    def lines(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        last = LAST if stop is None else position_id(stop - 1)
        return (self._shared.restored(item.body) for item in self._table.query(self._path, position_id(start), last))

    def between(self, start: int = 0, stop: int | None = None) -> Iterator[Result]:
        return (Result.model_validate_json(line, extra="ignore") for line in self.lines(start, stop))

    def page(self, cursor: str | None, limit: int) -> Page[Result]:
        return _Results(self._table, self._path, self._shared).page(cursor, limit=limit)

    def delete(self, positions: list[int]) -> None:
        self._table.delete_all([Key(self._path, position_id(position)) for position in positions])

    def scores(self, window: int) -> list[Score] | None:
        """None if they are not stored, are cut short or lack a field. The results hold the same facts."""
        if (stored := read_documents(self._blobs, f"{self._path}/scores/{window}", "scores")) is None:
            return None
        try:
            table = from_json(stored)
            fields, rows = tuple(table["fields"]), table["rows"]
            if fields == Score._fields:
                return list(map(Score._make, rows))
            columns = {name: column for column, name in enumerate(fields) if name in Score._fields}
            return [Score(**{name: row[column] for name, column in columns.items()}) for row in rows]
        except (ValueError, TypeError, LookupError):
            return None

    def put_scores(self, window: int, scores: list[Score]) -> None:
        table = to_json({"fields": Score._fields, "rows": scores})
        self._blobs.put(f"{self._path}/scores/{window}", [FORMAT_LINE, table])

    def erase_scores(self, window: int, case_ids: Container[str]) -> None:
        if (scores := self.scores(window)) is None:
            self.delete_scores(window)  # rows that are no longer read still hold the cases' labels
        else:
            self.put_scores(window, [score for score in scores if score.case_id not in case_ids])

    def delete_scores(self, window: int) -> None:
        self._blobs.delete(f"{self._path}/scores/{window}")
