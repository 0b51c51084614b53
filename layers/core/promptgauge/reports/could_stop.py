"""Tells a whole run that it could have stopped early. It works from the summary, so it reads no result again."""

from promptgauge.analysis.standing import standing_of
from promptgauge.model.results.comparison import Comparison, VariantComparison
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import Run

_FEWEST_CASES = 40


def could_have_stopped(run: Run, comparison: Comparison | None, rules: GateRules, how: str) -> str | None:
    """`comparison` is against a baseline. Only a saving of half or more is worth a line."""
    summary = run.summary
    if summary is None or run.stop_rule or run.regrade_of or not standing_of(run).covers_suite:
        return None
    verdict = comparison or summary.comparison
    pairs = verdict.comparisons if verdict else []
    total = max([one.graded_cases for one in summary.variants] + [one.cases for one in pairs])
    clear = all(one.verdict != "inconclusive" for one in pairs) if pairs else rules.min_pass_rate is not None
    if total < _FEWEST_CASES or not clear:
        return None
    from promptgauge.analysis.metrics import BOUNDED
    from promptgauge.engine.stopping import Evidence, looks, settled

    if (rules.metric or "pass") not in BOUNDED:
        return None
    for seen in (seen for seen in looks(total) if 2 * seen <= total):
        share = seen / total
        rates = [(one.pass_rate or 0.0, one.graded_cases * share) for one in summary.variants if one.graded_cases]
        evidence = Evidence(seen, total, [_scaled(one, share) for one in pairs], rates, comparison is not None)
        if settled(evidence, rules.min_pass_rate, rules.max_drop):
            return f"{how} would have settled this after about {seen:,} of {total:,} cases."
    return None


def _scaled(one: VariantComparison, share: float) -> dict[float, float]:
    """As if every case that moved had moved by the same amount."""
    up, down = one.improved_count, one.regressed_count
    size = min(abs(one.delta) * one.cases / max(abs(up - down), 1), 1.0)
    return {size: up * share, -size: down * share, 0.0: (one.cases - up - down) * share}
