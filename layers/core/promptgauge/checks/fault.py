"""Whether a failure began with what was retrieved, or with the answer made from it."""

from collections.abc import Iterator

from promptgauge.model.results.result import CheckResult, Stage

_FINDS_WHAT_IS_NEEDED = ("retrieval", "context-recall")
_OF_RETRIEVAL = (*_FINDS_WHAT_IS_NEEDED, "context-relevance")
_OF_GENERATION = ("context-faithfulness", "answer-relevance")
_OF_NEITHER = ("latency", "cost")


def at_fault(checks: list[CheckResult]) -> Stage | None:
    """For a failed result. None where its checks cannot tell."""
    # What one turn retrieved says nothing of another's answer.
    turn = next((check.turn for check in checks if check.passed is False), None)
    leaves = list(_leaves([check for check in checks if check.turn == turn]))
    failed = {check.type.removeprefix("not-") for check in leaves if check.passed is False}.difference(_OF_NEITHER)
    if failed.intersection(_OF_RETRIEVAL):
        return "retrieval"
    had_enough = any(check.passed and check.type in _FINDS_WHAT_IS_NEEDED for check in leaves)
    return "generation" if failed.intersection(_OF_GENERATION) or (failed and had_enough) else None


def _leaves(checks: list[CheckResult]) -> Iterator[CheckResult]:
    """Without the failures that a set has forgiven."""
    for check in checks:
        if check.checks:
            yield from (leaf for leaf in _leaves(check.checks) if leaf.passed or not check.passed)
        else:
            yield check
