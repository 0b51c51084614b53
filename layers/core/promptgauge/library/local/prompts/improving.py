"""Searches for a better prompt, and then tests it on the held-out cases in an ordinary stored run."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from promptgauge.analysis.metrics import BOUNDED
from promptgauge.checks.catalogue import checks_of, contest_checks
from promptgauge.engine.budget import Budget, CallLimit
from promptgauge.engine.call_count import CallCount
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest, Given
from promptgauge.formats.suite.suite_file import read_suite_file
from promptgauge.formats.suite.variants.providers import read_providers
from promptgauge.improve.prompt.calls import SearchCalls
from promptgauge.improve.prompt.candidate import Candidate
from promptgauge.improve.prompt.search import Search, Trial
from promptgauge.improve.prompt.split import MIN_CASES, Split, split_cases
from promptgauge.jobs.quota import Quota, QuotaAllowance
from promptgauge.library.local.interrupts import wait_for
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
from promptgauge.library.local.prompts.improvement import Improvement
from promptgauge.library.local.running.runner import Runner
from promptgauge.model.errors import InvalidInput, PromptgaugeError
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.comparison import Metric
from promptgauge.model.results.run import RunSpec, Subset
from promptgauge.model.wording import count
from promptgauge.providers.caller import Caller

DEFAULT_MAX_CALLS = 1000
_SEARCH_COST_SHARE = 0.6
# The final test keeps one spare call in this many, for retries.
_SPARE = 20


@dataclass
class Improver:
    """Reads and checks everything when it is made, so that bad input costs nothing."""

    runner: Runner
    request: EvalRequest
    writer: Given
    variant: str | None = None
    max_calls: int = DEFAULT_MAX_CALLS
    seed: int = 0
    say: Callable[[str], None] = lambda line: None
    on_calls: Callable[[int], None] = lambda calls: None
    _spent_usd: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        evaluation = self.evaluation = load_evaluation(self.request)
        chosen = _chosen(evaluation.spec.variants, self.variant)
        self.original = Candidate.of(chosen.prompt)
        spec = self._spec = evaluation.spec.model_copy(update={"variants": [chosen]})
        self._metric, cases = _measurable(evaluation, self.runner.gate.metric)
        counted = CallCount(spec)
        self._calls_a_case = max((_calls_for(counted, case) for case in cases), default=0) or 1
        self._split: Split = split_cases(cases, chosen, self.seed, self.max_calls, self._calls_a_case)
        need_keys = not self.runner.replay
        counted.settle_models(evaluation.local.env, evaluation.local, need_keys=need_keys)
        self._writer, self._writer_local = _read_writer(self.writer, self.request, spec, need_keys=need_keys)
        evaluation.output_paths = []  # they are for runs of the whole suite, and one may be its baseline
        self._conclusion = self.runner.conclusion_of(evaluation)
        refuse_overwriting(filter(None, [self.runner.record, *self._conclusion.reports]), evaluation.local.inputs)
        final = 2 * len(self._split.held_out) * self._calls_a_case
        spare = (self.max_calls - final - 2 * MIN_CASES * self._calls_a_case) // _SPARE
        self._limit = CallLimit(self.max_calls - final - min(spare, final))

    def run(self) -> Improvement:
        """After Ctrl-C it returns too, with the best prompt so far and no verdict."""
        split = self._split
        repeats = f" Left out {count(split.repeats, 'repeated input')}." if split.repeats else ""
        self.say(f"Searching on {len(split.search):,} cases, with {len(split.held_out):,} held out.{repeats}")
        search = Search(split.search, Trial(self.original), self.say, random.Random(self.seed))
        made = Improvement(self.original, self.original, self._metric)
        try:
            wait_for(self._search(search))
            if search.best.candidate != self.original:
                self.say(f"The search ended because {search.ending}. Testing on the held-out cases.")
                self._test(search.best, made)
        except KeyboardInterrupt:
            made.interrupted = True
        except PromptgaugeError as error:
            if search.best.candidate == self.original:
                raise
            made.untested = error.detail.removesuffix(".")  # the prompt has been paid for, so it is still returned
        made.best, made.ending, made.writer_error = search.best.candidate, search.ending, search.writer_error
        made.calls, made.spent_usd = self._limit.made, self._spent_usd
        return made

    async def _search(self, search: Search) -> None:
        data, spec, local, plan = self.runner.data, self._spec, self.evaluation.local, self.runner.data.plan
        in_flight, most_usd = plan.calls_in_flight(spec), spec.max_cost_usd and spec.max_cost_usd * _SEARCH_COST_SHARE
        quota = Quota(data.backend, data.account.id, plan)
        allowance = QuotaAllowance(quota, in_flight) if quota.limit else None
        budget = Budget(
            data.backend.clock, in_flight=in_flight, max_cost_usd=most_usd, allowance=allowance, calls=self._limit
        )
        try:
            with self.runner.open_cache(self.evaluation, extend=False) as cache:
                caller = partial(
                    Caller,
                    clock=budget.clock,
                    deadline_s=spec.timeout_s or plan.deadline_s,
                    retries=plan.retries,
                    provider_state=ProviderState(),
                    cache=cache,
                    permit=budget.permit,
                    on_spend=budget.spend,
                )
                async with caller(local.env, local) as model, caller(local.env, self._writer_local) as writer:
                    calls = SearchCalls(spec, self._metric, local, budget, model, self._writer, writer, self._count)
                    await search.run(calls, most_usd)
        finally:
            self._spent_usd = budget.spent_usd
            if allowance:
                allowance.give_back()

    def _test(self, best: Trial, made: Improvement) -> None:
        cases, most_usd = self._split.held_out, self._spec.max_cost_usd
        left_usd = most_usd and most_usd - self._spent_usd
        if left_usd is not None and best.cost_usd:
            cases = cases[: max(int(left_usd / (2 * best.cost_usd)), 0)]
        if len(cases) < MIN_CASES or (left_usd is not None and left_usd <= 0):
            made.untested = f"--max-cost leaves too little to test it on {MIN_CASES} cases"
            return
        variants = [
            Variant(name=name, prompt=prompt.model_copy(update={"label": name}), model=self._spec.variants[0].model)
            for name, prompt in (("original", self.original.prompt), ("improved", best.candidate.prompt))
        ]
        held_out = replace(
            self.evaluation,
            spec=self._spec.model_copy(update={"variants": variants, "max_cost_usd": left_usd}),
            cases=cases,
            subset=Subset(description=f"the {len(cases):,} cases that were held out of a search for a better prompt"),
        )
        self._limit.most = self.max_calls
        runner = replace(
            self.runner, calls=self._limit, extend_recording=True, on_progress=lambda progress: self._count()
        )
        made.outcome = self._conclusion.measure(runner.run(held_out, self._conclusion, self.request))
        self._spent_usd += made.outcome.run.spent_usd
        if made.comparison and self._metric != "pass":
            self._conclusion.keep_verdict(made.outcome.view, made.comparison.model_copy(deep=True))

    def _count(self) -> None:
        self.on_calls(self._limit.made)


def _chosen(variants: list[Variant], name: str | None) -> Variant:
    if len(found := [variant for variant in variants if name in (None, variant.name)]) == 1:
        return found[0]
    problem = f"There is no variant {name!r}" if name else "One prompt is improved for one model"
    raise InvalidInput(f"{problem}. Choose with --variant: {', '.join(repr(one.name) for one in variants)}.")


def _measurable(evaluation: Evaluation, asked: Metric | None) -> tuple[Metric, list[Case]]:
    """The metric, and the cases that can have a value for it."""
    if asked not in (None, *BOUNDED):
        raise InvalidInput(f"A prompt is improved by one of {', '.join(BOUNDED)}, and not by {asked!r}.")
    cases = list(evaluation.cases)
    if any(map(contest_checks, cases)):
        raise InvalidInput("select-best compares variants, so it cannot score one prompt. Use llm-rubric or --rubric.")
    checked = [case for case in cases if checks_of(case)]
    metric = asked or ("pass" if checked else "judge")
    if not (evaluation.spec.rubric if metric == "judge" else checked):
        lacking = "--rubric" if asked == "judge" else "a check, such as --check exact, or --rubric"
        raise InvalidInput(f"Nothing says what makes an output better. Add {lacking}.")
    return metric, cases if metric == "judge" else checked


def _calls_for(counted: CallCount, case: Case) -> int:
    before = counted.calls
    counted.count(case)
    return counted.calls - before


def _read_writer(given: Given, request: EvalRequest, spec: RunSpec, *, need_keys: bool) -> tuple[Model, LocalAccess]:
    suite, parsing = read_suite_file(request, None)
    providers = read_providers([given], "--writer", suite.folder(for_flag=True), parsing)
    parsing.problems.raise_any()
    if len(providers) != 1:
        raise InvalidInput("--writer must name one model.")
    variant = Variant(name="writer", prompt=Prompt(template="-"), model=providers[0].model)
    counted = CallCount(RunSpec(variants=[variant], max_cost_usd=spec.max_cost_usd))
    counted.count(Case(id="writer", name="writer"))
    counted.settle_models(suite.local.env, suite.local, need_keys=need_keys)
    return variant.model, suite.local
