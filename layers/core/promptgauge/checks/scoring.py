"""Runs a case's checks on an output, and the rubric's judge."""

import re
from collections.abc import Iterator
from dataclasses import replace

from promptgauge.checks.arithmetic import reaches, weighted_mean
from promptgauge.checks.catalogue import NOT, build, checks_of, contest_checks, is_deterministic
from promptgauge.checks.check import CheckVerdict, NoVerdict, quoted
from promptgauge.checks.check_input import CheckInput
from promptgauge.checks.deterministic.words import term_coverage
from promptgauge.checks.fault import at_fault
from promptgauge.checks.json_values import parse_json
from promptgauge.checks.judge import INVALID_PAYLOAD, InvalidVerdict, Judge
from promptgauge.checks.judged.graded import judge_by_rubric
from promptgauge.checks.metrics import metrics_of
from promptgauge.checks.secrets import filled, without_secrets
from promptgauge.model.errors import CallFailed, InvalidInput
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Private, Variant
from promptgauge.model.results.result import CheckResult, Result
from promptgauge.model.results.run import Contest
from promptgauge.sandbox.errors import ScriptFailed, ScriptUnusable
from promptgauge.sandbox.references import is_local
from promptgauge.templates.render import as_text

# Stands in for a result's checks when the model's or the case's transform has failed.
TRANSFORM = "transform"
_SERVICE = re.compile(r"https?(://|$)")
_OWN_CODE = ("echo", "exec:", "file://", "function:")
# Their reasons are a script's or a judge's own words. The others quote their values, in pieces.
_OWN_WORDS = ("javascript", "python", "llm-rubric", "factuality", "g-eval", "model-graded-closedqa", "criteria")
_NO_VERDICT = (ScriptUnusable, NoVerdict, InvalidVerdict, CallFailed, InvalidInput)


async def grade(
    result: Result,
    case: Case,
    variant: Variant,
    local: LocalAccess | None,
    judge: Judge | None,
    rubric: str | None,
    contest: Contest | None = None,
) -> None:
    """Settles whatever is still open. With no `judge`, what needs one stays pending.

    Makes one call at a time. If `judge` raises anything but a failed call, the verdicts so far stay in `result`.
    """
    text = (result.output or "") if result.raw_output is None else result.raw_output
    subject = CheckInput(text, text, result, case, variant, local, judge, contest=contest)
    if result.status == "pending":
        if contest and judge and any(spec.type.endswith("max-score") for spec in contest_checks(case)):
            await _score_rivals(subject, contest)
        await _score(subject)
    if judge and rubric and is_unfinished(result, rubric):
        try:
            mark = await judge_by_rubric(subject.holding(result.output), rubric)
            result.judge_score, result.judge_reason = mark.score, without_secrets(mark.reason, local)
        except InvalidVerdict:
            result.judge_error = INVALID_PAYLOAD
        except CallFailed as error:
            result.judge_error = error.detail


async def as_transformed(reply: Result, case: Case, variant: Variant, local: LocalAccess | None) -> str:
    """The reply's text after its model's transform, but not the case's."""
    text = reply.output or ""
    if not variant.model.transform:
        return text
    case = case.model_copy(update={"transform": None, "simulated_user": None})
    return (await _transformed(CheckInput(text, text, reply.model_copy(), case, variant, local, None))).text


def is_unfinished(result: Result, rubric: str | None) -> bool:
    if result.status == "pending":
        return True
    if not rubric or result.output is None or result.judge_score is not None or result.judge_error is not None:
        return False
    # An output whose transform met an error is not the one to judge.
    return not (result.checks and result.checks[0].type == TRANSFORM and result.checks[0].passed is None)


def reopen(result: Result) -> None:
    """Makes errored checks and a failed rubric judge pending again. A failed model call is left to the caller."""
    result.judge_error = None
    if result.output is not None and result.status == "error":
        for check in _all(result.checks):
            check.error = None
        result.status, result.error = "pending", None


