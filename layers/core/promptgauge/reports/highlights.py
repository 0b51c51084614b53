"""What every view of a run points out, as plain text that each view escapes in its own way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from promptgauge.analysis.gate import comparison_tone
from promptgauge.analysis.standing import Standing, standing_of
from promptgauge.analysis.summary import summary_of
from promptgauge.model.results.comparison import Comparison, VariantComparison
from promptgauge.model.results.result import CheckResult, Result
from promptgauge.model.results.run import RunView
from promptgauge.model.results.summary import Average, Slice, Summary, VariantSummary
from promptgauge.model.wording import amount, cost, count, duration, one_line, percent, split_traceback
from promptgauge.reports.breakdown import breakdown_figures

_ERROR_GROUPS = 5
# These hold the output to the expected text itself, which leaves term coverage nothing to add.
_MATCHING_CHECKS = {"exact", "equals"}


class ErrorGroups(NamedTuple):
    # Each message with its number of results, most frequent first.
    messages: list[tuple[str, int]]
    # Errors that the list leaves out.
    others: int
    # The messages that are a model's own. A judge's or a check's begins by saying so.
    of_models: list[str]
    # By message.
    tracebacks: Mapping[str, str] = {}


@dataclass(frozen=True)
class VariantHighlights:
    summary: VariantSummary
    # Without those that have nothing wrong.
    worst: list[Result]
    # Each case's name, how often it passed, and the position of a failure.
    flaky: list[tuple[str, str, int]]


class Highlights(NamedTuple):
    summary: Summary
    sentence: str
    # A verdict, or else how the results went.
    tone: str
    tally: str
    notes: list[str]
    variants: list[VariantHighlights]
    errors: ErrorGroups


def highlights_of(view: RunView, comparison: Comparison | None = None) -> Highlights:
    """`comparison` is against a baseline."""
    summary, standing = summary_of(view), standing_of(view.run)
    positions = [position for variant in summary.variants for position in variant.worst_positions]
    notable = fetch(view, positions + [case.position for variant in summary.variants for case in variant.flaky])
    errors = summary.errors + summary.judge_errors
    return Highlights(
        summary,
        *_headline(standing, summary, comparison or summary.comparison),
        _tally(summary),
        _notes(standing, summary),
        [_variant(variant, notable) for variant in _without_idle_figures(view, summary.variants)],
        _error_groups(view, errors) if errors else ErrorGroups([], 0, []),
    )


def comparison_notes(comparison: Comparison) -> list[str]:
    several = len(comparison.comparisons) > 1
    own = [f"{one.candidate}: {note}" if several else note for one in comparison.comparisons for note in one.notes]
    return own + comparison.notes


def variant_figures(variant: VariantSummary, summary: Summary, *, brief: bool = False) -> Iterator[tuple[str, str]]:
    """A label and its text for each figure that can matter, but the pass rate. `brief` leaves out their spreads."""
    if variant.mean_score is not None and variant.min_score is not None and variant.max_score is not None:
        score = Average(mean=variant.mean_score, min=variant.min_score, max=variant.max_score, count=variant.graded)
        if not (_pass_or_fail(score) and percent(score.mean) == percent(variant.pass_rate)):
            yield "Score", _average(score, variant, brief)
    # With no weights and no model-graded checks it would only repeat the score.
    if variant.assertion_score and percent(variant.assertion_score.mean) != percent(variant.mean_score):
        yield "Assertions", _average(variant.assertion_score, variant, brief)
    terms = None if brief and variant.graded else variant.term_coverage
    averages = [("Judge", variant.judge_score), ("Term coverage", terms)]
    yield from ((label, _average(average, variant, brief)) for label, average in averages if average)
    if variant.faults:
        yield "At fault", ", ".join(f"{stage} {failures:,}" for stage, failures in variant.faults.items())
    yield from breakdown_figures(variant)
    fields = {field.path for field in variant.fields}
    for name, average in (metric for metric in variant.metrics.items() if metric[0] not in fields):
        of_all = (one.metrics[name] for one in summary.variants if name in one.metrics)
        unit = "share" if all(0 <= one.min <= one.max <= 1 for one in of_all) else "number"
        yield name, _average(average, variant, brief, unit)
    if (tries := len(variant.pass_all)) > 1:
        all_pass, any_passes = percent(variant.pass_all[-1]), percent(variant.pass_any[-1])
        yield "Repeats", f"{all_pass} pass all {tries} tries, {any_passes} at least one"
    if variant.judge_errors:
        yield "Judge errors", f"{variant.judge_errors:,} of {variant.total:,}"
    if variant.truncated:
        yield "Cut off", f"{variant.truncated:,} of {variant.total:,} reached the token limit"
    if (latency := variant.latency_ms) and latency.max:
        ranks = ("p50", "p95") if brief else ("p50", "p95", "p99")
        yield "Latency", ", ".join(f"{rank} {duration(getattr(latency, rank))}" for rank in ranks)
    if usage := ", ".join(_usage(variant)):
        yield "Usage", usage


def slice_figure(one: Slice) -> str:
    if one.pass_rate is None:
        return f"judge {percent(one.mean_judge_score)} on {one.judged:,}"
    return f"{percent(one.pass_rate)} of {one.graded:,}"


def weakest_slices(variant: VariantSummary, limit: int) -> list[Slice]:
    """Those that do worse than the variant as a whole. Without checks, they go by the judge's score."""
    overall = variant.pass_rate or 0.0
    return [one for one in variant.slices[:limit] if one.pass_rate is None or one.pass_rate < overall]


