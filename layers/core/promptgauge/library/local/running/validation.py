"""Refuses whatever a run would, short of a missing key, with no call and nothing stored."""

from promptgauge.engine.call_count import CallCount
from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
from promptgauge.model.service.settings import owner_plan
from promptgauge.providers.catalogue import check_model
from promptgauge.reports.files.write import check_report_path


def validate(request: EvalRequest) -> tuple[CallCount, list[str]]:
    """What the run would ask for, and the notes that it would print."""
    evaluation = load_evaluation(
        request,
        lambda model, local: check_model(model, local.env, local, need_key=False, need_code=True),
        extensions=True,
    )
    counted, local = CallCount(evaluation.spec), evaluation.local
    for case in evaluation.cases:
        counted.count(case)
    counted.check_against(owner_plan(local.env))
    counted.settle_models(local.env, local, need_keys=False, need_code=True)
    for path in evaluation.output_paths:
        check_report_path(path)
    refuse_overwriting(evaluation.output_paths, local.inputs)
    return counted, list(dict.fromkeys(local.notes))