async def _score_rivals(subject: CheckInput, contest: Contest) -> None:
    """Settles every variant's own checks, once, for `max-score` to rank by."""
    import asyncio

    async with contest.shared.setdefault("rivals", asyncio.Lock()):
        for rival in contest.results:
            if rival.status == "pending" and rival.output is not None:
                text = rival.output if rival.raw_output is None else rival.raw_output
                variant = contest.by_name[rival.variant]
                await _score(replace(subject, output=text, text=text, result=rival, variant=variant), alone=True)
            if rival.position == subject.result.position:
                subject.result.checks = [check.model_copy(deep=True) for check in rival.checks]


async def _score(subject: CheckInput, *, alone: bool = False) -> None:
    result, case = subject.result, subject.case
    specs = checks_of(case)
    whole = subject
    try:
        subject = await _transformed(subject)
    except ScriptFailed as error:
        result.checks = [CheckResult(type=TRANSFORM)]
        _note(result.checks[0], error, subject.local)
        _conclude(result, [CheckSpec(type=TRANSFORM)], None)
        return
    if case.expected:
        result.term_coverage = term_coverage(case.expected, result.output or "")
    if not result.checks or result.checks[0].type == TRANSFORM:
        result.checks = [_blank(spec) for spec in specs]
        for number, check in zip(_turn_numbers(case), result.checks, strict=False) if case.turns else ():
            check.turn = number
    try:
        for spec, check in zip(specs, result.checks, strict=True):
            if not (alone and spec in contest_checks(case)):
                await _run(spec, check, whole if check.turn else subject)
    finally:
        _conclude(result, specs, case.threshold)


async def _transformed(subject: CheckInput) -> CheckInput:
    result, own_text = subject.result, subject.text
    if calls := result.tool_calls:
        # As in promptfoo: the calls alone, or the whole message when it also has text.
        only_calls = not own_text or parse_json(own_text) == calls
        subject = subject.holding(
            calls if only_calls else {"role": "assistant", "content": own_text, "tool_calls": calls}
        )
    elif (result.structured or _replies_with_data(subject.variant, subject.case, subject.local)) and isinstance(
        data := parse_json(own_text), dict | list
    ):
        subject = subject.holding(data)
    # With a simulated user the output is the whole dialogue, whose replies have each been transformed.
    if subject.variant.model.transform and not subject.case.simulated_user:
        subject = await subject.transformed(subject.variant.model.transform)
    subject.reply = subject.output
    if subject.case.transform:
        subject = await subject.transformed(subject.case.transform)
    if result.raw_output is not None or subject.variant.model.transform or subject.case.transform:
        result.output, result.raw_output = subject.text, None if subject.text == own_text else own_text
    return subject


def _replies_with_data(variant: Variant, case: Case, local: LocalAccess | None) -> bool:
    """As in promptfoo, these reach scripts parsed: a service's whole body, and a vendor's reply to a schema."""
    model = variant.model
    private = local.bound.get(model.binding) if local and model.binding else None
    config = model.config | private.settings if isinstance(private, Private) else model.config
    if _SERVICE.match(model.id):
        return not config.keys() & {"transformResponse", "responseParser"}
    form = (config | variant.prompt.config | (case.settings or {})).get("response_format")
    return isinstance(form, dict) and form.get("type") == "json_schema" and not model.id.startswith(_OWN_CODE)


def _turn_numbers(case: Case) -> list[int]:
    """The turn of each of the checks with which `checks_of` begins."""
    return [number for number, turn in enumerate(case.turns or (), 1) for _ in turn.checks]


def _blank(spec: CheckSpec) -> CheckResult:
    inner = [_blank(inner) for inner in spec.checks] if spec.checks else None
    return CheckResult(type=spec.type, name=spec.display_name or _code_name(spec) or spec.metric, checks=inner)


def _code_name(spec: CheckSpec) -> str | None:
    if not (
        spec.type.endswith("function") or (spec.type.endswith(("python", "javascript")) and is_local(str(spec.value)))
    ):
        return None
    name = re.split(r"[/\\]|check:", str(spec.value))[-1]
    return None if name.startswith("lambda") else name


