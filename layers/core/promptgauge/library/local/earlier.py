"""The run that an outcome is set beside: its baseline, or else the suite's previous whole run."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from promptgauge.analysis.compare import compare
from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.analysis.standing import previous_of
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import Run, RunView
from promptgauge.reports.edits import Edits, edits_between
from promptgauge.reports.report import Earlier
from promptgauge.runs.view import StoredRun

_RUNS_SEARCHED = 200


def since_baseline(baseline: RunView, view: RunView, comparison: Comparison | None) -> Earlier:
    edits = _edits(baseline, view, comparison)
    return Earlier(baseline, "the baseline", edits, comparison, "No case pairs with the baseline.")


def since_previous(data: DataFolder, view: RunView, rules: GateRules) -> Earlier | None:
    if not isinstance(view, StoredRun):
        return None
    suite_id = view.run.suite_id
    return since_previous_of(
        view, rules, lambda: data.runs(data.suites.get(suite_id)), partial(data.reader.view, suite_id)
    )


def since_previous_of(
    view: RunView, rules: GateRules, runs: Callable[[], Iterator[Run]], read: Callable[[str], RunView]
) -> Earlier | None:
    """`runs` are the suite's, newest first. It only informs, so an old run that cannot be read is no failure."""
    summary = view.run.summary
    if summary is None or not _has_outputs(view.run):
        return None
    with suppress(PromptgaugeError):
        older = (run for run in islice(runs(), _RUNS_SEARCHED) if run.id < view.run.id and _has_outputs(run))
        if run := previous_of(view.run, older):
            previous, comparison, unpaired = read(run.id), None, ""
            metric = rules.metric or ("pass" if summary.passed + summary.failed else "judge")
            if metric == PREFERENCE:  # nobody has asked to pay for this one
                unpaired = f"To have the judge compare with it, add --baseline {run.id}."
            else:
                try:
                    comparison = compare(previous, view, metric, lower_is_better=rules.lower_is_better)
                except InvalidInput as problem:
                    unpaired = problem.detail
            role = "the run that made the outputs" if view.run.regrade_of else "the previous run"
            return Earlier(previous, role, _edits(previous, view, comparison), comparison, unpaired)
    return None


def _has_outputs(run: Run) -> bool:
    return run.summary is not None and run.summary.errors < run.summary.total


def _edits(old: RunView, new: RunView, comparison: Comparison | None) -> Edits:
    edits = edits_between(old, new, comparison)
    if (then := old.run.git) and (now := new.run.git) and then.commit != now.commit:
        edits.others.insert(0, ("Commit", f"{then.short} → {now.short}"))
    if isinstance(old, StoredRun) and isinstance(new, StoredRun):
        before = old.record.code
        if names := [Path(path).name for path, digest in new.record.code.items() if before.get(path, digest) != digest]:
            edits.others.insert(0, ("Code", ", ".join(names)))
    return edits
