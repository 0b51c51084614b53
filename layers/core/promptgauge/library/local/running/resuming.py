"""Finds the run to resume, and what it needs from its suite. Refuses a resume that could not finish it as it began."""

from contextlib import suppress
from dataclasses import replace

from promptgauge.analysis.standing import standing_of
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.filters import subset_of
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.formats.suite.suite_file import suite_source
from promptgauge.library.local.data_folder import RECENT, DataFolder
from promptgauge.library.local.running.code_under_test import code_digests
from promptgauge.library.local.running.origin import refuse_changes
from promptgauge.library.local.running.provenance import describe_resumed
from promptgauge.model.errors import Conflict, InvalidInput, NotFound
from promptgauge.model.evaluation import Evaluation
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.catalogue import check_model
from promptgauge.providers.settings import ADDRESSES
from promptgauge.runs.view import StoredRun


def resumable_run(data: DataFolder, reference: str, request: EvalRequest) -> StoredRun:
    if subset_of(request) or request.repeat:
        raise InvalidInput("A resume keeps its run's cases and repeats, so it takes no filter and no repeat.")
    suite = None
    if reference in RECENT and (request.config or request.datasets or request.rows is not None):
        source = suite_source(request)
        if (suite := data.suite_at(source)) is None:
            raise NotFound(f"{source} has no run to resume.")
    view = data.stored(reference, suite)
    if view.run.pushed:
        raise Conflict("This run was pushed from another machine: resume it there.")
    if not view.record.local:
        raise Conflict("This run was started through the API or the web app: resume it there.")
    refuse_changes(view.record.origin, request)
    if not view.record.ended and data.backend.driver.is_driving(view.record.job):
        raise Conflict(f"Run {view.run.id} is still going in another process.")
    if not standing_of(view.run).resumable:
        raise Conflict(f"Run {view.run.id} is complete, so there is nothing to resume.")
    return view


def reread_for_resume(view: StoredRun, request: EvalRequest, *, need_keys: bool) -> Evaluation:
    """The run has its own prompts and cases, so it can do without files of theirs that have since gone or broken."""
    try:
        evaluation = load_evaluation(request, extensions=True)
    except InvalidInput:
        evaluation = load_evaluation(replace(request, prompts=["{{input}}"]), extensions=True)
    with suppress(InvalidInput):
        evaluation.read_all()
    local, spec = evaluation.local, view.spec
    models = [] if view.run.regrade_of else [variant.model for variant in spec.variants]
    for model in [*models, *([spec.judge] if spec.judge else [])]:
        _rebind(model, evaluation)
        check_model(model, local.env, local, need_key=need_keys)
    today = code_digests(spec.variants, local)
    if changed := sorted(name for name, digest in view.record.code.items() if today.get(name) != digest):
        raise Conflict(
            f"The code under test has changed since run {view.run.id} began: {changed[0]}. "
            "A resume would mix two versions in one run, so start a new one."
        )
    describe_resumed(view.record, evaluation)
    return evaluation


def _rebind(model: Model, today: Evaluation) -> None:
    """A model whose other settings have been edited keeps its key, as long as it would go to the same place."""
    bound, spec = today.local.bound, today.spec
    if model.binding and model.binding not in bound:
        models = [*(variant.model for variant in spec.variants), *([spec.judge] if spec.judge else [])]
        bindings = {other.binding for other in models if _place(other) == _place(model)}
        if len(bindings) == 1 and (binding := bindings.pop()):
            bound[model.binding] = bound[binding]


def _place(model: Model) -> list[object]:
    return [model.id, model.label, *map(model.config.get, (*ADDRESSES, "url"))]
