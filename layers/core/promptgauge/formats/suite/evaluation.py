"""Reads a suite file, flags and Python objects into an evaluation that is ready to run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptgauge.formats.problems import Fault, described, shaped
from promptgauge.formats.suite.cases.assertions import read_checks
from promptgauge.formats.suite.cases.datasets import Columns
from promptgauge.formats.suite.cases.drafts import CaseDraft, read_test
from promptgauge.formats.suite.cases.maker import CaseMaker
from promptgauge.formats.suite.cases.own_providers import may_name_providers, with_own_providers
from promptgauge.formats.suite.cases.recorded import usual_columns
from promptgauge.formats.suite.cases.sources import Sources, paths_in
from promptgauge.formats.suite.cases.variables import names_attachment, read_variable
from promptgauge.formats.suite.filters import Filter, filters_of, subset_of
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import DEFAULT_NAMES, SuiteFile, read_suite_file, suite_source
from promptgauge.formats.suite.syntax.context import ModelCheck, ParseContext
from promptgauge.formats.suite.syntax.layout import RUN_OPTIONS, listed
from promptgauge.formats.suite.syntax.references import Folder, is_file
from promptgauge.formats.suite.variants.prompts import PlacedPrompt, read_prompts, variables_needed
from promptgauge.formats.suite.variants.providers import PlacedProvider, read_judges, read_providers
from promptgauge.formats.suite.variants.variant_filter import VariantFilter
from promptgauge.model.errors import InvalidInput
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import MAX_NAME_CHARS, MAX_RUBRIC_CHARS
from promptgauge.model.inputs.variant import Model, Prompt, Variant, variants_of
from promptgauge.model.results.run import RunSpec
from promptgauge.sandbox.validation import validate_extension
from promptgauge.templates.names import KeyPath
from promptgauge.templates.prompts import texts_in
from promptgauge.templates.render import as_text, names_in
from promptgauge.templates.usage import PromptUse


def load_evaluation(
    request: EvalRequest, check_model: ModelCheck | None = None, *, extensions: bool = False
) -> Evaluation:
    """Raises `InvalidInput` with every problem that it finds, one to a line.

    When only the cases have problems, it is iterating them that raises, after the last. A suite with `extensions` is
    refused, unless the caller says that it will see to them.
    """
    if request.rows is not None and not isinstance(request.rows, Sequence):
        request = replace(request, rows=list(request.rows))
    suite, parsing = read_suite_file(request, check_model)
    if not (suite.path or suite.document or request.datasets or request.prompts or request.rows is not None):
        raise InvalidInput(f"There is no {DEFAULT_NAMES[0]} here. Run `promptgauge init`, or give -c or --dataset.")
    scripts = _extensions(suite, parsing, allowed=extensions)
    prompts = read_prompts(*suite.setting("prompts", "--prompt", list(request.prompts)), parsing)
    default, judge = defaults_of(suite, parsing)
    columns = Columns(request.input_column, request.expected_column, request.metadata_columns)
    sources = Sources(parsing, columns, {path[0] for path in variables_needed(prompts, parsing)})
    providers = _providers(suite, parsing, sources, default)
    conditions = (request.filter_first_n, request.filter_pattern, request.filter_case_ids, *request.filter_metadata)
    is_filtered = any(each is not None for each in conditions)
    filters, subset = (filters_of(request), subset_of(request)) if is_filtered else ([], None)
    if not (request.prompts or suite.fields.get("prompts")):
        prompts = [_implied_prompt(next(_drafts(suite, sources), default).over(default), providers)]
    if request.system:
        with parsing.problems.at("--system"):
            parsing.require_env(request.system)
    for placed in prompts:
        placed.prompt.system = request.system
    needs = variables_needed(prompts, parsing)
    variants = variants_of([placed.prompt for placed in prompts], [placed.model for placed in providers])
    variant_filter = VariantFilter(prompts, providers, variants, parsing.problems)
    if any(provider.prompts is not None for provider in providers):
        variants = list(variant_filter.allowed.values())
    cases = _Cases(suite, sources, default, filters, variant_filter, variants, needs)
    evaluation = evaluation_of(suite, parsing, cases, judge, variants, providers)
    evaluation.subset, evaluation.extensions = subset, scripts
    if parsing.problems:
        evaluation.read_all()  # raises, with the cases' problems added to these
    return evaluation


def defaults_of(suite: SuiteFile, parsing: ParseContext) -> tuple[CaseDraft, Model | None]:
    """What every test starts from, and the judge."""
    request, default = suite.request, CaseDraft(suite.place("defaultTest"))
    if "defaultTest" in suite.fields:
        with parsing.problems.at(default.place):
            default = _default_test(suite, default.place, parsing)
    default.checks += read_checks(list(request.checks), "--check", suite.folder(for_flag=True), parsing, sees_env=True)
    variables = request.variables
    default.variables |= variables if isinstance(variables, Mapping) else dict(map(_variable, variables))
    for name, value in default.variables.items():
        if names_attachment(value):  # from a flag
            with parsing.problems.at("--var"):
                default.variables[name] = read_variable(value, "--var", suite.folder(for_flag=True), parsing, False)
                default.plain = False
    given, place, folder = suite.setting("judge", "--judge", request.judge)
    given = request.judge or suite.fields.get("commandLineOptions", {}).get("grader") or given
    judges = {} if given is None else read_judges(given, place, folder, parsing)
    if "embedding" in judges:
        default.options["embedding"] = judges["embedding"]
    return default, judges.get("text", default.options.pop("text", None))


def evaluation_of(
    suite: SuiteFile,
    parsing: ParseContext,
    cases: Iterable[Case],
    judge: Model | None,
    variants: Sequence[Variant] = (),
    providers: Sequence[PlacedProvider] = (),
) -> Evaluation:
    request, spec = suite.request, RunSpec(variants=[])
    options: dict[str, Any] = {}
    for key in ("evaluateOptions", "commandLineOptions"):
        options |= RUN_OPTIONS.read(suite.fields.get(key, {}), suite.place(key), parsing.problems)
    flags = {"repeat": request.repeat, "maxConcurrency": request.max_concurrency}
    rubric, place, folder = suite.setting("rubric", "--rubric", request.rubric)
    with parsing.problems.at(suite.place("evaluateOptions") if options else None):
        options |= {key: value for key, value in flags.items() if value is not None}
        spec = shaped(
            RunSpec,
            variants=variants,
            repeat=options.get("repeat", 1),
            rubric=rubric and _rubric(rubric, place, folder),
            judge=judge,
            max_concurrency=options.get("maxConcurrency"),
            delay_ms=max([options.get("delay", 0), *(provider.delay_ms for provider in providers)]),
            timeout_s=options.get("timeoutMs", 0) / 1000 or None,
            max_cost_usd=request.max_cost,
        )
    source, description = suite_source(request), as_text(suite.fields.get("description")).strip()
    name = request.name or as_text(suite.fields.get("name")) or description or Path(source).name.rpartition("#")[2]
    name = " ".join(name.split())[:MAX_NAME_CHARS]
    outputs = [suite.local.folder / as_text(path) for path in listed(suite.fields.get("outputPath"))]
    return Evaluation(name, source, spec, cases, suite.local, description, outputs, options.get("cache", True))


@dataclass
class _Cases:
    suite: SuiteFile
    sources: Sources
    default: CaseDraft
    filters: list[Filter]
    variant_filter: VariantFilter
    variants: list[Variant]
    prompts_need: dict[KeyPath, str]

    def __iter__(self) -> Iterator[Case]:
        parsing, problems = self.sources.parsing, self.sources.parsing.problems
        maker = CaseMaker(self.default, parsing, self.variant_filter, self.prompts_need)
        use = PromptUse([] if problems else self.variants)
        first_n, read, kept = self.suite.request.filter_first_n, 0, 0
        for case in maker.cases(_drafts(self.suite, self.sources)):
            read += 1
            use.see(case)
            if kept != first_n and (not self.filters or all(keeps(case) for keeps in self.filters)):
                kept += 1
                if not problems:
                    yield case
            if kept == first_n and not maker.undefined():
                break
        if read:
            maker.note_undefined()
        for prompt, cause in use.mistakes():
            place = next(placed.place for placed in self.variant_filter.prompts if placed.prompt == prompt)
            problems.add(place, f"the prompt {cause}")
        problems.raise_any()
        for note in () if parsing.extended else use.notes():
            parsing.note_once(note, note)
        if not kept:
            raise InvalidInput(f"The filters leave none of the {read:,} cases." if read else "There are no cases.")


def _drafts(suite: SuiteFile, sources: Sources) -> Iterator[CaseDraft]:
    request, here, folder = suite.request, suite.folder(for_flag=True), suite.folder()
    for dataset in request.datasets:
        with sources.parsing.problems.at(None):
            yield from sources.files(str(dataset), here, trusted=paths_in(suite.fields.get("tests"), folder))
    if request.rows is not None:
        yield from sources.rows(request.rows, here)
    elif not request.datasets:
        for key, read in (("tests", sources.tests), ("scenarios", sources.scenarios)):
            if key in suite.fields:
                yield from read(suite.fields[key], suite.place(key), folder)
        if not (suite.document.keys() & {"tests", "scenarios"} or suite.document.get("redteam")):
            yield CaseDraft(suite.place())


def _extensions(suite: SuiteFile, parsing: ParseContext, *, allowed: bool) -> list[str]:
    scripts = []
    for entry in listed(suite.fields.get("extensions")):
        with parsing.problems.at(suite.place("extensions")):
            if not allowed:
                raise Fault("only `promptgauge eval` on your own machine runs 'extensions'")
            if not is_file(entry):
                raise Fault("an extension must be a script, named as file://PATH:function")
            scripts.append(script := suite.folder().script(entry))
            validate_extension(script)
    parsing.extended = bool(scripts)
    return scripts


def _implied_prompt(first: CaseDraft, providers: list[PlacedProvider]) -> PlacedPrompt:
    has_input = "input" in first.variables or "input" in first.options or first.is_conversation
    name = "prompt" if "prompt" in first.variables and not has_input else "input"
    if (
        not (has_input or "prompt" in first.variables)
        and providers
        and all(_reads_variables(each.model, first) for each in providers)
    ):
        return PlacedPrompt(Prompt(template="{{input | default('')}}"), first.place)
    return PlacedPrompt(Prompt(template=f"{{{{{name}}}}}"), first.place)


def _reads_variables(model: Model, case: CaseDraft) -> bool:
    """Whether it is a service whose request is made of the case's variables, and has no use for a prompt."""
    if not model.id.startswith(("http://", "https://")) and model.id not in ("http", "https"):
        return False
    named = {path[0] for path in names_in(*texts_in([model.id, model.config])).named}
    return "prompt" not in named and not named.isdisjoint(case.variables)


