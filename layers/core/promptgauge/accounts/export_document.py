"""All that an account holds, as one JSON document that is never whole in memory."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from pydantic_core import to_json

from promptgauge.accounts.members import Members
from promptgauge.improve.reader import SweepReader
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import NotFound
from promptgauge.model.inputs.attachment import media_type_of
from promptgauge.model.service.account import Account
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.runs.branches import Branches
from promptgauge.runs.marks import Marks
from promptgauge.runs.reader import RunReader
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.attachments import AttachmentStore
from promptgauge.storage.repositories.preferences import PreferenceStore, judging_records
from promptgauge.storage.repositories.runs import run_records
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstones

_PART_BYTES = 1 << 20


def export_document(backend: Backend, account: Account) -> Iterator[bytes]:
    """Each object is on a line of its own, and names the suite and run that it belongs to."""
    data = _AccountData(backend, account)
    sections: dict[str, Iterable[bytes]] = {
        "members": map(to_json, Members(backend, account).all()),
        "reservedBranches": map(to_json, Branches(backend, account.id).reservations()),
        "suites": data.suites(),
        "cases": data.cases(),
        "runs": data.of_runs(lambda view: [to_json(view.run.model_dump() | {"spec": view.spec})]),
        "runCases": data.of_runs(lambda view: _within(view, view.case_lines())),
        "results": data.of_runs(lambda view: _within(view, view.result_lines())),
        "marks": data.of_runs(data.marks),
        "judgings": data.judgings(),
        "preferences": data.preferences(),
        "sweeps": data.sweeps(),
        "attachments": data.attachments(),
    }
    part = bytearray(
        to_json({"formatVersion": FORMAT_VERSION, "exportedAt": backend.clock.stamp(), "account": account})
    )
    del part[-1]
    for name, lines in sections.items():
        part += b',\n"%s":[' % name.encode()
        for number, line in enumerate(lines):
            part += b",\n" if number else b"\n"
            part += line
            if len(part) >= _PART_BYTES:
                yield bytes(part)
                part.clear()
        part += b"]"
    yield bytes(part + b"}\n")


class _AccountData:
    """Later sections cover only the suites and runs that earlier ones listed, whatever is added meanwhile."""

    def __init__(self, backend: Backend, account: Account) -> None:
        self._backend, self._account, self._account_id = backend, account, account.id
        self._suites = SuiteStore(backend.table, account.id)
        self._run_ids: dict[str, list[str]] = {}

    def suites(self) -> Iterator[bytes]:
        for suite in self._suites.all():
            records = run_records(self._backend.table, self._account_id, suite.id)
            self._run_ids[suite.id] = [record.job.id for record in records.all()]
            yield to_json(suite)

    def cases(self) -> Iterator[bytes]:
        for suite_id in self._run_ids:
            yield from _tagged({"suiteId": suite_id}, map(to_json, self._suites.cases(suite_id).all()))

    def of_runs(self, lines_of: Callable[[StoredRun], Iterable[bytes]]) -> Iterator[bytes]:
        reader = RunReader(self._backend, self._account_id)
        for suite_id, run_ids in self._run_ids.items():
            for run_id in run_ids:
                with suppress(NotFound):  # its suite has just been deleted
                    yield from lines_of(reader.view(suite_id, run_id))

    def marks(self, view: StoredRun) -> Iterator[bytes]:
        marks = Marks(self._backend, self._account, view.run.suite_id, view.run.id).set_here()
        return _within(view, map(to_json, marks))

    def attachments(self) -> Iterator[bytes]:
        for suite_id in self._run_ids:
            store = AttachmentStore(self._backend.blobs, self._account_id, suite_id)
            for reference in store.references():
                if content := store.content(reference):
                    described = {"suiteId": suite_id, "reference": reference, "mediaType": media_type_of(reference)}
                    yield to_json(described | {"data": b64encode(content)})

    def judgings(self) -> Iterator[bytes]:
        for suite_id in self._run_ids:
            for record in judging_records(self._backend.table, self._account_id, suite_id).all():
                yield to_json(record.judging)

    def preferences(self) -> Iterator[bytes]:
        table = self._backend.table
        for suite_id in self._run_ids:
            for record in judging_records(table, self._account_id, suite_id).all():
                gone = Tombstones(table, self._account_id).cases(suite_id)
                kept = (to_json(one) for one in PreferenceStore(table, record.job).all() if one.case_id not in gone)
                yield from _tagged({"suiteId": suite_id, "judgingId": record.job.id}, kept)

    def sweeps(self) -> Iterator[bytes]:
        for view in SweepReader(self._backend, self._account_id).all():
            with suppress(NotFound):  # it has just been deleted
                yield to_json(view.sweep.model_dump() | {"spec": view.spec, "iterations": list(view.iterations())})


def _within(view: StoredRun, lines: Iterable[bytes]) -> Iterator[bytes]:
    return _tagged({"suiteId": view.run.suite_id, "runId": view.run.id}, lines)


def _tagged(ids: dict[str, str], lines: Iterable[bytes]) -> Iterator[bytes]:
    opening = to_json(ids)[:-1] + b","
    return (opening + line[1:] for line in lines)
