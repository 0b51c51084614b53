"""A suite's history by branch, and the branches that only named keys may add to."""

from collections.abc import Iterator
from itertools import islice

from pydantic import Field

from promptgauge.analysis.standing import newest_baseline
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import Forbidden, InvalidInput, NotFound
from promptgauge.model.results.git import Branch, Git
from promptgauge.model.results.run import Run
from promptgauge.model.service.member import SignedIn
from promptgauge.model.shape import Page, Shape
from promptgauge.runs.reader import RUNS_A_PAGE, RunReader
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.accounts import AccountStore
from promptgauge.storage.repositories.documents import Documents
from promptgauge.storage.repositories.layout import account_path, digest_of
from promptgauge.storage.repositories.runs import RunRecord, runs_on_branch
from promptgauge.storage.repositories.suites import SuiteStore
from promptgauge.storage.repositories.tombstones import Tombstones

_MAX_RESERVED = 100


class ReservationRequest(Shape):
    branch: Branch
    # By id: anyone can give a key of their own the same name.
    key_ids: list[str] = Field(min_length=1, max_length=50)


class Reservation(ReservationRequest):
    id: str


class Branches:
    def __init__(self, backend: Backend, account_id: str) -> None:
        self._table, self._account_id = backend.table, account_id
        self._reader = RunReader(backend, account_id)
        self._reserved = Documents(backend.table, account_path(account_id), "reservation", Reservation)

    def reservations(self) -> list[Reservation]:
        return sorted(self._reserved.all(), key=lambda each: each.branch)

    def reserve(self, request: ReservationRequest) -> Reservation:
        """In every suite. Reserving a branch again replaces its keys."""
        keys = {key.id for key in AccountStore(self._table).credentials(self._account_id, "key").all()}
        if unknown := [key_id for key_id in request.key_ids if key_id not in keys]:
            raise InvalidInput(f"keyIds: this account has no key with the id {unknown[0][:64]}.")
        if sum(each.branch != request.branch for each in self.reservations()) >= _MAX_RESERVED:
            raise InvalidInput(f"An account can reserve up to {_MAX_RESERVED} branches.")
        reservation = Reservation(id=reservation_id(request.branch), **dict(request))
        write = self._reserved.replacement(reservation.id, reservation)
        Tombstones(self._table, self._account_id).write_unless_deleted(write)
        return reservation

    def release(self, id_: str) -> None:
        self._reserved.delete([self._reserved.get(id_).id])

    def check(self, git: Git | None, key_id: str | None) -> bool:
        """Whether the run's branch is reserved for this key. Refuses one that is reserved for others."""
        reservation = self._reserved.find(reservation_id(git.branch)) if git and git.branch else None
        if reservation and key_id not in reservation.key_ids:
            raise Forbidden(
                f"The branch {reservation.branch} is reserved for other keys. Use another branch, or ask an admin."
            )
        return reservation is not None

    def protect_run(self, caller: SignedIn | None, run: Run) -> None:
        """From being cancelled or resumed, either of which can make an older run the baseline."""
        if caller and not caller.may("admin"):
            self.check(run.git, caller.key_id)

    def protect_suite(self, caller: SignedIn, suite_id: str) -> None:
        """From being deleted, with its baselines."""
        for each in self._closed_to(caller):
            if any(runs_on_branch(self._table, self._account_id, suite_id, each.branch, None)):
                raise Forbidden(f"This suite has runs on the reserved branch {each.branch}. Ask an admin to delete it.")

    def protect_key(self, caller: SignedIn, key_id: str) -> None:
        """From being revoked by another of its member's keys, which would hold the baseline where it is."""
        for each in self._closed_to(caller) if caller.key_id else ():
            if key_id in each.key_ids:
                raise Forbidden(f"The branch {each.branch} is reserved for that key. Sign in to revoke it.")

    def page(self, suite_id: str, branch: str, cursor: str | None = None, limit: int = RUNS_A_PAGE) -> Page[Run]:
        """Newest first."""
        runs = [view.run for view in islice(self._views(suite_id, branch, cursor), limit + 1)]
        return Page(items=runs[:limit], next_cursor=runs[limit].id if len(runs) > limit else None)

    def baseline(self, suite_id: str, branch: str, *, but: str = "") -> StoredRun:
        """What `--baseline branch:NAME` means."""
        reservation = self._reserved.find(reservation_id(branch))

        def counts(record: RunRecord) -> bool:
            # Not what other keys had put there before it was reserved.
            trusted = not reservation or record.on_reserved_branch or record.key_id in reservation.key_ids
            run = record.run
            # Nothing could be paired with a run of errors alone, not even the change that mends it.
            has_outputs = run.progress.errors < run.progress.total
            return trusted and has_outputs and run.id != but and run.git is not None and not run.git.dirty

        if chosen := newest_baseline(view.run for view in self._views(suite_id, branch) if counts(view.record)):
            return self._reader.view(suite_id, chosen.id)
        raise no_baseline_on(branch)

    def _closed_to(self, caller: SignedIn) -> list[Reservation]:
        return [] if caller.may("admin") else [one for one in self.reservations() if caller.key_id not in one.key_ids]

    def _views(self, suite_id: str, branch: str, cursor: str | None = None) -> Iterator[StoredRun]:
        SuiteStore(self._table, self._account_id).require(suite_id)
        run_ids = runs_on_branch(self._table, self._account_id, suite_id, branch, cursor)
        return (self._reader.view(suite_id, run_id) for run_id in run_ids)


def reservation_id(branch: str) -> str:
    return digest_of(branch)[:32]


def no_baseline_on(branch: str) -> NotFound:
    return NotFound(
        f"The branch {branch[:255]!r} has no whole run of this suite from a clean checkout. "
        "Run the suite on that branch, with everything committed, and without --baseline or a filter."
    )