def _providers(suite: SuiteFile, parsing: ParseContext, sources: Sources, default: CaseDraft) -> list[PlacedProvider]:
    key = "targets" if "targets" in suite.fields else "providers"
    if {"targets", "providers"} <= suite.fields.keys():
        parsing.problems.add(suite.place(key), "give 'providers' or 'targets', not both")
    given, place, folder = suite.setting(key, "--model", list(suite.request.models))
    has_prompts = bool(suite.request.prompts or suite.fields.get("prompts"))
    if not given and _is_a_log(next(_drafts(suite, sources), default).over(default), default, has_prompts):
        given = [{"id": "echo", "label": "recorded"}]
    providers = read_providers(given, place, folder, parsing)
    if any(may_name_providers(suite.fields.get(key), suite.folder()) for key in ("tests", "scenarios")):
        providers = with_own_providers(providers, (draft.options.get("model") for draft in _drafts(suite, sources)))
    if not (given or providers):
        parsing.problems.add(
            suite.place() if suite.path else None, "no model to run; give --model, or list 'providers'"
        )
    return providers


def _is_a_log(first: CaseDraft, default: CaseDraft, has_prompts: bool) -> bool:
    """If so, every case must bring its output, since there is no model to ask."""
    columns = first.options.get("recorded") or (None if has_prompts else usual_columns(first.variables))
    if is_log := bool(columns or "provider_output" in first.fields):
        default.options.setdefault("recorded", columns or {"output": "providerOutput"})
    return is_log


