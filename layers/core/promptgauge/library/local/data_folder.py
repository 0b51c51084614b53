"""The local account's data folder, as the command line and the library use it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from promptgauge.analysis.standing import newest_baseline, standing_of
from promptgauge.hosting.local import open_backend
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.drivers.threads import ThreadDriver
from promptgauge.library.checkout import known_by
from promptgauge.model.clock import Clock, new_id
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.suite import MAX_NAME_CHARS, Suite
from promptgauge.model.results.git import BRANCH
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.service.account import LOCAL_ACCOUNT_ID, Account
from promptgauge.model.service.job import Job
from promptgauge.model.service.plan import Plan
from promptgauge.model.service.settings import owner_plan
from promptgauge.runs.reader import RunReader
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.suites import SuiteStore

RECENT = ("latest", "previous")


class DataFolder:
    """The store is opened when it is first used, so that reading results files needs none."""

    def __init__(self, env: Mapping[str, str], *, rpm: int | None = None, clock: Clock | None = None) -> None:
        self._known_by = cache(known_by)
        self.env, self.rpm, self._clock = env, rpm, clock or Clock()
        self.account = Account(id=LOCAL_ACCOUNT_ID, email="", plan="owner", created_at=self._clock.stamp())

    @cached_property
    def backend(self) -> Backend:
        return open_backend(self.env, rpm=self.rpm, clock=self._clock)

    @cached_property
    def plan(self) -> Plan:
        return owner_plan(self.env, self.rpm)

    @cached_property
    def suites(self) -> SuiteStore:
        return SuiteStore(self.backend.table, LOCAL_ACCOUNT_ID)

    @cached_property
    def reader(self) -> RunReader:
        return RunReader(self.backend, LOCAL_ACCOUNT_ID)

    def holding(self, job: Job) -> AbstractContextManager[None]:
        """While this process drives the job itself."""
        assert isinstance(self.backend.driver, ThreadDriver)
        return self.backend.driver.holding(job)

    def suite_at(self, source: str) -> Suite | None:
        """Clones of a repository share one, except that a clone which already had a history of its own keeps it."""
        shared = self.suites.known_as(self._known_by(source), source)
        return shared and (self.suites.of_source(source) or shared)

    def suite_of(self, evaluation: Evaluation, cases: int) -> Suite:
        """Its record, made or brought up to date."""
        described = {
            "name": evaluation.name[:MAX_NAME_CHARS],
            "description": evaluation.description,
            "case_count": cases,
        }
        fresh = Suite(
            id=new_id(), source=self._known_by(evaluation.source), created_at=self.backend.clock.stamp(), **described
        )
        suite = self.suite_at(evaluation.source) or self.suites.create(fresh)
        if any(getattr(suite, name) != value for name, value in described.items()):
            return self.suites.update(suite.id, lambda stored: vars(stored).update(described))
        return suite

    def folder_suite(self) -> Suite | None:
        """The suite last run from, or kept in, the working folder."""
        return self.suites.of_folder(str(Path.cwd()))

    def runs(self, suite: Suite | None) -> Iterator[Run]:
        """Newest first."""
        cursor = None
        while suite:
            page = self.reader.page(suite.id, cursor, limit=10)
            yield from page.items
            if not (cursor := page.next_cursor):
                return

    def stored(self, reference: str, suite: Suite | None = None) -> StoredRun:
        """By id, or the `latest` or `previous` run of a suite: by default, this folder's."""
        if reference not in RECENT:
            try:
                return self.reader.find(reference)
            except NotFound:
                raise NotFound(
                    f"There is no run {reference!r}. Give an id from `promptgauge runs`, a results .json file, "
                    "`latest` or `previous`."
                ) from None
        for name, run in zip(RECENT, self.runs(suite or self.folder_suite()), strict=False):
            if name == reference:
                return self.reader.view(run.suite_id, run.id)
        raise NotFound(f"This folder's suite has no {reference} run. `promptgauge runs --all` lists every run.")

    def find(self, reference: str | Path) -> RunView:
        """As `stored`, or a results file."""
        if isinstance(reference, str) and reference.startswith(BRANCH):
            return self._on_branch(reference, self.folder_suite())
        if isinstance(reference, Path) or Path(reference).suffix:
            from promptgauge.formats.results.file import ResultsFile

            return ResultsFile(Path(reference))
        return self.stored(reference)

    def failing_cases(self, reference: str | Path) -> set[str]:
        earlier = self.find(reference)
        if failing := {score.case_id for score in earlier.scores() if score.status in ("failed", "error")}:
            return failing
        raise InvalidInput(f"--filter-failing: no case failed in run {earlier.run.id}, so there is nothing to run.")

    def beside(self, reference: str | Path, candidate: RunView) -> RunView:
        """As `find`, for a run to compare another with: `latest` and `previous` skip those that miss cases."""
        if reference not in RECENT:
            return self.find(reference)
        for run in islice(self.runs(self.folder_suite()), RECENT.index(reference), None):
            if standing_of(run).covers_suite and run.id != candidate.run.id:
                return self.reader.view(run.suite_id, run.id)
        raise NotFound(f"This folder's suite has no {reference} run that is whole. `promptgauge runs` lists them all.")

    def baseline(self, reference: str | Path, source: str, *, but: str = "") -> RunView:
        """As `find`, for a gate: there `latest` and `previous` both mean the newest run that may be a baseline."""
        if str(reference).startswith(BRANCH):
            return self._on_branch(str(reference), self.suite_at(source), but)
        if reference not in RECENT:
            return self.find(reference)
        runs = self.runs(self.suite_at(source))
        if chosen := newest_baseline(run for run in runs if run.id != but):
            return self.reader.view(chosen.suite_id, chosen.id)
        raise NotFound(
            "This suite has no earlier completed run of all its cases. "
            "Run it once without --baseline or a filter, or name a results file."
        )

    def _on_branch(self, reference: str, suite: Suite | None, but: str = "") -> StoredRun:
        from promptgauge.runs.branches import Branches, no_baseline_on

        branch = reference.removeprefix(BRANCH)
        if suite is None:
            raise no_baseline_on(branch)
        return Branches(self.backend, LOCAL_ACCOUNT_ID).baseline(suite.id, branch, but=but)
