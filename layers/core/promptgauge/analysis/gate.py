"""Decides whether a run may merge, and with which exit code."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Literal

from promptgauge.analysis.metrics import BOUNDED, PREFERENCE
from promptgauge.analysis.standing import Tone, standing_of
from promptgauge.checks.arithmetic import TOLERANCE
from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.comparison import Comparison, Gap, Metric, VariantComparison
from promptgauge.model.results.run import Run
from promptgauge.model.results.summary import Summary, VariantSummary
from promptgauge.model.wording import amount, change, count, percent

GateStatus = Literal["held", "failed", "incomplete", "ungraded"]
EXIT_CODES: dict[GateStatus, int] = {"held": 0, "failed": 100, "incomplete": 101, "ungraded": 0}

_TONES: dict[GateStatus, Tone] = {"held": "passed", "failed": "failed", "incomplete": "incomplete", "ungraded": "note"}
_MISSING = "The comparison with the baseline is missing cases or variants."
_FEW_PAIRS = "Under half of this run's cases pair with the baseline, so it says little about them."
_NEW_BASELINE = "To make a new baseline, run the suite without --baseline."
_GAPS: dict[Gap, str] = {
    "judge-order": "The judge changed its answer with the order on every pair, so it can tell nothing. Use another.",
    "new-cases": f"{_FEW_PAIRS} Add --min-pass-rate to hold the rest to a standard. {_NEW_BASELINE}",
    "ungraded-cases": f"{_FEW_PAIRS} The rest are graded on one side only. {_NEW_BASELINE}",
}

# Whether a condition was met, and the sentence that says so.
_Finding = tuple[bool, str]


@dataclass(frozen=True)
class Gate:
    outcome: GateStatus
    reasons: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    @property
    def headline(self) -> str:
        return "Nothing was graded" if self.outcome == "ungraded" else f"Gate {self.outcome}"

    @property
    def tone(self) -> Tone:
        return _TONES[self.outcome]


def check_gate(
    min_pass_rate: float | None, max_drop: float | None, *, has_baseline: bool, metric: Metric = "pass"
) -> None:
    """Refuses settings that make no sense, so that it can be done before any call."""
    is_share = metric in (*BOUNDED, PREFERENCE)
    if max_drop is not None and not is_share and not 0 <= max_drop < inf:
        raise InvalidInput(f"--max-drop must be 0 or more, in the metric's own unit, not {max_drop:g}.")
    for flag, share in (("--min-pass-rate", min_pass_rate), ("--max-drop", max_drop if is_share else None)):
        if share is not None and not 0 <= share <= 1:
            hint = f" For {share:g}%, give {share / 100:g}." if 1 < share <= 100 else ""
            raise InvalidInput(f"{flag} must be from 0 to 1, not {share:g}.{hint}")
    if max_drop is not None and not has_baseline:
        raise InvalidInput("--max-drop needs a --baseline to measure the drop from.")


def apply_gate(
    run: Run,
    *,
    min_pass_rate: float | None = None,
    comparison: Comparison | None = None,
    max_drop: float | None = None,
) -> Gate:
    """`comparison` is against the baseline. With neither it nor a minimum, every graded result must pass."""
    check_gate(
        min_pass_rate, max_drop, has_baseline=comparison is not None, metric=comparison.metric if comparison else "pass"
    )
    summary = run.summary
    if summary is None or not summary.total:
        return Gate("failed", ["The run has no results to look at."])
    if run.stop_rule and run.stop_rule.pick:
        return _pick_gate(run)
    findings = []
    # A variant with no results was named by no case, or the run stopped before it, which is a gap.
    for variant in (variant for variant in summary.variants if variant.total):
        if finding := _on_its_own(variant, min_pass_rate, comparison, stopped=run.stopped_early is not None):
            findings.append((finding[0], _about(variant.name, summary, finding[1])))
    standing = standing_of(run)
    gaps = standing.gaps.copy()
    if comparison:
        findings.extend(_against_baseline(comparison, max_drop, summary))
        gaps += _gaps(comparison, new_cases_held=bool(min_pass_rate))
        scored = any(one.baseline_mean or one.candidate_mean for one in _with_verdicts(comparison))
        if _zero_is_worst(comparison) and not scored and not gaps:
            gaps.append("Every paired case scores 0 in both runs, so none could have become worse.")
    if failures := [reason for met, reason in findings if not met]:
        return Gate("failed", failures + gaps)
    if gaps:
        return Gate("incomplete", gaps)
    if not (comparison or summary.passed + summary.failed):
        expected = any(variant.term_coverage for variant in summary.variants)
        advice = " The cases have expected answers: add --check exact, or another check." if expected else ""
        return Gate("ungraded", [f"There are no checks, so nothing could pass or fail.{advice}"])
    return Gate("held", [reason for _, reason in findings] + standing.caveats)


def comparison_gate(comparison: Comparison) -> Gate:
    """What a verdict alone would mean for a merge. Its reasons are only the gaps, which the verdict does not say."""
    gaps = _gaps(comparison, new_cases_held=False)
    if not all(_not_worse(one, comparison)[0] for one in _with_verdicts(comparison)):
        return Gate("failed", gaps)
    return Gate("incomplete" if gaps else "held", gaps)


def comparison_tone(comparison: Comparison) -> str:
    """Its verdict, unless that would look better than the gate does."""
    outcome = comparison_gate(comparison).outcome
    return comparison.verdict if outcome == "held" else "worse" if outcome == "failed" else "incomplete"


def _pick_gate(run: Run) -> Gate:
    gaps = standing_of(run).gaps
    if run.pick is None:
        return Gate("incomplete", [*gaps, "The race did not finish, so nothing was picked."])
    return Gate("failed" if run.pick.winner is None else "incomplete" if gaps else "held", [*gaps, run.pick.reason])


def _about(name: str, summary: Summary, sentence: str) -> str:
    return f"{name}: {sentence}" if len(summary.variants) > 1 else sentence[0].upper() + sentence[1:]


def _on_its_own(
    variant: VariantSummary, minimum: float | None, comparison: Comparison | None, *, stopped: bool
) -> _Finding | None:
    rate = variant.pass_rate
    if rate is None:
        if not variant.ungraded:
            return False, "nothing was graded, because no result reached a verdict."
        if minimum is not None:
            return False, "nothing was graded, so there is no pass rate. Add a check."
        return None if comparison else (True, "there are no checks, so nothing could fail.")
    basis = f"{variant.graded:,} of {variant.total:,}"
    basis = f" That rests on the {basis} results that were graded." if variant.graded < variant.total else ""
    if minimum is not None:
        met = rate >= minimum - TOLERANCE
        if met and stopped and (low := (variant.pass_rate_interval or (0.0,))[0]) < minimum - TOLERANCE:
            return False, f"at the stop, the pass rate was still open and may be as low as {percent(low)}."
        shown = percent(rate) if met or percent(rate) != percent(minimum) else f"{rate:.4%}"
        against = f"{'meets' if met else 'is below'} the minimum of {minimum * 100:g}%"
        return met, f"the pass rate of {shown} {against}.{basis}"
    if comparison:
        return None
    if variant.failed:
        return False, f"{variant.failed:,} of {count(variant.graded, 'graded result')} failed."
    return True, f"every graded result passed.{basis}"


def _against_baseline(comparison: Comparison, max_drop: float | None, summary: Summary) -> Iterator[_Finding]:
    for name in comparison.unmeasured:
        yield False, _about(name, summary, "no graded case could be paired with the baseline.")
    for one in _with_verdicts(comparison):
        met, sentence = _not_worse(one, comparison) if max_drop is None else _drop_ruled_out(one, comparison, max_drop)
        yield met, _about(one.candidate, summary, sentence)


def _with_verdicts(comparison: Comparison) -> list[VariantComparison]:
    return [] if "chosen-cases" in comparison.gaps else comparison.comparisons


def _zero_is_worst(comparison: Comparison) -> bool:
    return comparison.unit == "share" and not comparison.lower_is_better


def _not_worse(one: VariantComparison, comparison: Comparison) -> _Finding:
    # So few cases may be unable to reach a verdict however badly they go.
    if one.verdict == "inconclusive" and not one.improved_count and 2 * one.regressed_count >= one.cases:
        return False, f"{one.regressed_count:,} of {count(one.cases, 'paired case')} regressed, and none improved."
    if one.verdict == "inconclusive" and one.regressed_count and not one.candidate_mean and _zero_is_worst(comparison):
        return False, f"{count(one.regressed_count, 'case')} regressed, and now every paired case scores 0."
    met = one.verdict != "worse"
    extent = f", on the {one.cases:,} of {one.cases + one.unpaired:,} cases that pair" if one.unpaired else ""
    return met, f"the result is {'not shown to be ' if met else ''}worse than the baseline{extent}."


def _drop_ruled_out(one: VariantComparison, comparison: Comparison, max_drop: float) -> _Finding:
    unit, lower = comparison.unit, comparison.lower_is_better
    worst = one.interval[lower]
    met = (worst if lower else -worst) <= max_drop + TOLERANCE * (1 if unit == "share" else max_drop)
    move, far = ("rise", "high") if lower else ("drop", "low")
    size = f"{max_drop * 100:g} points" if unit == "share" else amount(max_drop, unit)
    return met, (
        f"a {move} of more than {size} is {'' if met else 'not '}ruled out; "
        f"on {count(one.cases, 'paired case')} the change may be as {far} as {change(worst, unit)}."
    )


def _gaps(comparison: Comparison, *, new_cases_held: bool) -> list[str]:
    sentences = _GAPS | {"chosen-cases": comparison.sentence}
    gaps = (gap for gap in comparison.gaps if not (gap == "new-cases" and new_cases_held))
    return list(dict.fromkeys(sentences.get(gap, _MISSING) for gap in gaps))
