"""Lets paid work in: the plan, the allowance, and the start of its job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.quota import Quota
from promptgauge.model.errors import Conflict, Forbidden, InvalidInput, TooManyRequests
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.plan import Plan
from promptgauge.providers.catalogue import check_model
from promptgauge.storage.backends.table import ConditionFailed
from promptgauge.storage.repositories.idempotency import IdempotencyKey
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


def check_calls(plan: Plan, outputs: int, calls: int, advice: str) -> None:
    most = f"{plan.max_calls:,}"
    if outputs > plan.max_calls:
        raise InvalidInput(advice, title=f"A run can make at most {most} output and {most} judge requests")
    if calls > plan.max_calls:
        raise InvalidInput(advice, title=f"A run can make at most {most} model calls, including judge calls")


def begun_once(idempotency: IdempotencyKey, begin: Callable[[IdempotencyKey], str]) -> str:
    """The id of the work, whether this request begins it or an earlier one with the same key did."""
    try:
        return idempotency.earlier() or begin(idempotency)
    except (ConditionFailed, Conflict, TooManyRequests):
        # The same request, sent twice at once, may have got there first.
        if (earlier := idempotency.earlier()) is None:
            raise
        return earlier


@contextmanager
def admitted(backend: Backend, account_id: str, plan: Plan, calls: int) -> Iterator[int]:
    """A plan that does not wait takes all of its calls now, and gets them back if the work does not start.

    Yields the minute that they came from.
    """
    prepaid = 0 if plan.waits else calls
    quota = Quota(backend, account_id, plan)
    minute = quota.take(prepaid)
    try:
        yield minute
    except BaseException:
        quota.give_back(minute, prepaid)
        raise
