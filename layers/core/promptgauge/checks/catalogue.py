"""Every type of check, and what a case's checks need."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from promptgauge.checks.check import Check
from promptgauge.checks.deterministic import bounds, overlap, scripts, structure, text
from promptgauge.checks.judged import criteria, graded
from promptgauge.checks.promptfoo_types import is_promptfoos, lacking
from promptgauge.checks.secrets import filled, public_config, without_secrets
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case, CheckSpec
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Model
from promptgauge.model.wording import closest
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.references import is_local, is_python
from promptgauge.templates.names import KeyPath

NOT = "not-"
MAX_DEPTH = 16


class AssertSet(Check):
    """A group of checks with a weight and a threshold of its own. `scoring` runs them."""

    type = "assert-set"
    hint = "All of the checks below pass, or their score reaches the threshold."
    needs_value = False
    default_threshold = 1.0

    def prepare(self, value: Any) -> None:
        if not self.spec.checks:
            raise InvalidInput("it needs a list of checks.")


class AnyOf(AssertSet):
    """Passes when one of its checks does, with the best of their scores."""

    type = "any-of"
    hint = "At least one of the checks below passes."


_FAMILIES: tuple[tuple[type[Check], ...], ...] = (
    *(family.CHECKS for family in (text, structure, overlap, bounds, scripts, graded, criteria)),
    (AssertSet, AnyOf),
)
_KINDS = {prefix + kind.type: kind for prefix in ("", NOT) for family in _FAMILIES for kind in family}
# These are imported when a suite first uses them: each module, whether its checks need a judge, and their types.
_ON_DEMAND = (
    ("agents.tools", False, ("trajectory:tool-used", "trajectory:tool-sequence", "trajectory:tool-args-match")),
    ("agents.tools", False, ("tool-call-f1", "is-valid-openai-tools-call")),
    ("agents.trajectory", False, ("trajectory:step-count", "finish-reason")),
    ("agents.trajectory", True, ("trajectory:goal-success",)),
    ("agents.spans", False, ("trace-span-count", "trace-span-duration", "trace-error-spans")),
    ("judged.pairwise", True, ("preference", "select-best")),
    # It asks no judge, but waits for the step in which the others do.
    ("deterministic.max_score", True, ("max-score",)),
    ("deterministic.refusal", False, ("is-refusal",)),
    ("judged.closed_qa", True, ("model-graded-closedqa",)),
    ("deterministic.fields", False, ("json-fields",)),
    ("retrieval.ranking", False, ("retrieval",)),
    ("retrieval.judged", True, ("context-faithfulness", "context-recall", "context-relevance", "answer-relevance")),
)
_MODULES = {
    prefix + name: (module, judged) for prefix in ("", NOT) for module, judged, names in _ON_DEMAND for name in names
}
_GRADED = frozenset(name for name, kind in _KINDS.items() if kind.judge_calls)
_GRADED |= {name for name, (_, judged) in _MODULES.items() if judged}
# Without `not-`, which each of them takes.
CHECK_TYPES = tuple(name for name in (*_KINDS, *_MODULES) if not name.startswith(NOT))


def build(spec: CheckSpec, case: Case) -> Check:
    return kind_of(spec.type)(spec, case.expected)


def validate_check(spec: CheckSpec, case: Case, local: LocalAccess | None = None) -> None:
    """Reads the files that `spec` names, so a server must first refuse what `local_only` lists."""
    _validate(spec, case, local, 1)


def checks_of(case: Case) -> list[CheckSpec]:
    """Its turns' checks, then those that its terms and character bounds stand for, and then its own."""
    if not (case.must_include or case.must_not_include) and case.min_chars is None and case.max_chars is None:
        return case.all_checks
    implied: list[tuple[str, object]] = [
        *(("icontains", term) for term in case.must_include),
        *(("not-icontains", term) for term in case.must_not_include),
        ("min-chars", case.min_chars),
        ("max-chars", case.max_chars),
    ]
    of_turns = [check for turn in case.turns or () for check in turn.checks]
    of_fields = [CheckSpec(type=kind, value=value) for kind, value in implied if value not in (None, "")]
    return [*of_turns, *of_fields, *case.checks]


def is_deterministic(spec: CheckSpec) -> bool:
    return spec.type not in _GRADED and (not spec.checks or all(map(is_deterministic, spec.checks)))


