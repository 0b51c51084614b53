"""What the Evals page needs for a suite's cases and its Run card."""

from typing import Any

from promptgauge.hosting import services
from promptgauge.hosting.http import current_account, current_site
from promptgauge.model.errors import SetupError
from promptgauge.model.suite import Suite
from promptgauge.model.variant import Model
from promptgauge.reports.board import input_of
from promptgauge_web.forms import query, whole_number

FIRST_MODEL = "openrouter/free"


def workbench(suite: Suite) -> dict[str, Any]:
    from promptgauge.checks.catalogue import judge_calls  # the checks and providers are slow to import

    first = services.suites().cases(suite.id)
    return {
        "cases": services.suites().cases(suite.id, query("cases")) if query("cases") else first,
        "input_of": input_of,
        "whole_number": whole_number,
        "status": services.accounts().status(current_account()),
        "settings": current_site().settings,
        "first_model": FIRST_MODEL,
        "has_key": _has_key(),
        # For each model. Only the first page of cases is read, so in a larger suite it is a least.
        "calls": {
            "outputs": (suite.case_count - sum(case.provider_output is not None for case in first.items)),
            "checks": sum(map(judge_calls, first.items)),
            "exact": first.next_cursor is None,
        },
    }


def _has_key() -> bool:
    from promptgauge.providers.catalogue import check_model

    try:
        check_model(Model(id=FIRST_MODEL), current_site().provider_env(), None)
    except SetupError:
        return False
    return True