def fetch(view: RunView, positions: Iterable[int]) -> dict[int, Result]:
    wanted = sorted(set(positions))
    return {result.position: result for _, result in view.at(wanted)} if wanted else {}


def regressions(candidate: RunView, one: VariantComparison, limit: int) -> list[tuple[int, Result]]:
    """The results that fell furthest, each with the position of its partner in the baseline."""
    shown = one.regressed_positions[:limit]
    results = fetch(candidate, (after for _, after in shown))
    return [(before, results[after]) for before, after in shown if after in results]


def leading_score(result: Result) -> float | None:
    """The score that a result is ranked by."""
    scores = (result.score, result.judge_score, result.term_coverage)
    return None if result.status in ("error", "pending") else next((one for one in scores if one is not None), None)


def marked_output(result: Result) -> str:
    """For a view that shows only how an output begins."""
    return f"[cut off] {result.output}" if result.truncated else result.output or ""


def reason_of(result: Result) -> str:
    """Why a result is less than perfect, as far as it says."""
    if result.status == "error":
        error = result.error or next(_check_errors(result.checks), "A check could not reach a verdict.")
        return split_traceback(error)[0]
    short = [check for check in result.checks if check.passed is False]
    short = short or [check for check in result.checks if check.score is not None and check.score < 1]
    reasons = "; ".join(map(titled, short))
    return blame(result) + (reasons or result.judge_reason or "")


def titled(check: CheckResult) -> str:
    return f"{check.title}: {split_traceback(check.reason)[0]}" if check.reason else check.title


def traceback_of(result: Result) -> str:
    """That of the first script that crashed on it, if any did."""
    texts = (result.error or "", *(check.error or check.reason for check in result.checks))
    return next(filter(None, (split_traceback(text)[1] for text in texts)), "")


def blame(result: Result) -> str:
    turn = f"First failed at turn {result.failing_turn}. " if result.failing_turn else ""
    return turn + (f"{result.fault.capitalize()} is at fault. " if result.fault else "")


def _headline(standing: Standing, summary: Summary, verdict: Comparison | None) -> tuple[str, str]:
    """Why the run is unfinished; or else the verdict; or how many passed. Then the tone of that."""
    if not standing.finished:
        return standing.gaps[0], standing.tone
    if pick := standing.run.pick:
        return pick.reason, "failed" if pick.winner is None else "incomplete" if standing.gaps else "better"
    if verdict:
        tone = comparison_tone(verdict)
        return verdict.sentence, "incomplete" if standing.gaps and tone != "worse" else tone
    if graded := summary.passed + summary.failed:
        missing = f"; only {graded:,} of {summary.total:,} scored" if graded < summary.total else ""
        return f"{summary.passed:,} of {count(graded, 'graded result')} passed{missing}.", standing.tone
    if summary.ungraded:
        return f"{count(summary.ungraded, 'output')}, with no checks to pass or fail.", standing.tone
    return "Nothing was graded.", standing.tone


