"""The run that an outcome is set beside: its baseline, or else the suite's previous whole run."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from promptgauge.analysis.compare import compare
from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.analysis.partners import Partners
from promptgauge.analysis.standing import previous_of
from promptgauge.analysis.summary import MAX_MOVED
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.inputs.variant import Variant
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import Run, RunView
from promptgauge.model.secrets import masked
from promptgauge.reports.edits import Edits, edits_between, prompt_text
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
        if run := _previous(view, older, read):
            previous, comparison, unpaired = read(run.id), None, ""
            partners = _kept_variants(previous, view)
            metric = rules.metric or ("pass" if summary.passed + summary.failed else "judge")
            if metric == PREFERENCE:  # nobody has asked to pay for this one
                unpaired = f"To have the judge compare with it, add --baseline {run.id}."
            else:
                # Between a pass and a fail, the first cases to move are also those that moved most.
                listed = MAX_MOVED if metric == "pass" and previous.spec.repeat == view.spec.repeat == 1 else None
                try:
                    comparison = compare(
                        previous, view, metric, lower_is_better=rules.lower_is_better, partners=partners, listed=listed
                    )
                except InvalidInput as problem:
                    unpaired = problem.detail
            role = "the run that made the outputs" if view.run.regrade_of else "the previous run"
            return Earlier(previous, role, _edits(previous, view, comparison, partners), comparison, unpaired)
    return None


def _previous(view: RunView, older: Iterator[Run], read: Callable[[str], RunView]) -> Run | None:
    """A regrade stands in for the newest run only if it has that run's outputs, and grades them as this run does."""
    regrades = []
    while (run := previous_of(view.run, older)) and run.regrade_of and not view.run.regrade_of:
        regrades.append(run)
    if run is None:
        return next(iter(regrades), None)
    recent = (one for one in regrades if (one.regrade_of or "") >= run.id)
    return next((one for one in recent if _graded_alike(read(one.id), view)), run)


def _graded_alike(old: RunView, new: RunView) -> bool:
    if (old.spec.judge, old.spec.rubric) != (new.spec.judge, new.spec.rubric):
        return False
    return not {row.checks_digest for row in old.scores()}.isdisjoint(row.checks_digest for row in new.scores())


def _has_outputs(run: Run) -> bool:
    return run.summary is not None and run.summary.errors < run.summary.total


def _kept_variants(old: RunView, new: RunView) -> list[Partners]:
    """A variant's name changes when another is added beside it, or removed. It is still set against itself."""
    if {one.name for one in old.spec.variants} & {one.name for one in new.spec.variants}:
        return []

    def sent(one: Variant) -> object:
        return prompt_text(one.prompt), one.prompt.config, one.model.id, one.model.config, one.model.transform

    if 1 not in (len(old.spec.variants), len(new.spec.variants)):
        return []
    kept = ((was.name, now.name) for was in old.spec.variants for now in new.spec.variants if sent(was) == sent(now))
    return [Partners(was, now, (masked(now), masked(now))) for was, now in islice(kept, 1)]


def _edits(old: RunView, new: RunView, comparison: Comparison | None, partners: list[Partners] | None = None) -> Edits:
    edits = edits_between(old, new, comparison, partners)
    if (then := old.run.git) and (now := new.run.git) and then.commit != now.commit:
        edits.others.insert(0, ("Commit", f"{then.short} → {now.short}"))
    if isinstance(old, StoredRun) and isinstance(new, StoredRun):
        # By name, since the other run may be from another checkout.
        before, after = ({(Path(path).name, digest) for path, digest in one.record.code.items()} for one in (old, new))
        if names := sorted({name for name, _ in after - before} & {name for name, _ in before - after}):
            edits.others.insert(0, ("Code", ", ".join(names)))
    return edits
