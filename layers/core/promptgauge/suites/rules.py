"""What a case or prompt must satisfy to be kept on a server, however it arrived."""

from collections.abc import Iterable

from pydantic_core import PydanticSerializationError, to_json

from promptgauge.checks.catalogue import local_only, models_named_by, uses_javascript, validate_check
from promptgauge.checks.shared import with_a_value
from promptgauge.jobs.admission import check_spec
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import MAX_CHAR_BOUND, MAX_ID_CHARS, MAX_TERMS, Case, CheckSpec
from promptgauge.model.inputs.suite import MAX_RUBRIC_CHARS, Suite
from promptgauge.model.inputs.variant import Model, Prompt, variants_of
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.plan import Plan
from promptgauge.providers.catalogue import check_model
from promptgauge.suites.requests import require_storable

# Room for a million characters of Chinese, and still well within one reply.
MAX_CASE_BYTES = 3_200_000
MAX_CHECKS = 200
_MAX_LABEL_CHARS = 300
_MAX_VARIANTS = 400
_MAX_DELAY_MS = 60_000
_MAX_PROMPTS_BYTES = 500_000


def check_case(case: Case, plan: Plan) -> None:
    _check_size(case, plan)
    for field, terms in (("mustInclude", case.must_include), ("mustNotInclude", case.must_not_include)):
        if len(terms) > MAX_TERMS:
            raise InvalidInput(f"{field}: a case can have up to {MAX_TERMS} terms, and this one has {len(terms):,}.")
    low, high = case.min_chars or 0, MAX_CHAR_BOUND if case.max_chars is None else case.max_chars
    if not (0 <= low <= MAX_CHAR_BOUND and 0 <= high <= MAX_CHAR_BOUND):
        raise InvalidInput(f"minChars, maxChars: use numbers from 0 to {MAX_CHAR_BOUND:,}.")
    if low > high:
        raise InvalidInput(f"minChars: {low:,} is above maxChars, {high:,}.")
    if case.is_conversation and case.provider_output is not None:
        raise InvalidInput("providerOutput: a conversation calls the model at each turn, so it cannot have one.")
    _check_checks(case, plan)


def check_prompts(suite: Suite, plan: Plan) -> None:
    prompts = [Prompt(template=suite.prompt_template)]
    if len(to_json([*prompts, *suite.prompts])) > _MAX_PROMPTS_BYTES:
        raise InvalidInput(f"prompts: together they can take up to {_MAX_PROMPTS_BYTES:,} bytes.")
    _check_labels(prompt.label for prompt in suite.prompts)
    for each in filter(None, (prompts, suite.prompts)):
        check_spec(RunSpec(variants=variants_of(each, [Model(id="echo")])), plan)


def check_shared(checks: list[CheckSpec], plan: Plan) -> None:
    """A suite's own checks, which are kept in its row."""
    if len(to_json(checks)) > _MAX_PROMPTS_BYTES:
        raise InvalidInput(f"checks: together they can take up to {_MAX_PROMPTS_BYTES:,} bytes.")
    _check_checks(Case(id="", name="", checks=list(map(with_a_value, checks))), plan)


def check_uploaded_spec(spec: RunSpec) -> None:
    """The bounds that a suite's own fields would have put on it. The plan's rules come when the run starts."""
    if len(spec.variants) > _MAX_VARIANTS:
        raise InvalidInput(f"variants: a run can have up to {_MAX_VARIANTS}, and this one has {len(spec.variants):,}.")
    if len(spec.rubric or "") > MAX_RUBRIC_CHARS:
        raise InvalidInput(f"rubric: up to {MAX_RUBRIC_CHARS:,} characters are allowed.")
    if spec.delay_ms > _MAX_DELAY_MS:
        raise InvalidInput(f"delayMs: up to {_MAX_DELAY_MS:,} is allowed.")
    for part in [*spec.variants, *([spec.judge] if spec.judge else [])]:
        if len(to_json(part)) > _MAX_PROMPTS_BYTES:
            raise InvalidInput(f"variants: a prompt and its model can take up to {_MAX_PROMPTS_BYTES:,} bytes.")
    models = [variant.model for variant in spec.variants] + ([spec.judge] if spec.judge else [])
    _check_labels(variant.name for variant in spec.variants)
    _check_labels(variant.prompt.label for variant in spec.variants)
    _check_labels(name for model in models for name in (model.id, model.label))


def _check_labels(labels: Iterable[str | None]) -> None:
    for label in filter(None, labels):
        if len(label) > _MAX_LABEL_CHARS:
            raise InvalidInput(f"{label[:40]}…: a name or label can have up to {_MAX_LABEL_CHARS} characters.")


def _check_size(case: Case, plan: Plan) -> None:
    if not 0 < len(case.id) <= MAX_ID_CHARS:
        raise InvalidInput(f"id: use from 1 to {MAX_ID_CHARS} characters.")
    require_storable([case.variables, case.metadata])
    try:
        size = len(to_json(case))
    except PydanticSerializationError:
        raise InvalidInput("This case holds text that is not valid Unicode.") from None
    if size > MAX_CASE_BYTES:
        raise InvalidInput(f"A case can take up to {MAX_CASE_BYTES:,} bytes as JSON, and this one takes {size:,}.")
    chars = {name: len(each if isinstance(each, str) else to_json(each)) for name, each in case.variables.items()}
    own = chars.pop("input", 0) + len(case.prefix) + len(case.suffix)
    said = len(to_json(case.script)) if case.is_conversation else 0
    for field, count in (("input", own), ("turns", said), ("variables", sum(chars.values()))):
        if count > plan.max_input_chars:
            raise InvalidInput(
                f"{field}: up to {plan.max_input_chars:,} characters are allowed, and this is {count:,}."
            )


def _check_checks(case: Case, plan: Plan) -> None:
    level, count = case.all_checks, 0
    while level:
        count += len(level)
        level = [inner for check in level for inner in check.checks or ()]
    if count > MAX_CHECKS:
        raise InvalidInput(f"checks: a case can have up to {MAX_CHECKS}, and this one has {count:,}.")
    # Before any check is looked at more closely, which for a local one would open its file.
    if refused := local_only(case):
        raise InvalidInput(f"Only a run on your own machine can use {refused[0]}.")
    if not plan.javascript and uses_javascript(case):
        raise InvalidInput("checks: this plan cannot run JavaScript.")
    _check_labels(check.metric for check in case.all_checks)
    lists = {"checks": case.checks} | {f"turns.{n}.checks": turn.checks for n, turn in enumerate(case.turns or ())}
    for place, checks in lists.items():
        for number, check in enumerate(checks):
            try:
                validate_check(check, case)
            except InvalidInput as invalid:
                raise InvalidInput(f"{place}.{number}: {invalid.detail[:1000]}") from None
    for judge in models_named_by(case):
        check_model(judge, {}, None, need_key=False)
        if (judge.config and plan.model_settings) or (judge.transform and not plan.javascript):
            raise InvalidInput(f"checks: this plan fixes the settings of the judge {judge.id}.")
