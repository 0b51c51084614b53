"""Lets paid work in: the plan, the request's idempotency key, the allowance, and the start of its job."""

from collections.abc import Callable

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.lease import launch
from promptgauge.jobs.quota import Quota
from promptgauge.model.errors import Conflict, Forbidden, InvalidInput, TooManyRequests
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.account import Account
from promptgauge.model.service.job import Job
from promptgauge.model.service.plan import Plan
from promptgauge.providers.catalogue import check_model
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.idempotency import IdempotencyKey
from promptgauge.storage.repositories.jobs import JobRecord
from promptgauge.templates.prompts import prompt_variables


def require_paid(plan: Plan) -> None:
    if not plan.may_run:
        raise Forbidden(
            "This account's plan can build suites but not run them. Ask the operator to upgrade it.",
            title="Multi-model evaluations require a paid plan",
        )


def check_spec(spec: RunSpec, plan: Plan) -> None:
    """For a spec that came through the API, which may use nothing of the machine that it runs on."""
    variants = spec.variants
    models = {variant.model.model_dump_json(): variant.model for variant in variants}.values()
    prompts = {variant.prompt.model_dump_json(): variant.prompt for variant in variants}.values()
    if not variants:
        raise InvalidInput("models: name at least one, such as openrouter/free.")
    if len({variant.name for variant in variants}) < len(variants):
        raise InvalidInput("variants: two have the same name.")
    if len(models) > plan.max_models:
        raise InvalidInput(f"models: a run can have up to {plan.max_models}, and this one has {len(models)}.")
    if not plan.several_prompts and (len(prompts) > 1 or any(p.messages or p.system for p in prompts)):
        raise InvalidInput("prompts: this plan sends one template, as one user message.")
    for prompt in prompts:
        if prompt.function:
            raise InvalidInput("prompts: a prompt function can only run on your own machine.")
        prompt_variables(prompt)
    with_settings = [variant.model.model_copy(update={"config": variant.prompt.config}) for variant in variants]
    for model in [*models, *(m for m in with_settings if m.config), *([spec.judge] if spec.judge else [])]:
        check_model(model, {}, None, need_key=False)
        if model.config and plan.model_settings:
            raise InvalidInput(f"{model.id}: this plan fixes the model settings, so `config` cannot be used.")
        if model.transform and not plan.javascript:
            raise InvalidInput(f"{model.id}: this plan cannot run JavaScript, so `transform` cannot be used.")
    if spec.timeout_s and spec.timeout_s > plan.deadline_s:
        raise InvalidInput(f"timeoutS: a call can take up to {plan.deadline_s:g} s here.")


def begun_once(
    backend: Backend, account: Account, key: str | None, request: str, begin: Callable[[IdempotencyKey], str]
) -> str:
    """The id of the work, whether this request begins it or an earlier one with the same key did."""
    require_paid(backend.plan_of(account))
    idempotency = IdempotencyKey(backend.table, account.id, key, request)
    try:
        return idempotency.earlier() or begin(idempotency)
    except (ConditionFailed, Conflict, TooManyRequests):
        # The same request, sent twice at once, may have got there first.
        if (earlier := idempotency.earlier()) is None:
            raise
        return earlier


def admit(backend: Backend, record: JobRecord, calls: int, store: Callable[[int], Job]) -> None:
    """Launches the job that `store` stores, given the minute whose allowance it draws on.

    A plan that does not wait takes all of its calls now, and gets them back if the work does not start.
    """
    prepaid = 0 if record.plan.waits else calls
    minute = Quota(backend, record.job.account_id, record.plan).take(prepaid) if prepaid else 0
    try:
        job = store(minute)
        if not record.local:  # whose own process drives it
            launch(backend, job)
    except BaseException:
        Quota(backend, record.job.account_id, record.plan).give_back(minute, prepaid)
        raise
