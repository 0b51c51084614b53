"""What the Evals page needs for a suite's cases and its Run card."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from promptgauge.http import services
from promptgauge.http.request import current_backend
from promptgauge.model.errors import InvalidInput, SetupError
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.inputs.variant import Model, Prompt
from promptgauge.reports.html.board import input_of
from promptgauge.suites.suites import aliases_of
from promptgauge.templates.prompts import prompt_variables
from promptgauge_web.forms.form import whole_number
from promptgauge_web.views.case_list import case_list, list_place, take

FIRST_MODEL = "openrouter/free"
# The Run card is drawn on every visit, so it speaks for only this much of a larger suite.
_CASES_READ, _BYTES_READ = 2000, 4 << 20
# Also where a `default` or an `if` guards it, so that it is sent without being needed.
_NAMES_INPUT = re.compile(r"\{[{%][^{}]{0,200}\binput\b")


def workbench(suite: Suite) -> dict[str, Any]:
    from promptgauge.checks.catalogue import judge_calls  # the checks and providers are slow to import
    from promptgauge.checks.shared import for_counting

    read, unread = take(services.suites().cases_from(suite.id), _CASES_READ, _BYTES_READ)
    asked = [case for case in read if case.provider_output is None]
    prompts = suite.prompts_in_use
    needed = _needed_by(prompts)
    sends_input = any(_NAMES_INPUT.search(prompt.model_dump_json()) for prompt in prompts)
    return {
        "case_list": case_list(suite.id),
        "place": list_place(),
        "input_of": input_of if sends_input or not needed else partial(_sent_part, needed),
        "whole_number": whole_number,
        "status": services.account_status(),
        "settings": current_backend().settings,
        "run_fields": _last_run_fields(suite),
        "has_key": _has_key(),
        "cases_read": len(read),
        "blanks": {name: blank for name in needed if (blank := [case for case in asked if _is_blank(case, name)])},
        "unsent": [] if sends_input else [case for case in asked if _has_input_apart_from(case, needed)],
        # For each model. In a larger suite it is a least.
        "calls": {
            "outputs": suite.case_count - len(read) + len(asked),
            "checks": sum(map(judge_calls, for_counting(read, suite.checks))),
            "exact": unread is None,
        },
    }


def _needed_by(prompts: list[Prompt]) -> list[str]:

    with suppress(InvalidInput):  # the page on which a template is mended must still open
        return sorted({name for prompt in prompts for name in prompt_variables(prompt)})
    return []


def _is_blank(case: Case, name: str) -> bool:
    return case.variables.get(name) in (None, "")


def _has_input_apart_from(case: Case, needed: list[str]) -> bool:
    return not _is_blank(case, "input") and not any(aliases_of(case).get(name) == "input" for name in needed)


def _sent_part(needed: list[str], case: Case) -> str:
    variables = {name: value for name, value in case.variables.items() if name in needed}
    return input_of(case.model_copy(update={"variables": variables}) if variables else case)


def _last_run_fields(suite: Suite) -> dict[str, str]:
    """The Run form as it was last sent. A regrade did not come from it."""
    runs = services.runs().page(suite.id, limit=1)
    while runs.next_cursor and runs.items[0].regrade_of:
        runs = services.runs().page(suite.id, runs.next_cursor, limit=1)
    if not runs.items:
        return {"models": first_model()}
    run = runs.items[0]
    view = services.runs().view(suite.id, run.id)
    spec, rule = view.spec, run.stop_rule
    return {
        "models": ", ".join(run.models),
        "judgeModel": run.judge_model or "",
        "repeat": str(spec.repeat) if spec.repeat > 1 else "",
        "maxCostUsd": f"{Decimal(str(spec.max_cost_usd)).normalize():f}" if spec.max_cost_usd else "",
        "stopEarly": "1" if rule and not rule.pick else "",
        "pick": "1" if rule and rule.pick else "",
        "minPassRate": f"{rule.min_pass_rate:g}" if rule and rule.min_pass_rate is not None else "",
        "sample": str(view.record.sample or ""),
    }


def first_model() -> str:
    """What a form offers until another has been chosen."""
    from promptgauge.providers.catalogue import keyless_model

    with suppress(SetupError):
        return keyless_model(current_backend().provider_env()) or FIRST_MODEL
    return FIRST_MODEL


def _has_key() -> bool:
    from promptgauge.providers.catalogue import check_model

    try:
        check_model(Model(id=first_model()), current_backend().provider_env(), None)
    except SetupError:
        return False
    return True