def _default_test(suite: SuiteFile, place: str, parsing: ParseContext) -> CaseDraft:
    given, folder = suite.fields["defaultTest"], suite.folder()
    test = folder.document(folder.path(given)) if isinstance(given, str) else given
    if not isinstance(test, dict):
        raise Fault(f"'defaultTest' must be a mapping, not {described(test)}")
    in_suite = test is given
    # What a flag replaces is not read, so that it cannot stop the run. An alias may share it with a test.
    test = copy(test)
    options = test["options"] = copy(test.get("options"))
    if suite.request.checks:
        test.pop("assert", None)
    if suite.request.judge and isinstance(options, dict) and "embed" not in str(options.get("provider")):
        options.pop("provider", None)
    default = read_test(test, place, folder, parsing, in_suite=in_suite, sees_env=True)
    if default.options.pop("model", None):
        cause = "a 'provider' here would replace every model; put it under 'providers', or a judge under 'options'"
        parsing.problems.add(place, cause)
    return default


def _variable(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not (name and equals):
        raise InvalidInput(f"--var {setting}: write it as NAME=VALUE.")
    return name, value


def _rubric(given: str, place: str, folder: Folder) -> str:
    rubric = folder.text(folder.path(given)).strip() if is_file(given) else given
    if len(rubric) > MAX_RUBRIC_CHARS:
        raise Fault(f"is longer than {MAX_RUBRIC_CHARS:,} characters", place)
    return rubric
