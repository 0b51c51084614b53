"""Runs that were made elsewhere, and the branches that runs come from."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Path, Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.http import services
from promptgauge.http.request import needs
from promptgauge.model.results.run import Run
from promptgauge.model.shape import Page
from promptgauge.runs.branches import Reservation, ReservationRequest
from promptgauge.runs.pushes.requests import MAX_PARTS, PushCheck, PushPart, PushRequest
from promptgauge.storage.repositories.pushes import Push
from promptgauge_api.parameters import SUITE
from promptgauge_api.uploads import UPLOAD

_RESERVED = "/api/account/reserved-branches"

router = APIGatewayHttpRouter()


@router.post("/api/push-checks", summary="Ask whether a run could be pushed, before making it", status_code=204)
def check_push(request: PushCheck) -> None:
    services.pushes().check(request)


@router.put(f"{UPLOAD}/parts/<number>", summary="Send one part of a run that is to be pushed", status_code=204)
def put_part(
    suite_id: str, upload_id: str, number: Annotated[int, Path(ge=0, lt=MAX_PARTS)], request: PushPart
) -> None:
    services.pushes().put_part(suite_id, upload_id, number, request.text)


@router.post(f"{UPLOAD}/pushes", summary="Store the uploaded parts as a run", status_code=202)
def start_push(suite_id: str, upload_id: str, request: PushRequest) -> Push:
    return services.pushes().start(suite_id, upload_id, request)


@router.get(f"{SUITE}/pushes/<push_id>", summary="Read how a push stands")
def read_push(suite_id: str, push_id: str) -> Push:
    return services.pushes().get(suite_id, push_id)


@router.get(f"{SUITE}/baseline", summary="Read a branch's latest whole run from a clean checkout")
def read_baseline(suite_id: str, branch: Annotated[str, Query()] = "main") -> Run:
    return services.branches().baseline(suite_id, branch).run


@router.get(_RESERVED, summary="List the branches that are reserved for named keys")
def list_reservations() -> Page[Reservation]:
    return Page(items=services.branches().reservations())


@router.post(_RESERVED, summary="Reserve a branch for some keys, in place of any others")
@needs("admin")
def reserve_branch(request: ReservationRequest) -> Reservation:
    return services.branches().reserve(request)


@router.delete(f"{_RESERVED}/<reservation_id>", summary="Open a branch to every editor again", status_code=204)
@needs("admin")
def release_branch(reservation_id: str) -> None:
    services.branches().release(reservation_id)
