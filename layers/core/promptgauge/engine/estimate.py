"""What a run would ask and cost, found without a call."""

from dataclasses import dataclass

from promptgauge.checks.catalogue import judges_of
from promptgauge.engine.call_count import CallCount
from promptgauge.model.errors import InvalidInput
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Variant
from promptgauge.model.results.gate import GateRules
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.plan import Plan
from promptgauge.providers.catalogue import estimate, settled
from promptgauge.providers.vendors.prices import CHARS_A_TOKEN
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.templates.conversations import opening_of
from promptgauge.templates.prompts import render_prompt
from promptgauge.templates.render import as_json

OUTPUT_TOKENS = 300
_JUDGE_INSTRUCTION_TOKENS = 200
_VERDICT_TOKENS = 100
_USER_TOKENS = 40
# About what vendors charge for a photograph, or for one page of a PDF.
_FILE_TOKENS = 1000


@dataclass
class ModelEstimate:
    """One model's share. `cost_usd` is null when its price is unknown."""

    model: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class Estimate:
    cases: int
    results: int
    model_calls: int
    judge_calls: int
    usage: list[ModelEstimate]


async def estimate_run(evaluation: Evaluation, plan: Plan, gate: GateRules | None = None) -> Estimate:
    spec, local = evaluation.spec, evaluation.local
    challengers = _challengers(spec, gate or GateRules())
    counted = CallCount(spec)
    counted.needs_judge |= bool(challengers)
    # By the model's identity, or None for the run's judge, which is settled only once the cases are counted.
    shares: dict[str | None, tuple[Model | None, ModelEstimate]] = {}

    def add(model: Model | None, input_tokens: int, output_tokens: int) -> None:
        identity = f"{model.id} {model.label} {model.config}" if model else None
        _, usage = shares.setdefault(identity, (model, ModelEstimate("")))
        usage.calls += 1
        usage.input_tokens += input_tokens
        usage.output_tokens += output_tokens

    for case in counted.counting(evaluation.cases):
        judges = [*judges_of(case), *([None] if spec.rubric is not None else [])]
        for variant in (slot.variant for slot in spec.slots(0, case)):
            prompt_tokens, output_tokens = 0, len(case.provider_output or "") // CHARS_A_TOKEN
            if case.provider_output is None:
                cap = variant.model.config.get("max_tokens")
                prompt_tokens = await _prompt_tokens(variant, case, local)
                output_tokens = min(cap, OUTPUT_TOKENS) if isinstance(cap, int) else OUTPUT_TOKENS
                for turn in range(case.most_turns):
                    prompt_tokens += output_tokens if turn else 0
                    if turn < len(case.turns or ()):
                        prompt_tokens += len((case.turns or [])[turn].user) // CHARS_A_TOKEN
                    elif user := case.simulated_user:
                        add(user.model, prompt_tokens + len(user.instructions) // CHARS_A_TOKEN, _USER_TOKENS)
                        prompt_tokens += _USER_TOKENS
                    add(variant.model, prompt_tokens, output_tokens)
            for _ in range(2 * (variant.name in challengers)):
                add(None, _JUDGE_INSTRUCTION_TOKENS + prompt_tokens + 2 * output_tokens, _VERDICT_TOKENS)
                counted.judge_calls += 1
            for judge in judges:
                add(judge, _JUDGE_INSTRUCTION_TOKENS + prompt_tokens + output_tokens, _VERDICT_TOKENS)
    counted.check_against(plan)
    counted.settle_models(local.env, local, need_keys=False)

    for own, usage in shares.values():
        if model := own or spec.judge:
            model = settled(model, local.env)
            usage.model = model.name if own else f"{model.name} (judge)"
            each = estimate(
                model, usage.input_tokens // usage.calls, usage.output_tokens // usage.calls, local.env, local
            )
            usage.cost_usd = None if each is None else each * usage.calls
    return Estimate(
        counted.cases, counted.results, counted.model_calls, counted.judge_calls, [u for _, u in shares.values()]
    )


async def _prompt_tokens(variant: Variant, case: Case, local: LocalAccess) -> int:
    """Of a conversation, those before its first turn."""
    try:
        if case.is_conversation:
            text = as_json((await opening_of(variant, case, local)).messages)
        else:
            text, _ = await render_prompt(variant.prompt, case, local, variant.model)
    except ScriptFailed as failure:
        raise InvalidInput(f"{case.name}: {failure.detail}") from None
    return len(text) // CHARS_A_TOKEN + 1 + _FILE_TOKENS * len(attachments_in(case.variables))


def _challengers(spec: RunSpec, gate: GateRules) -> list[str]:
    """The variants whose outputs a pairwise judge will set against another's. That judge takes over the rubric."""
    if gate.metric != "preference":
        return []
    spec.rubric = None
    return [variant.name for variant in (spec.variants if gate.baseline else spec.variants[1:])]