def _variant(variant: VariantSummary, notable: dict[int, Result]) -> VariantHighlights:
    lowest = (notable[position] for position in variant.worst_positions if position in notable)
    worst = [result for result in lowest if result.status == "failed" or leading_score(result) not in (None, 1)]
    flaky = []
    for case in variant.flaky:
        name = notable[case.position].case_name if case.position in notable else case.case_id
        flaky.append((name, f"passed {case.passed} of {case.graded}", case.position))
    return VariantHighlights(variant, worst, flaky)


def _tally(summary: Summary) -> str:
    parts = [f"{summary.passed:,} passed", f"{summary.failed:,} failed"]
    parts += [count(summary.errors, "error")] if summary.errors or not summary.judge_errors else []
    parts += [f"{number:,} {name}" for name in ("ungraded", "pending") if (number := getattr(summary, name))]
    besides = [count(summary.judge_errors, "judge error")] if summary.judge_errors else []
    besides += [f"{summary.truncated:,} cut off at the token limit"] if summary.truncated else []
    return "; ".join([f"{count(summary.total, 'result')}: {', '.join(parts)}", *besides])


def _notes(standing: Standing, summary: Summary) -> list[str]:
    run = standing.run
    notes = [*filter(None, [run.error]), *standing.caveats[len(standing.gaps) :], *run.notes]
    if run.judge_model and (summary.passed + summary.failed or any(one.judge_score for one in summary.variants)):
        # Beside a rubric, passes and failures may be the work of checks that need no judge.
        failed_throughout = summary.judge_errors and not any(one.judge_score for one in summary.variants)
        notes += [] if failed_throughout else [f"Judged by {run.judge_model}."]
    return notes


def _error_groups(view: RunView, total: int) -> ErrorGroups:
    """Only one result of each group is read."""
    counts: Counter[tuple[bool, int]] = Counter()
    positions: dict[tuple[bool, int], int] = {}
    for row in view.scores():
        for group in ((False, row.error_digest), (True, row.judge_error_digest)):
            if group[1]:
                counts[group] += 1
                positions.setdefault(group, row.position)
    common = counts.most_common(_ERROR_GROUPS)
    results = fetch(view, (positions[group] for group, _ in common))
    messages, of_models, tracebacks = [], [], {}
    for (of_judge, digest), number in common:
        if result := results.get(positions[of_judge, digest]):
            message = one_line(f"Judge: {result.judge_error}" if of_judge else reason_of(result), 400)
            messages.append((message, number))
            tracebacks[message] = traceback_of(result)
            of_models += [message] if result.output is None else []
    return ErrorGroups(messages, total - sum(number for _, number in messages), of_models, tracebacks)


def _check_errors(checks: list[CheckResult]) -> Iterator[str]:
    for check in checks:
        if check.error:
            yield f"{check.title}: {check.error}"
        yield from _check_errors(check.checks or [])


def _without_idle_figures(view: RunView, variants: list[VariantSummary]) -> list[VariantSummary]:
    first = next(view.cases(), None) if any(one.term_coverage and one.graded for one in variants) else None
    if first and any(check.type in _MATCHING_CHECKS for check in first.checks):
        return [one.model_copy(update={"term_coverage": None}) for one in variants]
    return variants


def _pass_or_fail(average: Average) -> bool:
    return {average.min, average.max} <= {0, 1}


def _average(average: Average, variant: VariantSummary, brief: bool, unit: str = "share") -> str:
    mean, low, high = (amount(value, unit) for value in (average.mean, average.min, average.max))
    spread = "" if brief or (unit == "share" and _pass_or_fail(average)) else f", min {low}, max {high}"
    scored = "" if brief and average.count == variant.total else f" ({average.count:,} of {variant.total:,} scored)"
    return f"mean {mean}{spread}{scored}"


def _usage(variant: VariantSummary) -> Iterator[str]:
    if variant.total_tokens:
        yield count(variant.total_tokens, "token")
    if variant.cost_usd or (variant.cost_usd is not None and variant.total_tokens):
        part = f" ({variant.priced:,} of {variant.total:,} priced)" if variant.priced < variant.total else ""
        yield cost(variant.cost_usd) + part
    if variant.judge_cost_usd is not None:
        yield f"judge {cost(variant.judge_cost_usd)}"
    if variant.cached:
        yield f"{variant.cached:,} cached"
