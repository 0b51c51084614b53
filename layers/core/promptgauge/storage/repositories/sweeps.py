"""Sweeps' records, specs and iterations, all in their account's partition."""

from collections.abc import Iterator

from promptgauge.model.errors import NotFound
from promptgauge.model.results.sweep import Iteration, Sweep, SweepSpec
from promptgauge.model.service.job import Job
from promptgauge.model.shape import Page
from promptgauge.storage.backends.table import Put, Table, Write
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.jobs import EvaluatingRecord, activation
from promptgauge.storage.repositories.layout import account_path, checked
from promptgauge.storage.repositories.tombstones import Tombstones


class SweepRecord(EvaluatingRecord):
    sweep: Sweep
    # Whether the newest iteration is waiting for its judge.
    judging: bool = False
    # The calls that a capped plan took up front and has not made yet, and the minute that they came from.
    prepaid: int = 0
    prepaid_minute: int = 0

    @property
    def work(self) -> Sweep:
        return self.sweep


class SweepStore:
    def __init__(self, table: Table, account_id: str) -> None:
        self._table, self._account_id, self._partition = table, account_id, account_path(account_id)
        self.records = Documents(table, self._partition, "sweep", SweepRecord)
        # Apart from the record, which every renewal of the lease writes again.
        self._specs = Documents(table, self._partition, "sweep-spec", SweepSpec)

    def create(self, record: SweepRecord, spec: SweepSpec, *also: Write) -> None:
        job = record.job
        creations = self.records.creation(job.id, record), self._specs.creation(job.id, spec)
        Tombstones(self._table, self._account_id).write_unless_deleted(*creations, activation(job), *also)

    def spec(self, sweep_id: str) -> SweepSpec:
        if spec := self._specs.find(sweep_id):
            return spec
        raise NotFound(f"There is no sweep with the id {sweep_id}.")

    def iteration(self, sweep_id: str, number: int) -> Iteration:
        if iteration := self._iterations(sweep_id).find(_id(number)):
            return iteration
        raise NotFound(f"This sweep has no iteration {number}.")

    def iterations(self, sweep_id: str) -> Iterator[Iteration]:
        return self._iterations(sweep_id).all()

    def page(self, sweep_id: str, cursor: str | None, limit: int) -> Page[Iteration]:
        return self._iterations(sweep_id).page(cursor, limit=limit)

    def writing(self, sweep_id: str, iteration: Iteration) -> Put:
        return self._iterations(sweep_id).replacement(_id(iteration.iteration), iteration)

    def delete(self, job: Job, iterations: int) -> None:
        """The record goes last, so that a deletion that is cut short can be asked for again."""
        self._iterations(job.id).delete(map(_id, range(1, iterations + 1)))
        self._specs.delete([job.id])
        self.records.delete([job.id])

    def _iterations(self, sweep_id: str) -> Documents[Iteration]:
        return Documents(self._table, self._partition, f"iteration/{checked(sweep_id)}", Iteration)


def _id(number: int) -> str:
    return f"{number:04d}"
