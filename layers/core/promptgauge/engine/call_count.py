"""Counts what a run will ask of models, and refuses it before any call if it could not succeed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from promptgauge.checks.catalogue import (
    checks_of,
    contest_checks,
    is_deterministic,
    judge_calls,
    judges_need,
    judges_of,
)
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.plan import Plan
from promptgauge.providers.catalogue import check_model, check_request, default_judge, estimate
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import prompt_names
from promptgauge.templates.usage import Defined, PromptUse


class CallCount:
    def __init__(self, spec: RunSpec, *, regrade: bool = False) -> None:
        self.spec = spec
        self._regrade = regrade
        self.cases = self.results = self.model_calls = self.judge_calls = 0
        self.needs_judge = spec.rubric is not None
        self._check_judges: list[Model] = []
        variants = [] if regrade else spec.variants
        self._prompts_need = {path for variant in variants for path in prompt_names(variant.prompt).needed}
        self._judges_need: set[KeyPath] = set()
        # One sample for each choice of variants and of settings' names.
        self._case_settings: dict[tuple[frozenset[str] | None, frozenset[str]], dict[str, Any]] = {
            (None, frozenset()): {}
        }
        self._defined = Defined()
        self.attachments: set[str] = set()
        self._use = PromptUse(variants)

    @property
    def calls(self) -> int:
        return self.model_calls + self.judge_calls

    def counting(self, cases: Iterable[Case]) -> Iterator[Case]:
        for case in cases:
            self.count(case)
            yield case

    def count(self, case: Case) -> None:
        spec = self.spec
        variants = len(spec.variants if case.variants is None else {v.name for v in spec.variants} & {*case.variants})
        results = variants * spec.repeat
        self.cases += 1
        self.results += results
        self._defined.see(case, self._prompts_need)
        self._use.see(case)
        self.attachments.update(attachments_in(case.variables))
        if case.provider_output is None and not self._regrade:
            if case.settings:
                chosen = None if case.variants is None else frozenset(case.variants)
                self._case_settings.setdefault((chosen, frozenset(case.settings)), case.settings)
            self.model_calls += results * (case.most_turns + case.user_calls)
            if case.simulated_user:
                self._needs(case.simulated_user.model)
        check_calls = judge_calls(case)
        if check_calls:
            needs = judges_need(case.all_checks)
            self._judges_need |= needs
            self._defined.see(case, needs)
        self.judge_calls += results * (check_calls + (spec.rubric is not None))
        for contest in contest_checks(case) if variants and not all(map(is_deterministic, case.checks)) else ():
            if variants < 2:
                raise InvalidInput(f"{case.name}: {contest.type} needs two or more prompts or models to choose among.")
            if contest.type.endswith("max-score") and checks_of(case) == contest_checks(case):
                raise InvalidInput(f"{case.name}: max-score needs another check to rank by.")
            if contest.type.endswith("select-best"):  # the first variant challenges nobody
                self.judge_calls -= 2 * spec.repeat
        for judge in judges_of(case) if check_calls else ():
            self._needs(judge)

    def _needs(self, model: Model | None) -> None:
        if model is None:
            self.needs_judge = True
        elif model not in self._check_judges:
            self._check_judges.append(model)

    def check_against(self, plan: Plan) -> None:
        if not self.results:
            raise InvalidInput("A run needs something to test.", title="Add at least one test case")
        if self.cases > plan.max_cases:
            raise InvalidInput(
                f"This run has {self.cases:,}.", title=f"Each suite can have up to {plan.max_cases:,} cases"
            )
        advice = f"This run needs {self.results:,} outputs. Use fewer cases or fewer models."
        if self.results <= plan.max_calls:
            advice = (
                f"This run needs {self.model_calls:,} model calls and {self.judge_calls:,} judge calls. "
                "Use fewer cases or models, or no judge."
            )
        plan.check_calls(self.results, self.calls, advice)

    def settle_models(
        self, env: Mapping[str, str], local: LocalAccess | None, *, need_keys: bool = True, need_code: bool = False
    ) -> None:
        """Names the default judge where one is needed, and checks that every model can be called."""
        spec = self.spec
        if not self.needs_judge:
            spec.judge = None
        elif spec.judge is None:
            spec.judge = default_judge(env)
        models = [variant.model for variant in spec.variants if self.model_calls]
        if self.model_calls and (need_keys or need_code):
            self._check_requests(env, local)
        for model in [*models, *self._check_judges, *([spec.judge] if spec.judge else [])]:
            check_model(model, env, local, need_key=need_keys, need_code=need_code)
            if spec.max_cost_usd is not None and estimate(model, 1, 1, env, local) is None:
                raise InvalidInput(
                    f"A cost cap cannot be kept, because the price of {model.id} is unknown. "
                    "Run without the cap, or give `inputCost` and `outputCost` (dollars a token) in a suite file."
                )

    def _check_requests(self, env: Mapping[str, str], local: LocalAccess | None) -> None:
        for (variants, _), settings in self._case_settings.items():
            for variant in self.spec.variants:
                if (asked := variant.prompt.config | settings) and (variants is None or variant.name in variants):
                    check_request(variant.model, env, local, asked)

    def check_variables(self) -> None:
        needs = {"The prompt": self._prompts_need if self.model_calls else set(), "A rubricPrompt": self._judges_need}
        for template, paths in needs.items():
            if missing := sorted(path for path in paths if path not in self._defined):
                raise InvalidInput(
                    f"{template} uses {{{{{'.'.join(missing[0])}}}}}, which no case defines. "
                    f"The cases have: {', '.join(self._defined.near(missing[0])[:20])}."
                )
        for _, cause in self._use.mistakes():
            raise InvalidInput(f"The prompt {cause}.")

    def notes(self) -> list[str]:
        """Where the prompts may not carry the cases to the model."""
        return list(self._use.notes())
