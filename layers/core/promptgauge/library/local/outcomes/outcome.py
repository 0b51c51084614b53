"""A finished run, and what the gate made of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.gate import Gate, apply_gate, check_gate
from promptgauge.analysis.metrics import BOUNDED, PREFERENCE, is_lower_better, require_metric
from promptgauge.analysis.standing import may_be_baseline
from promptgauge.analysis.stopped import check_baseline
from promptgauge.analysis.summary import MAX_MOVED, summary_of
from promptgauge.library.local.data_folder import RECENT, DataFolder
from promptgauge.library.local.outcomes.earlier import since_baseline, since_previous
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting, same_file
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.git import BRANCH
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.results.summary import Summary
from promptgauge.reports.files.write import check_report_path, write_report
from promptgauge.reports.report import Earlier, Report
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import RunRecord, run_records

if TYPE_CHECKING:
    from promptgauge.library.local.outcomes.pairwise import PairwiseJudge


@dataclass(frozen=True, repr=False)
class Outcome:
    view: RunView
    gate: Gate
    # Against the baseline. The verdict between the run's own variants is in `summary.comparison`.
    comparison: Comparison | None = None
    # The reports that the run was asked for.
    reports: Sequence[Path] = ()
    rules: GateRules = field(default_factory=GateRules)
    find_earlier: Callable[[], Earlier | None] = lambda: None
    baseline: RunView | None = None
    # Its page on a deployment, or that of its comparison with a baseline there.
    url: str | None = None
    # What its suite gave it on this machine.
    local: LocalAccess | None = None

    @cached_property
    def earlier(self) -> Earlier | None:
        """The baseline, or else the suite's previous whole run, with what changed since and the verdict."""
        return self.find_earlier()

    @property
    def run(self) -> Run:
        return self.view.run

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.view)

    @cached_property
    def results(self) -> list[Result]:
        """All of them, in memory. `view.results()` streams them."""
        return list(self.view.results())

    @property
    def passed(self) -> bool:
        """Whether the gate held. A run in which nothing was graded has not passed."""
        return self.gate.outcome == "held"

    @property
    def winner(self) -> str | None:
        """The variant that a pick chose. `run.pick` has the rest."""
        return self.run.pick.winner if self.run.pick else None

    def write(self, path: str | Path) -> None:
        """A report, in the format that the extension names."""
        refuse_overwriting([Path(path)], inputs_of(self.view))
        write_report(
            self.view, Path(path), comparison=self.comparison, gate=self.gate, baseline=self.baseline, url=self.url
        )

    def print(self, *, table: bool = True, verbose: bool = False) -> None:
        """One screen, or with `verbose` every figure. Without `table`, no case is listed."""
        if self.run.stop_rule and self.run.stop_rule.pick:
            from promptgauge.reports.terminal.pick import print_pick

            return print_pick(self.view, self.gate)
        from promptgauge.reports.could_stop import could_have_stopped
        from promptgauge.reports.terminal.brief import Brief

        more = []
        if isinstance(self.view, StoredRun):
            more = [f"promptgauge show {self.run.id}"]
            if self.earlier and self.earlier.comparison and isinstance(self.earlier.view, StoredRun):
                more = [f"promptgauge compare {self.earlier.view.run.id} {self.run.id}", *more]
            more[-1] += ", or promptgauge view"
        asked = self.rules.min_pass_rate is not None or self.rules.baseline is not None
        brief = Brief(self.view, self.gate, self.comparison, self.earlier, asked, table, more)
        brief.advice = could_have_stopped(self.run, self.comparison, self.rules, "--stop-early")
        return brief.print_all() if verbose else brief.print()

    def __bool__(self) -> bool:
        return self.passed  # so that `assert evaluate(...)` cannot pass by accident

    def __repr__(self) -> str:
        return f"<Run {self.run.id}. {self.gate.headline}: {' '.join(self.gate.reasons)}>"

    def __str__(self) -> str:
        """With the failing cases, their outputs and the reasons."""
        from promptgauge.reports.failures import failure_lines

        return "\n".join([repr(self), *failure_lines(Report(self.view, self.comparison, self.gate))])

    def _repr_html_(self) -> str:
        from promptgauge.reports.failures import notebook_html

        return notebook_html(Report(self.view, self.comparison, self.gate))


