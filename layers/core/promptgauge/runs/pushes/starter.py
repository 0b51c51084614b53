"""Takes in a push, and hands it to a job: a large one takes longer to store than a request may last."""

import re

from promptgauge.jobs.admission import require_paid
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned, launch
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, InvalidInput
from promptgauge.model.inputs.suite import REMOTE
from promptgauge.model.results.run import Run
from promptgauge.model.service.job import Job
from promptgauge.model.service.member import SignedIn
from promptgauge.runs.branches import Branches
from promptgauge.runs.pushes.requests import PushCheck, PushRequest
from promptgauge.storage.backends.table import ABSENT, ConditionFailed, Item, Put
from promptgauge.storage.repositories.jobs import activation
from promptgauge.storage.repositories.layout import digest_of
from promptgauge.storage.repositories.pushes import Push, PushParts, PushRecord, push_pointer, push_records
from promptgauge.storage.repositories.runs import RunRecord, suite_pointer
from promptgauge.storage.repositories.suites import SuiteStore

_RUN_ID = re.compile(r"[0-9a-f]{21}")
# An id starts with its time, in microseconds.
_MAX_AHEAD_US = 600 * 10**6


class Pushes:
    def __init__(self, backend: Backend, caller: SignedIn) -> None:
        self._backend, self._caller, self._account_id = backend, caller, caller.account.id
        self._plan, self._suites = backend.plan_of(caller.account), SuiteStore(backend.table, caller.account.id)

    def check(self, request: PushCheck) -> bool:
        """Refuses what a push would be refused for. Returns whether its branch is reserved."""
        require_paid(self._plan)
        if request.cases > (most := self._plan.max_cases):
            raise InvalidInput(f"This run has {request.cases:,}.", title=f"Each suite can have up to {most:,} cases")
        return Branches(self._backend, self._account_id).check(request.git, self._caller.key_id)

    def put_part(self, suite_id: str, upload_id: str, number: int, text: str) -> None:
        self._require_of_a_file(suite_id)
        require_paid(self._plan)
        part = self._parts(suite_id, upload_id).part(number, text, self._backend.clock.now())
        self._suites.write_within(suite_id, part)

    def start(self, suite_id: str, upload_id: str, request: PushRequest) -> Push:
        """A run that has been pushed already, or is being pushed, is answered with that push."""
        self._require_of_a_file(suite_id)
        run, table = request.run, self._backend.table
        reserved = self.check(PushCheck(cases=request.cases, git=run.git))
        for run_id in _ids_for(run, suite_id):
            pointer = table.get(key := push_pointer(self._account_id, suite_id, run_id))
            earlier = self._record(suite_id, pointer.body.decode()) if pointer else None
            if earlier and earlier.push.status != "failed":
                if earlier.run_finished_at != run.finished_at:
                    continue
                if earlier.upload_id != upload_id:
                    self._parts(suite_id, upload_id).delete(request.parts)
                return earlier.push
            if table.get(suite_pointer(self._account_id, run_id)):
                continue
            record = self._new_record(suite_id, upload_id, request, run_id, reserved=reserved)
            version = pointer.version if pointer else ABSENT
            claim = Put(Item(key, record.job.id.encode(), version + 1), version)
            creation = push_records(table, self._account_id, suite_id).creation(record.job.id, record)
            try:
                self._suites.write_within(suite_id, claim, creation, activation(record.job))
            except ConditionFailed:  # the same run, pushed twice at once
                return self.start(suite_id, upload_id, request)
            launch(self._backend, record.job)
            return record.push
        raise Conflict(f"Another run here has the id {run.id}.")

    def get(self, suite_id: str, push_id: str) -> Push:
        self._suites.require(suite_id)
        return self._record(suite_id, push_id).push

    def _new_record(
        self, suite_id: str, upload_id: str, request: PushRequest, run_id: str, *, reserved: bool
    ) -> PushRecord:
        now = self._backend.clock.now()
        ours = {"id": run_id, "suite_id": suite_id, "author": self._caller.member.email, "pushed": True}
        draft = RunRecord(
            job=Job(kind="run", account_id=self._account_id, suite_id=suite_id, id=run_id),
            plan=self._plan,
            attempt_at=now,
            run=request.run.model_copy(update=ours),
            local=True,
            ended=True,
            prepared=True,
            key_id=self._caller.key_id,
            on_reserved_branch=reserved,
        )
        job = Job(kind="push", account_id=self._account_id, suite_id=suite_id, id=new_id())
        return PushRecord(
            job=job,
            attempt_at=now,
            push=Push(id=job.id, run_id=run_id),
            run_finished_at=request.run.finished_at,
            draft=draft,
            upload_id=upload_id,
            parts=request.parts,
            cases=request.cases,
        )

    def _record(self, suite_id: str, push_id: str) -> PushRecord:
        records = push_records(self._backend.table, self._account_id, suite_id)
        return fail_if_abandoned(self._backend, records, records.get(push_id))

    def _parts(self, suite_id: str, upload_id: str) -> PushParts:
        return PushParts(self._backend.table, self._account_id, suite_id, upload_id)

    def _require_of_a_file(self, suite_id: str) -> None:
        if not (self._suites.get(suite_id).source or "").startswith(REMOTE):
            raise Conflict("Only a suite made by POST /api/remote-evaluations takes pushes.")


def _ids_for(run: Run, suite_id: str) -> tuple[str, str]:
    """Its own; or where that is taken, as by its push before a resume, one that sorts just after it."""
    if not _RUN_ID.fullmatch(run.id):
        raise InvalidInput("run.id: send the id that promptgauge gave the run.")
    if int(run.id[:13], 16) > int(new_id()[:13], 16) + _MAX_AHEAD_US:  # it would stay its branch's latest
        raise InvalidInput("This run is dated in the future. Set the clock of the machine that made it, and run again.")
    if not run.ended or run.finished_at is None:
        raise InvalidInput("run.status: only a run that has ended can be pushed.")
    if run.created_at.tzinfo is None or run.finished_at.tzinfo is None:
        raise InvalidInput("run.createdAt, run.finishedAt: give each time with its zone.")
    return run.id, f"{int(run.id[:13], 16) + 1:013x}{digest_of(f'{run.id} {run.finished_at} {suite_id}')[:8]}"
