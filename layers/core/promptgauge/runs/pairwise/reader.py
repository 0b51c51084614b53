"""Finds a suite's judgings, and the verdict that each comes to."""

from promptgauge.analysis.preference import compare_preferences
from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import fail_if_abandoned
from promptgauge.model.errors import Conflict, InvalidInput, NotFound
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.preference import Judging
from promptgauge.runs.reader import RunReader
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.preferences import JudgingRecord, PreferenceStore, judging_records


class JudgingReader:
    def __init__(self, backend: Backend, account_id: str, suite_id: str) -> None:
        self._backend, self._suite_id = backend, suite_id
        self._runs = RunReader(backend, account_id)
        self.records = judging_records(backend.table, account_id, suite_id)

    def sides(self, baseline: str | None, run_id: str) -> tuple[StoredRun | None, StoredRun]:
        candidate = self._runs.view(self._suite_id, run_id)
        old = self._runs.find(baseline) if baseline else None
        if old and old.run.suite_id != self._suite_id:  # deleting its suite would leave the judge's words about it
            raise InvalidInput("A judge can compare only runs of the same suite.")
        return old, candidate

    def get(self, run_id: str, judging_id: str) -> Judging:
        return self._concluded(self.record(run_id, judging_id))

    def record(self, run_id: str, judging_id: str) -> JudgingRecord:
        self._runs.view(self._suite_id, run_id)
        if (record := self.records.get(judging_id)).judging.run_id != run_id:
            raise NotFound(f"This run has no judging with the id {judging_id}.")
        return fail_if_abandoned(self._backend, self.records, record)

    def newest(self, baseline: str | None, run_id: str) -> Judging | None:
        judgings = (record.judging for record in self.records.all())
        of_these = [one for one in judgings if (one.baseline, one.run_id) == (baseline, run_id)]
        return self.get(run_id, max(of_these, key=lambda one: one.started_at).id) if of_these else None

    def comparison(self, baseline: str | None, run_id: str) -> Comparison:
        """That of the newest judging."""
        judging = self.newest(None if baseline == run_id else baseline, run_id)
        if judging is None:
            raise InvalidInput("No judge has compared these runs yet. Start a judging first.")
        if not judging.ended:
            raise Conflict(f"The judge is still comparing these runs, with {judging.done:,} of {judging.pairs:,} done.")
        if judging.comparison is None:
            raise InvalidInput(judging.error or "")
        return judging.comparison

    def _concluded(self, record: JudgingRecord) -> Judging:
        judging = record.judging
        if judging.ended:
            preferences = PreferenceStore(self._backend.table, record.job).all()
            try:
                judging.comparison = compare_preferences(*self.sides(judging.baseline, judging.run_id), preferences)
                judging.comparison.notes += [f"Judged by {judging.judge_model}.", *judging.notes]
            except InvalidInput as unpaired:
                judging.error = judging.error or unpaired.detail
        return judging
