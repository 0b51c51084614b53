"""What happens when a run has ended: its gate and its reports."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from promptgauge.analysis.compare import compare
from promptgauge.analysis.gate import Gate, apply_gate, check_gate
from promptgauge.library.local.data_folder import RECENT, DataFolder
from promptgauge.library.outcome import Outcome
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.gate import GateRules
from promptgauge.model.results.run import RunView
from promptgauge.reports.files.write import check_report_path
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import run_records


class Conclusion:
    """Made before any call, so that a bad setting costs nothing."""

    def __init__(
        self,
        data: DataFolder,
        source: str,
        rules: GateRules,
        reports: Sequence[Path],
        *,
        baseline: RunView | None = None,
        run_id: str = "",
    ) -> None:
        """`source` names the suite. `baseline` is the run that the rules name, where it is already at hand."""
        check_gate(rules.min_pass_rate, rules.max_drop, has_baseline=rules.baseline is not None)
        for path in reports:
            check_report_path(path)
        self._data, self.reports = data, [path.absolute() for path in reports]
        self._baseline = baseline
        if rules.baseline is not None:
            self._baseline = baseline = baseline or data.baseline(rules.baseline, source, but=run_id)
            if next(baseline.scores(), None) is None:
                raise InvalidInput(f"The baseline, run {baseline.run.id}, has no results to compare with.")
            if baseline.run.id == run_id:
                raise InvalidInput(f"Run {run_id} cannot be its own baseline.")
            # A resume must meet the same run, from any folder.
            by_id = rules.baseline in (*RECENT, baseline.run.id)
            rules = GateRules(baseline=baseline.run.id if by_id else str(Path(rules.baseline).absolute())).over(rules)
        self.rules = rules

    def measure(self, view: RunView) -> Outcome:
        rules = self.rules
        try:
            comparison = compare(self._baseline, view, rules.metric or "pass") if self._baseline else None
        except InvalidInput as unpaired:
            # The run has been paid for, so its reports are still written.
            return Outcome(view, Gate("failed", [unpaired.detail]))
        gate = apply_gate(view.run, min_pass_rate=rules.min_pass_rate, comparison=comparison, max_drop=rules.max_drop)
        if comparison and gate.outcome == "held" and isinstance(view, StoredRun):
            job = view.record.job
            view.record = run_records(self._data.backend.table, job.account_id, job.suite_id).update(
                job.id, lambda record: setattr(record.run, "held_to_baseline", True)
            )
        if not gate.exit_code or not any(same_file(path, rules.baseline) for path in self.reports):
            return Outcome(view, gate, comparison)
        return Outcome(view, Gate(gate.outcome, [*gate.reasons, "The baseline's file is left as it was."]), comparison)

    def write_reports(self, outcome: Outcome) -> None:
        for path in self.reports:
            if outcome.passed or not same_file(path, self.rules.baseline):
                outcome.write(path)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = list(inputs)
    for output in outputs:
        if any(same_file(output, path) for path in read):
            raise InvalidInput(f"{output} is one of the files that this run uses, and would be replaced. Name another.")


def same_file(one: Path, other: Path | str | None) -> bool:
    with suppress(OSError):
        return other is not None and (one.resolve() == Path(other).resolve() or one.samefile(other))
    return False