class Conclusion:
    """A run's gate and reports. Made before any call, so that a bad setting costs nothing."""

    def __init__(
        self,
        data: DataFolder,
        source: str,
        rules: GateRules,
        reports: Sequence[Path],
        *,
        baseline: RunView | None = None,
        run_id: str = "",
        pairwise: "PairwiseJudge | None" = None,
    ) -> None:
        """`source` names the suite. `baseline` is the run that the rules name, where it is already at hand."""
        metric = rules.metric or "pass"
        check_gate(rules.min_pass_rate, rules.max_drop, has_baseline=rules.baseline is not None, metric=metric)
        is_lower_better(metric, rules.lower_is_better)
        for path in reports:
            check_report_path(path)
        self.pairwise = pairwise
        self.local: LocalAccess | None = None
        self._data, self.reports = data, [path.absolute() for path in reports]
        self.baseline = baseline
        if rules.baseline is not None:
            self.baseline = baseline = baseline or data.baseline(rules.baseline, source, but=run_id)
            check_baseline(baseline.run)
            if next(baseline.scores(), None) is None:
                raise InvalidInput(f"The baseline, run {baseline.run.id}, has no results to compare with.")
            if metric != PREFERENCE:
                require_metric(metric, baseline.scores(), "the baseline")
            if baseline.run.id == run_id:
                raise InvalidInput(f"Run {run_id} cannot be its own baseline.")
            # A resume must meet the same run, from any folder.
            by_id = rules.baseline in (*RECENT, baseline.run.id) or rules.baseline.startswith(BRANCH)
            here = baseline.run.id if by_id else str(Path(rules.baseline).absolute())
            rules = GateRules(baseline=getattr(baseline, "address", here)).over(rules)
        self.rules = rules

    def measure(self, view: RunView) -> Outcome:
        rules, comparison = self.rules, None
        try:
            comparison = self._compared(self.baseline, view) if self.baseline else None
            gate = apply_gate(
                view.run, min_pass_rate=rules.min_pass_rate, comparison=comparison, max_drop=rules.max_drop
            )
            if not view.run.pick and (within := self._compare_variants(view)) and not comparison and not gate.exit_code:
                gate = apply_gate(view.run, min_pass_rate=rules.min_pass_rate, comparison=within)
                gate.reasons[:] = [reason.replace("the baseline", "the first variant") for reason in gate.reasons]
        except InvalidInput as unpaired:  # the run has been paid for, so its reports are still written
            gate = Gate("failed", [unpaired.detail])
        reports = self.reports
        if rules.baseline and gate.outcome == "held" and isinstance(view, StoredRun):
            self._update(view, lambda run: setattr(run, "held_to_baseline", True))
        if rules.baseline and not (gate.outcome == "held" and may_be_baseline(view.run)):
            reports = [path for path in reports if not same_file(path, Path(rules.baseline))]
            gate.reasons.extend(["The baseline's file is left as it was."] if reports != self.reports else [])
        if self.baseline:
            earlier: Callable[[], Earlier | None] = partial(since_baseline, self.baseline, view, comparison)
        else:
            earlier = partial(since_previous, self._data, view, rules)
        return Outcome(view, gate, comparison, reports, rules, earlier, self.baseline, local=self.local)

    def _compared(self, baseline: RunView | None, view: RunView) -> Comparison:
        metric, lower = self.rules.metric or "pass", self.rules.lower_is_better
        if pairwise := self.pairwise:
            spent_usd, before = view.run.spent_usd, pairwise.spent_usd
            try:
                return pairwise.compare(baseline, view, spent_usd)
            finally:
                self._update(view, lambda run: setattr(run, "spent_usd", spent_usd + pairwise.spent_usd - before))
        if baseline:
            return compare(baseline, view, metric, lower_is_better=lower)
        return compare_variants(view, metric, lower_is_better=lower)

    def _compare_variants(self, view: RunView) -> Comparison | None:
        """Makes the verdict between the run's own variants go by a named metric, where one was asked for."""
        metric = self.rules.metric or "pass"
        if metric in BOUNDED or not view.run.summary or (self.pairwise and self.baseline):
            return None
        if len(view.spec.variants) < 2:
            require_metric(metric, view.scores(), "the run")
            return None
        return self.keep_verdict(view, self._compared(None, view))

    def keep_verdict(self, view: RunView, within: Comparison) -> Comparison:
        """Stores it as the verdict between the run's own variants."""
        within.keep_largest(MAX_MOVED)
        self._update(view, lambda run: setattr(run.summary, "comparison", within))
        return within

    def _update(self, view: RunView, change: Callable[[Run], object]) -> None:
        if isinstance(view, StoredRun):
            job = view.record.job
            records = run_records(self._data.backend.table, job.account_id, job.suite_id)
            view.record = records.update(job.id, lambda record: change(record.run))
        else:
            change(view.run)

    def keep_with(self, record: RunRecord) -> None:
        """For a resume."""
        record.gate, record.reports = self.rules, [*map(str, self.reports)]
        if self.rules.baseline:
            record.run.held_to_baseline = False


def inputs_of(view: RunView) -> list[Path]:
    return [*map(Path, view.record.inputs)] if isinstance(view, StoredRun) else []
