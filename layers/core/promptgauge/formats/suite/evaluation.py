"""Reads a suite file, flags and Python objects into an evaluation that is ready to run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptgauge.formats.environment import DEFAULT_ENV_FILE, read_env
from promptgauge.formats.problems import Fault, Problems
from promptgauge.formats.suite.cases.assertions import read_checks
from promptgauge.formats.suite.cases.datasets import Dataset, header_names
from promptgauge.formats.suite.cases.drafts import CaseDraft, read_test
from promptgauge.formats.suite.cases.filters import Filter, filters_of, subset_of
from promptgauge.formats.suite.cases.maker import CaseMaker
from promptgauge.formats.suite.cases.sources import Sources, paths_in
from promptgauge.formats.suite.cases.variant_filter import VariantFilter
from promptgauge.formats.suite.context import ModelCheck, ParseContext, listed, shaped
from promptgauge.formats.suite.layout import RUN_OPTIONS, described
from promptgauge.formats.suite.models.providers import PlacedProvider, read_judges, read_providers
from promptgauge.formats.suite.prompts import PlacedPrompt, read_prompts
from promptgauge.formats.suite.references import Folder
from promptgauge.formats.suite.request import Columns, EvalRequest
from promptgauge.formats.suite.suite_file import DEFAULT_NAMES, SuiteFile, read_suite_file, suite_source
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.suite import MAX_NAME_CHARS, MAX_RUBRIC_CHARS
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.run import RunSpec
from promptgauge.sandbox.references import FILE
from promptgauge.templates.prompts import prompt_names
from promptgauge.templates.render import KeyPath, as_text, render
from promptgauge.templates.usage import PromptUse


def load_evaluation(request: EvalRequest, check_model: ModelCheck | None = None) -> Evaluation:
    """Raises `InvalidInput` with every problem that it finds, one to a line.

    When only the cases have problems, it is iterating them that raises, after the last. Keys and functions that single
    tests name reach `local.bound` as those cases are read.
    """
    problems = Problems()
    suite = read_suite_file(request, problems)
    if not (suite.path or suite.document or request.datasets or request.prompts or request.rows is not None):
        raise InvalidInput(f"There is no {DEFAULT_NAMES[0]} here. Run `promptgauge init`, or give -c or --dataset.")
    if request.rows is not None and not isinstance(request.rows, Sequence):
        request = replace(request, rows=list(request.rows))
    parsing = parse_context(suite, request, check_model, problems)
    prompts = read_prompts(*_chosen(request.prompts, "--prompt", suite, "prompts"), parsing)
    providers = _providers(suite, request, parsing)
    default, judge = default_test(suite, request, parsing)
    columns = Columns(request.input_column, request.expected_column, request.metadata_columns)
    sources = Sources(parsing, columns, header_names(columns, (path[0] for path in _needs(prompts, parsing))))
    cases = _Cases(suite, request, sources, default, filters_of(request))
    if not (request.prompts or suite.fields.get("prompts")):
        prompts = [cases.implied_prompt()]
    with problems.at("--system"):
        parsing.require_env(request.system or "")
    for placed in prompts:
        placed.prompt.system = request.system
    cases.prompts_need = _needs(prompts, parsing)
    cases.prompts = prompts
    cases.variant_filter = VariantFilter(prompts, providers, problems)
    evaluation = evaluation_of(suite, request, parsing, cases, judge, cases.variant_filter.all, providers)
    if problems:
        evaluation.read_all()  # raises, with the cases' problems added to these
    return evaluation


def evaluation_of(
    suite: SuiteFile,
    request: EvalRequest,
    parsing: ParseContext,
    cases: Iterable[Case],
    judge: Model | None,
    variants: Sequence[Variant] = (),
    providers: Sequence[PlacedProvider] = (),
) -> Evaluation:
    options, spec = _run_options(suite, parsing.problems), RunSpec(variants=[])
    with parsing.problems.at(suite.place("evaluateOptions") if options else None):
        spec = _spec(suite, request, options, variants, providers, judge)
    source = suite_source(request)
    description = as_text(suite.fields.get("description")).strip()
    name = request.name or as_text(suite.fields.get("name")) or description or Path(source).name.rpartition("#")[2]
    outputs = [suite.root / as_text(path) for path in listed(suite.fields.get("outputPath"))]
    name = " ".join(name.split())[:MAX_NAME_CHARS]
    assert parsing.local
    return Evaluation(
        name, source, spec, cases, parsing.local, description, outputs, options.get("cache", True), subset_of(request)
    )


@dataclass
class _Cases:
    suite: SuiteFile
    request: EvalRequest
    sources: Sources
    default: CaseDraft
    filters: list[Filter]
    variant_filter: VariantFilter | None = None
    prompts: Sequence[PlacedPrompt] = ()
    prompts_need: dict[KeyPath, str] | None = None

    def __iter__(self) -> Iterator[Case]:
        problems, prompts_need = self.sources.parsing.problems, self.prompts_need or {}
        maker = CaseMaker(self.default, self.sources.parsing, self.variant_filter)
        use = PromptUse(self.variant_filter.all if self.variant_filter and not problems else [])
        first_n, read, kept = self.request.filter_first_n, 0, 0
        for case in maker.cases(self._drafts()):
            read += 1
            use.see(case)
            if kept != first_n and (not self.filters or all(keeps(case) for keeps in self.filters)):
                kept += 1
                if not problems:
                    yield case
            if kept == first_n and not maker.undefined(prompts_need):
                break
        if read:
            maker.note_undefined(prompts_need)
        for prompt, cause in use.mistakes():
            problems.add(
                next(placed.place for placed in self.prompts if placed.prompt == prompt), f"the prompt {cause}"
            )
        problems.raise_any()
        for note in use.notes():
            self.sources.parsing.note_once(note, note)
        if not kept:
            raise InvalidInput(f"The filters leave none of the {read:,} cases." if read else "There are no cases.")

    def implied_prompt(self) -> PlacedPrompt:
        first = next(self._drafts(), self.default).over(self.default)
        has_input = "input" in first.variables or "input" in first.options
        name = "prompt" if "prompt" in first.variables and not has_input else "input"
        return PlacedPrompt(Prompt(template=f"{{{{{name}}}}}"), first.place)

    def _drafts(self) -> Iterator[CaseDraft]:
        request, suite, sources = self.request, self.suite, self.sources
        here, folder = suite.folder(for_flag=True), suite.folder()
        for dataset in request.datasets:
            with sources.parsing.problems.at(None):
                yield from sources.files(str(dataset), here, trusted=paths_in(suite.fields.get("tests"), folder))
        if request.rows is not None:
            rows = (_without_nan(row) if isinstance(row, Mapping) else row for row in request.rows)
            drafts = Dataset("rows", sources.columns, here, sources.parsing).drafts(enumerate(rows, 1))
            yield from sources.without_code(drafts)
        elif not request.datasets:
            yield from sources.tests(suite.fields.get("tests"), suite.place("tests"), folder)
            yield from sources.scenarios(suite.fields.get("scenarios"), suite.place("scenarios"), folder)
            if not suite.document.keys() & {"tests", "scenarios"}:
                yield CaseDraft(suite.place())


def _without_nan(row: Mapping[str, Any]) -> dict[str, Any]:
    """A data frame gives NaN for an empty cell."""
    return {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in row.items()}


def _chosen(flag: Sequence[Any], flag_name: str, suite: SuiteFile, key: str) -> tuple[Any, str, Folder]:
    if flag:
        return list(flag), flag_name, suite.folder(for_flag=True)
    return suite.fields.get(key), suite.place(key), suite.folder()


def parse_context(
    suite: SuiteFile, request: EvalRequest, check_model: ModelCheck | None, problems: Problems
) -> ParseContext:
    env = read_env(request.env_file, request.folder)
    if (env_file := request.folder / (request.env_file or DEFAULT_ENV_FILE)).exists():
        suite.inputs.add(env_file)
    own = {}
    for name, value in suite.fields.get("env", {}).items():
        with problems.at(suite.place("env")):
            own[name] = render(as_text(value), {"env": env})
    return ParseContext(LocalAccess(env | own, suite.root, inputs=suite.inputs), check_model, problems, request.folder)


def _providers(suite: SuiteFile, request: EvalRequest, parsing: ParseContext) -> list[PlacedProvider]:
    key = "targets" if "targets" in suite.fields else "providers"
    if {"targets", "providers"} <= suite.fields.keys():
        parsing.problems.add(suite.place(key), "give 'providers' or 'targets', not both")
    given, place, folder = _chosen(request.models, "--model", suite, key)
    if not given:
        parsing.problems.add(
            suite.place() if suite.path else None, "no model to run; give --model, or list 'providers'"
        )
    return read_providers(given, place, folder, parsing)


def default_test(suite: SuiteFile, request: EvalRequest, parsing: ParseContext) -> tuple[CaseDraft, Model | None]:
    place, folder = suite.place("defaultTest"), suite.folder()
    default = CaseDraft(place)
    with parsing.problems.at(place):
        given = suite.fields.get("defaultTest", {})
        test = folder.document(folder.path(given)) if isinstance(given, str) else given
        if not isinstance(test, dict):
            raise Fault(f"'defaultTest' must be a mapping, not {described(test)}")
        in_suite = test is given
        # What a flag replaces is not read, so that it cannot stop the run. An alias may share it with a test.
        test = copy(test)
        test["options"] = copy(test.get("options"))
        if request.checks:
            test.pop("assert", None)
        options = test.get("options")
        if request.judge and isinstance(options, dict) and "embed" not in str(options.get("provider")):
            options.pop("provider", None)
        default = read_test(test, place, folder, parsing, in_suite=in_suite, sees_env=True)
    default.checks += read_checks(list(request.checks), "--check", suite.folder(for_flag=True), parsing, sees_env=True)
    variables = request.variables
    default.variables |= variables if isinstance(variables, Mapping) else dict(map(_variable, variables))
    return default, _judge(suite, request, default, parsing)


def _variable(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not (name and equals):
        raise InvalidInput(f"--var {setting}: write it as NAME=VALUE.")
    return name, value


def _judge(suite: SuiteFile, request: EvalRequest, default: CaseDraft, parsing: ParseContext) -> Model | None:
    in_default: Model | None = default.options.pop("text", None)
    if request.judge:
        judges = read_judges(request.judge, "--judge", suite.folder(for_flag=True), parsing)
    else:
        given = suite.fields.get("commandLineOptions", {}).get("grader") or suite.fields.get("judge")
        judges = read_judges(given, suite.place("judge"), suite.folder(), parsing)
    if "embedding" in judges:
        default.options["embedding"] = judges["embedding"]
    return judges.get("text", in_default)


def _needs(prompts: list[PlacedPrompt], parsing: ParseContext) -> dict[KeyPath, str]:
    needs: dict[KeyPath, str] = {}
    for placed in prompts:
        with parsing.problems.at(placed.place):
            needed, named = prompt_names(placed.prompt)
            parsing.named |= named
            needs = dict.fromkeys(sorted(path for path in needed if path[0] != "env"), placed.place) | needs
    return needs


def _run_options(suite: SuiteFile, problems: Problems) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key in ("evaluateOptions", "commandLineOptions"):
        options |= RUN_OPTIONS.read(suite.fields.get(key, {}), suite.place(key), problems)
    return options


def _spec(
    suite: SuiteFile,
    request: EvalRequest,
    options: dict[str, Any],
    variants: Sequence[Variant],
    providers: Sequence[PlacedProvider],
    judge: Model | None,
) -> RunSpec:
    rubric = request.rubric or suite.fields.get("rubric")
    if rubric and rubric.startswith(FILE):
        folder = suite.folder(for_flag=bool(request.rubric))
        rubric = folder.text(folder.path(rubric)).strip()
    if rubric and len(rubric) > MAX_RUBRIC_CHARS:
        raise Fault(
            f"is longer than {MAX_RUBRIC_CHARS:,} characters", "--rubric" if request.rubric else suite.place("rubric")
        )
    return shaped(
        RunSpec,
        variants=variants,
        repeat=options.get("repeat", 1) if request.repeat is None else request.repeat,
        rubric=rubric,
        judge=judge,
        max_concurrency=options.get("maxConcurrency") if request.max_concurrency is None else request.max_concurrency,
        delay_ms=max([options.get("delay", 0), *(provider.delay_ms for provider in providers)]),
        timeout_s=options.get("timeoutMs", 0) / 1000 or None,
        max_cost_usd=request.max_cost,
    )
