"""Comparisons, a person's marks, and the judge's agreement with them."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter
from pydantic import StrictBool

from promptgauge.analysis.calibration import JUDGE_THRESHOLD
from promptgauge.analysis.compare import compare, compare_variants
from promptgauge.analysis.metrics import PREFERENCE
from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.results.calibration import Calibration
from promptgauge.model.results.comparison import Comparison, Metric
from promptgauge.model.shape import Page, Shape
from promptgauge.storage.repositories.marks import Mark
from promptgauge_api.parameters import RUN, Cursor, Position
from promptgauge_api.replies import abridged

_DISAGREEMENTS = 200

router = APIGatewayHttpRouter()


class MarkRequest(Shape):
    passed: StrictBool


@router.get(f"{RUN}/compare", summary="Compare a run with a baseline, or its later variants with its first")
def compare_run(
    suite_id: str,
    run_id: str,
    baseline: Annotated[str | None, Query(description="The id of a run of any of the account's suites.")] = None,
    metric: Annotated[
        Metric,
        Query(description="pass, score, judge, cost, latency, a named metric, or preference for the newest judging."),
    ] = "pass",
    lower_is_better: Annotated[bool, Query(alias="lowerIsBetter")] = False,
) -> Comparison:
    view = services.runs().view(suite_id, run_id)
    if metric == PREFERENCE:
        return abridged(services.judgings(suite_id).comparison(baseline, run_id))
    if baseline is None:
        return abridged(compare_variants(view, metric, lower_is_better=lower_is_better))
    return abridged(compare(services.runs().find(baseline), view, metric, lower_is_better=lower_is_better))


@router.put(f"{RUN}/results/<position>/mark", summary="Mark a result as a pass or a fail", status_code=204)
@needs("viewer")
def set_mark(suite_id: str, run_id: str, position: Position, request: MarkRequest) -> None:
    services.marks(suite_id, run_id).set(position, request.passed)


@router.delete(f"{RUN}/results/<position>/mark", summary="Take a result's mark off", status_code=204)
@needs("viewer")
def delete_mark(suite_id: str, run_id: str, position: Position) -> None:
    services.marks(suite_id, run_id).set(position, None)


@router.get(f"{RUN}/marks", summary="List a run's marks")
def list_marks(suite_id: str, run_id: str, cursor: Cursor = None) -> Page[Mark]:
    return services.marks(suite_id, run_id).page(cursor)


@router.get(f"{RUN}/calibration", summary="Measure a run's judge against its marks")
def calibrate_run(
    suite_id: str, run_id: str, threshold: Annotated[float, Query(ge=0, le=1)] = JUDGE_THRESHOLD
) -> Calibration:
    calibration = services.marks(suite_id, run_id).calibration(threshold)
    del calibration.disagreements[_DISAGREEMENTS:]
    return calibration
