"""Sets a run up to take fewer cases, and refuses a rule that could never be settled."""

from collections.abc import Iterable, Iterator
from secrets import randbelow

from promptgauge.analysis.gate import check_gate
from promptgauge.analysis.metrics import BOUNDED, PREFERENCE
from promptgauge.checks.catalogue import checks_of
from promptgauge.engine.sampling import drawn
from promptgauge.engine.stopping import looks
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import RunSpec, Subset
from promptgauge.model.results.stopping import FewerCases, StopRule
from promptgauge.model.wording import clipped, count
from promptgauge.storage.repositories.frozen import Manifest
from promptgauge.storage.repositories.runs import RunRecord, Stopping

# Short enough to type again.
_SEEDS = 1_000_000


def ask_for_fewer(record: RunRecord, spec: RunSpec, asked: FewerCases) -> None:
    rule, run = StopRule(**{name: getattr(asked, name) for name in StopRule.model_fields}), record.run
    if asked.stop_early or asked.pick:
        if run.partial and run.partial.by_outcome:
            raise InvalidInput("Cases chosen because they had failed give no verdict, so there is none to stop at.")
        check_rule(rule, spec, local=record.local)
        run.stop_rule, record.stopping = rule, Stopping()
    elif rule != StopRule():
        raise InvalidInput("minPassRate, baseline, maxDrop, metric and margin say when to stop: add stopEarly or pick.")
    elif asked.sample is None:
        raise InvalidInput("--seed needs --stop-early or --sample, since nothing else is random.")
    run.seed, record.sample = randbelow(_SEEDS) if asked.seed is None else asked.seed, asked.sample


def check_rule(rule: StopRule, spec: RunSpec, *, local: bool) -> None:
    check_gate(rule.min_pass_rate, rule.max_drop, has_baseline=rule.baseline is not None)
    if rule.metric == PREFERENCE and rule.pick:
        raise InvalidInput("A pick needs a score for each variant, not a preference. Use eval --stop-early instead.")
    if rule.metric == PREFERENCE and not local:
        raise InvalidInput("Only a run on your own machine can stop early by preference. Use --push, not --remote.")
    if rule.metric not in (None, *BOUNDED, PREFERENCE):
        raise InvalidInput(
            f"A run cannot stop early on the metric {clipped(str(rule.metric), 80)!r}, which has no known bounds: "
            f"any later case could overturn the verdict. Choose {', '.join(BOUNDED)} or preference, or run every case."
        )
    if rule.metric == "judge" and spec.rubric is None:
        raise InvalidInput("--metric judge needs a rubric for the judge to score by.")
    if rule.pick and len(spec.variants) < 2:
        raise InvalidInput("There is only one variant to pick from. Give two or more prompts or models.")
    if rule.pick and rule.baseline:
        raise InvalidInput("A pick sets the variants against each other, so it takes no baseline.")
    if rule.margin is not None and not rule.pick:
        raise InvalidInput("A margin is only for a pick.")
    if rule.pick and rule.min_pass_rate is not None and (rule.margin is not None or rule.metric not in (None, "pass")):
        raise InvalidInput("--min-pass-rate picks the cheapest variant that reaches it: drop --margin and --metric.")


def chosen_cases(record: RunRecord, cases: Iterable[Case]) -> Iterator[Case]:
    """In the order that they will run. Once they have been read, the record says what they are."""
    run, stopping, sample = record.run, record.stopping, record.sample

    def describe(total: int) -> None:
        if sample is not None and sample < total:
            among = f", among {run.partial.description}" if run.partial else ""
            run.partial = Subset(
                description=clipped(f"a random {sample:,} of {count(total, 'case')} (seed {run.seed}){among}", 900),
                by_outcome=bool(run.partial and run.partial.by_outcome),
            )

    for case in drawn(cases, run.seed or 0, sample, shuffle=stopping is not None, on_read=describe):
        if stopping and not stopping.has_checks:
            stopping.has_checks = bool(checks_of(case))
        yield case


def plan_looks(record: RunRecord, manifest: Manifest, full_calls: int) -> None:
    """Ends a window at each look, so that no call is in flight when the rule is asked."""
    stopping, rule, spec = record.stopping, record.run.stop_rule, manifest.spec
    if stopping is None or rule is None:
        return
    compares = len(spec.variants) > 1 or rule.baseline is not None
    by_judge = spec.rubric is not None and compares and rule.min_pass_rate is None and rule.metric in (None, "judge")
    if not (stopping.has_checks or by_judge or (rule.metric == PREFERENCE and rule.min_pass_rate is None)):
        raise InvalidInput("There is nothing to settle, since no case has a check. Add one, such as --check exact.")
    stopping.full_calls, stopping.subset = full_calls, record.run.partial
    ends: list[int] = []
    for look in looks(manifest.cases):
        ends += [*range(ends[-1] if ends else 0, look, manifest.window_cases)[1:], look]
    manifest.window_ends = ends
