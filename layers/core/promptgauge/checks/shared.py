"""A suite's own checks, which each of its cases has beside its own."""

from collections.abc import Iterable, Iterator

from promptgauge.checks.catalogue import kind_of, validate_check
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.wording import clipped


def with_checks(cases: Iterable[Case], checks: list[CheckSpec]) -> Iterator[Case]:
    reading_expected = [check for check in checks if with_a_value(check) != check]
    for case in cases:
        try:
            for check in reading_expected:
                validate_check(check, case)
        except InvalidInput as invalid:
            title = f"The suite's checks do not fit the case “{clipped(case.name, 120)}”"
            raise InvalidInput(invalid.detail, title=title) from None
        yield _joined(case, checks)


def for_counting(cases: Iterable[Case], checks: list[CheckSpec]) -> Iterator[Case]:
    """Never refuses, so it is fit only for counting calls."""
    filled = list(map(with_a_value, checks))
    return (_joined(case, filled) for case in cases)


def _joined(case: Case, checks: list[CheckSpec]) -> Case:
    own = (check for check in case.checks if check not in checks)
    return case.model_copy(update={"checks": [*checks, *own]}) if checks else case


def with_a_value(check: CheckSpec) -> CheckSpec:
    """An example stands in for the expected text that each case will bring."""
    kind = kind_of(check.type)
    value = kind.example if check.value is None and kind.needs_value else check.value
    return check.model_copy(update={"value": value, "checks": check.checks and list(map(with_a_value, check.checks))})
