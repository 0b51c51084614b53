"""Makes a case of any result, with the answer that it should have had."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.suite import MAX_NAME_CHARS, Suite
from promptgauge.model.results.result import Result
from promptgauge.model.wording import clipped
from promptgauge.runs.view import StoredRun
from promptgauge.suites.requests import CaseRequest, SuiteRequest, parse
from promptgauge_web.forms.case_fields import fields_of, texts_of
from promptgauge_web.forms.form import Form, sent_form
from promptgauge_web.rendering.replies import HttpReply, link, page, redirect, suite_address
from promptgauge_web.routes.results import position_in
from promptgauge_web.views.case_list import page_before

router = Router()

_ADDRESS = "/app/evals/<suite_id>/runs/<run_id>/results/<position>/case"
# An answer up to this long is taken for a label, which can be matched without a judge.
_LABEL_CHARS = 40


@router.get(_ADDRESS)
@needs("editor")
def offer_case(suite_id: str, run_id: str, position: str, sent: Form | None = None) -> HttpReply:
    view, case, result = _read(suite_id, run_id, position)
    own = services.suites().get(suite_id)
    others = [suite for suite in services.suites().page().items if suite.id != own.id]
    return page(
        "runs/result_to_case.html",
        sent=sent,
        run=view.run,
        result=result,
        values=texts_of(_draft(case, result, own)),
        suites=[suite for suite in (own, *others) if not suite.source],
        own=own,
    )


@router.post(_ADDRESS)
def add_case(suite_id: str, run_id: str, position: str) -> HttpReply:
    (view, case, result), form, suites = _read(suite_id, run_id, position), sent_form("case"), services.suites()
    with form.attempt():
        conversation = {"turns": case.turns, "simulatedUser": case.simulated_user, "threshold": case.threshold}
        request = parse(CaseRequest, fields_of(form.typed) | conversation)
        target = form.text("suite") or suites.create(_suite_like(view, result)).id
        form.typed["suite"] = target  # so that a second try makes no second suite
        suites.copy_case(suite_id, target, request)
        return redirect(link(suite_address(target), "cases", done="case-added", cases=page_before(target)))
    return offer_case(suite_id, run_id, position, form)


def _read(suite_id: str, run_id: str, position: str) -> tuple[StoredRun, Case, Result]:
    number = position_in(position)
    view = services.runs().view(suite_id, run_id)
    return view, *view.one(number)


def _draft(case: Case, result: Result, suite: Suite) -> Case:
    """It keeps the checks that a server can run, and gains one that reads the answer if none does."""
    from promptgauge.checks.catalogue import kind_of, local_only  # slow to import

    answer = case.expected or result.output or ""
    checks = [check for check in case.checks if not local_only(Case(id="", name="", checks=[check]))]
    if answer and not any(check.value is None and kind_of(check.type).needs_value for check in checks):
        checks.append(CheckSpec(type="exact" if len(answer) <= _LABEL_CHARS else "factuality"))
    checks = [check for check in checks if check not in suite.checks]
    name = clipped(case.name, MAX_NAME_CHARS)
    return case.model_copy(update={"name": name, "expected": answer, "checks": checks, "aliases": {}})


def _suite_like(view: StoredRun, result: Result) -> SuiteRequest:
    prompt = view.spec.prompt_of(result)
    fields: dict[str, object] = {"name": clipped(f"Cases from {view.run.suite_name}", MAX_NAME_CHARS)}
    if prompt.template:
        fields["promptTemplate"] = prompt.template
    if (prompt.messages or prompt.system) and not prompt.function and services.plan().several_prompts:
        fields["prompts"] = [prompt]
    return parse(SuiteRequest, fields)