def judge_calls(case: Case) -> int:
    for spec in case.all_checks:
        if spec.checks or spec.type in _GRADED:
            return sum(check.judge_calls for check in _graded(case))
    return 0


def contest_checks(case: Case) -> list[CheckSpec]:
    """Those that need the case's outputs from every variant."""
    return [spec for spec in _walk(case.checks) if spec.type.removeprefix(NOT) in ("select-best", "max-score")]


def judges_of(case: Case) -> Iterator[Model | None]:
    """The judge of each model-graded check; None stands for the run's."""
    return (check.model for check in _graded(case))


def models_named_by(case: Case) -> Iterator[Model]:
    """The models that the case itself names, as judges or as its user."""
    yield from filter(None, [*judges_of(case), case.simulated_user.model if case.simulated_user else None])


def judges_need(specs: list[CheckSpec]) -> set[KeyPath]:
    """What the checks' own prompts for their judges need of a case's variables."""
    return {path for spec in _walk(specs) if spec.type in _GRADED for path in graded.rubric_prompt_needs(spec)}


def measures_latency(case: Case) -> bool:
    return any(spec.type.endswith("latency") for spec in _walk(case.all_checks))


def local_only(case: Case) -> list[str]:
    """Names what may run only on the user's own machine."""
    names = [f"the transform {transform}" for transform in _transforms(case) if is_local(transform)]
    names += [f"the environment in a {affix}" for affix in case.uses_env or ()]
    for spec in _walk(case.all_checks):
        kind = spec.type.removeprefix(NOT)
        if spec.binding or (spec.config and public_config(spec.config) != spec.config):
            names.append(f"a secret in the {kind} check's config")
        elif spec.uses_env:
            names.append(f"the environment in the {kind} check")
        if spec.type in _KINDS and _KINDS[spec.type].local:
            names.append(f"a {kind} check")
        elif kind == "javascript" and is_local(str(spec.value)):
            names.append(f"the script {spec.value}")
        elif spec.type in _GRADED and graded.has_own_settings(spec):
            names.append(f"the settings of the {kind} check's judge")
    return list(dict.fromkeys(names))


def uses_javascript(case: Case) -> bool:
    return any(spec.type.removeprefix(NOT) == "javascript" for spec in _walk(case.all_checks)) or any(
        not is_python(transform) for transform in _transforms(case)
    )


def _validate(spec: CheckSpec, case: Case, local: LocalAccess | None, depth: int) -> None:
    kind = kind_of(spec.type)
    try:
        kind(filled(spec, case, local), case.expected).validate()
        for transform in filter(None, (spec.transform, spec.context_transform)):
            scripts.validate_transform(transform)
        if spec.checks and not issubclass(kind, AssertSet):
            raise InvalidInput("only an assert-set or any-of holds other checks.")
        if depth > MAX_DEPTH:
            raise InvalidInput(f"sets nest more than {MAX_DEPTH} deep.")
    except (InvalidInput, ScriptFailed) as error:
        raise InvalidInput(f"The {spec.type} check: {without_secrets(error.detail, local, spec)}") from None
    for inner in spec.checks or ():
        _validate(inner, case, local, depth + 1)


@cache
def kind_of(name: str) -> type[Check]:
    if name in _KINDS:
        return _KINDS[name]
    if name in _MODULES:
        kinds: tuple[type[Check], ...] = import_module(f"promptgauge.checks.{_MODULES[name][0]}").CHECKS
        return next(kind for kind in kinds if kind.type == name.removeprefix(NOT))
    if is_promptfoos(name):
        raise InvalidInput(f"{lacking(name)}.")
    nearest = closest(name[:100], (*_KINDS, *_MODULES), cutoff=0)
    raise InvalidInput(f"There is no check of type '{name[:100]}'. The nearest is '{nearest}'.")


def _walk(specs: list[CheckSpec]) -> Iterator[CheckSpec]:
    for spec in specs:
        yield spec
        if spec.checks:
            yield from _walk(spec.checks)


def _graded(case: Case) -> Iterator[graded.GradedCheck]:
    checks = (build(spec, case) for spec in _walk(case.all_checks) if spec.type in _GRADED)
    return (check for check in checks if isinstance(check, graded.GradedCheck))


def _transforms(case: Case) -> Iterator[str]:
    own = (script for spec in _walk(case.all_checks) for script in (spec.transform, spec.context_transform))
    return filter(None, (case.transform, *own))