async def _run(spec: CheckSpec, check: CheckResult, subject: CheckInput) -> None:
    if not _is_pending(check) or not (subject.judge or spec.checks or is_deterministic(spec)):
        return
    try:
        if check.turn:
            from promptgauge.checks.turns import at_turn

            subject = await _transformed(at_turn(subject, check.turn))
        if spec.transform:
            subject = await subject.transformed(spec.transform)
        if spec.checks and check.checks:
            for inner_spec, inner in zip(spec.checks, check.checks, strict=True):
                await _run(inner_spec, inner, subject)
            if any(map(_is_pending, check.checks)):
                return
            verdict = (_best if spec.type.endswith("any-of") else _combine)(spec.checks, check.checks, spec.threshold)
        else:
            verdict = await _decide(spec, subject)
    except (ScriptFailed, *_NO_VERDICT) as error:
        _note(check, error, subject.local, spec)
        return
    if spec.type.startswith(NOT):
        verdict = verdict.negated()
    check.passed, check.score, check.reason = verdict.passed, verdict.score, verdict.reason
    if verdict.metrics:
        check.metrics = {without_secrets(name, subject.local, spec): value for name, value in verdict.metrics.items()}
    if verdict.parts:
        check.parts, check.feedback = list(verdict.parts), without_secrets(verdict.feedback, subject.local, spec)


async def _decide(spec: CheckSpec, subject: CheckInput) -> CheckVerdict:
    check = build(filled(spec, subject.case, subject.local), subject.case)
    verdict = await check.decide(subject)
    if spec.uses_env and "value" in spec.uses_env and check.type not in _OWN_WORDS:
        meets = "meets" if verdict.passed else "does not meet"
        return verdict._replace(reason=f"The output {meets} {check.type} {quoted(as_text(spec.value))}.")
    reason = without_secrets(verdict.reason, subject.local, spec)
    return verdict if reason is verdict.reason else verdict._replace(reason=reason)


def _note(check: CheckResult, error: Exception, local: LocalAccess | None, spec: CheckSpec | None = None) -> None:
    if isinstance(error, _NO_VERDICT):
        check.error = without_secrets(error.detail, local, spec)
    elif isinstance(error, ScriptFailed):
        check.passed, check.score, check.checks = False, 0.0, None
        check.reason = without_secrets(error.detail, local, spec)


def _best(specs: list[CheckSpec], checks: list[CheckResult], threshold: float | None) -> CheckVerdict:
    counted = _combine(specs, checks, None)  # an error in any of them is an error here
    passed, score = max((bool(check.passed), check.score or 0.0) for check in checks)
    return CheckVerdict(passed and reaches(score, threshold or 0), score, counted.reason)


def _combine(specs: list[CheckSpec], checks: list[CheckResult], threshold: float | None) -> CheckVerdict:
    scores = []
    failed = 0
    for spec, check in zip(specs, checks, strict=True):
        if check.score is None:
            raise NoVerdict(f"{check.type}: {check.error}")
        scores.append((check.score, spec.weight))
        failed += spec.weight > 0 and not check.passed
    score = weighted_mean(scores)
    passed = not failed if threshold is None else reaches(score, threshold)
    return CheckVerdict(passed, score, f"{failed} of {len(checks)} checks failed.")


def _conclude(result: Result, specs: list[CheckSpec], threshold: float | None) -> None:
    checks = result.checks
    if result.error or result.score is not None or result.metrics:
        result.error = result.score = result.metrics = None
    settled, named, pending = [], False, False
    for spec, check in zip(specs, checks, strict=True):
        if is_deterministic(spec):
            settled.append(check.passed)
        named = named or bool(spec.metric or spec.checks or check.metrics)
        pending = pending or _is_pending(check)
    result.assertion_score = settled.count(True) / len(settled) if settled and None not in settled else None
    if named:
        result.metrics = metrics_of(specs, checks)
    if result.reply_metrics:
        result.metrics = result.reply_metrics | (result.metrics or {})
    if not checks:
        result.status = "ungraded"
    elif pending:
        result.status = "pending"
    else:
        try:
            verdict = _combine(specs, checks, threshold)
        except NoVerdict as error:
            result.status, result.error = "error", error.detail
        else:
            result.status, result.score = "passed" if verdict.passed else "failed", verdict.score
            if not verdict.passed and (fault := at_fault(checks)):
                result.fault = fault


def _all(checks: list[CheckResult]) -> Iterator[CheckResult]:
    for check in checks:
        yield check
        yield from _all(check.checks or [])


def _is_pending(check: CheckResult) -> bool:
    return check.passed is None and check.error is None
