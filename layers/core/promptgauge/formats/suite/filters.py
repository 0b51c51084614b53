"""Chooses which of a suite's cases to run."""

from collections.abc import Callable

from promptgauge.formats.problems import Fault
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.syntax.layout import listed
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import Subset
from promptgauge.model.wording import clipped
from promptgauge.templates.render import as_text

Filter = Callable[[Case], bool]
_PATTERN_TIMEOUT_S = 1


def filters_of(request: EvalRequest) -> list[Filter]:
    if request.filter_first_n is not None and request.filter_first_n < 1:
        raise Fault("must be at least 1", "--filter-first-n")
    filters = [_by_metadata(pair) for pair in request.filter_metadata]
    if request.filter_pattern is not None:
        filters.append(_by_pattern(request.filter_pattern))
    if request.filter_case_ids is not None:
        ids = set(request.filter_case_ids)
        filters.append(lambda case: case.id in ids)
    return filters


def subset_of(request: EvalRequest) -> Subset | None:
    """What the filters choose, in words."""
    conditions = [f"with {pair}" for pair in request.filter_metadata]
    conditions += [f"whose names match {request.filter_pattern}"] if request.filter_pattern is not None else []
    conditions += ["that had failed"] if request.filter_case_ids is not None else []
    if not conditions and request.filter_first_n is None:
        return None
    first = request.filter_first_n
    cases = "the cases" if first is None else "the first case" if first == 1 else f"the first {first:,} cases"
    description = clipped(f"{cases} {' and '.join(conditions)}".strip(), 500)
    return Subset(description=description, by_outcome=request.filter_case_ids is not None)


def _by_metadata(pair: str) -> Filter:
    key, equals, wanted = pair.partition("=")
    if not equals:
        raise Fault(f"takes KEY=VALUE, not {pair!r}", "--filter-metadata")
    return lambda case: wanted.strip() in map(as_text, listed(case.metadata.get(key.strip())))


def _by_pattern(source: str) -> Filter:
    import regex

    try:
        pattern = regex.compile(source)
    except regex.error as error:
        raise Fault(f"is not a regular expression: {error}", "--filter-pattern") from None

    def matches(case: Case) -> bool:
        try:
            return pattern.search(case.name, timeout=_PATTERN_TIMEOUT_S) is not None
        except TimeoutError:
            raise Fault(f"took more than {_PATTERN_TIMEOUT_S} s on one case's name", "--filter-pattern") from None

    return matches
