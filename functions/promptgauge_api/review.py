"""People's marks, the review queue, and the judge measured against them."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter
from pydantic import Field, StrictBool

from promptgauge.analysis.calibration import JUDGE_THRESHOLD
from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.results.calibration import Calibration
from promptgauge.model.results.review import MAX_COMMENT_CHARS, Mark, Review
from promptgauge.model.shape import Page, Shape
from promptgauge_api.parameters import RUN, Cursor, Position

_DISAGREEMENTS = 200

router = APIGatewayHttpRouter()


class MarkRequest(Shape):
    passed: StrictBool
    comment: str | None = Field(default=None, max_length=MAX_COMMENT_CHARS, description="Left out, it stays as it was.")


@router.put(f"{RUN}/results/<position>/mark", summary="Mark a result as a pass or a fail", status_code=204)
@needs("viewer")
def set_mark(suite_id: str, run_id: str, position: Position, request: MarkRequest) -> None:
    services.marks(suite_id, run_id).set(position, request.passed, request.comment)


@router.delete(f"{RUN}/results/<position>/mark", summary="Take your mark off a result", status_code=204)
@needs("viewer")
def delete_mark(suite_id: str, run_id: str, position: Position) -> None:
    services.marks(suite_id, run_id).set(position, None)


@router.get(f"{RUN}/marks", summary="List everyone's marks on a run, with those that followed an identical output")
def list_marks(suite_id: str, run_id: str, cursor: Cursor = None) -> Page[Mark]:
    return services.marks(suite_id, run_id).page(cursor)


@router.get(f"{RUN}/review", summary="Get your next output to review, the corrected pass rates and people's agreement")
def get_review(
    suite_id: str,
    run_id: str,
    unmarked: Annotated[bool, Query(description="Pass over what other people have marked in the queue.")] = False,
) -> Review:
    return services.review(suite_id, run_id).review(unmarked=unmarked)


@router.put(f"{RUN}/review/<position>", summary="Mark the output that the review queue offered", status_code=204)
@needs("viewer")
def review_result(suite_id: str, run_id: str, position: Position, request: MarkRequest) -> None:
    services.review(suite_id, run_id).mark(position, request.passed, request.comment)


@router.get(f"{RUN}/calibration", summary="Measure a run's judge against its marks")
def calibrate_run(
    suite_id: str, run_id: str, threshold: Annotated[float, Query(ge=0, le=1)] = JUDGE_THRESHOLD
) -> Calibration:
    calibration = services.marks(suite_id, run_id).calibration(threshold)
    del calibration.disagreements[_DISAGREEMENTS:]
    return calibration
