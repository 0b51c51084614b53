"""Runs of a suite file that stays with its sender: `eval --remote`."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Path
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.http import services
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.results.run import Run
from promptgauge.runs.requests import UploadedRunRequest
from promptgauge.suites.requests import RemoteSuiteRequest, UploadBatch
from promptgauge_api.parameters import RUN, SUITE, IdempotencyKey

UPLOAD = f"{SUITE}/uploads/<upload_id>"

router = APIGatewayHttpRouter()


@router.post("/api/remote-evaluations", summary="Find or create the suite of a file")
def open_remote_suite(request: RemoteSuiteRequest) -> Suite:
    return services.suites().remote(request)


@router.put(f"{UPLOAD}/batches/<batch>", summary="Send one batch of a run's own cases", status_code=204)
def put_batch(
    suite_id: str, upload_id: str, batch: Annotated[int, Path(ge=0, lt=100_000)], request: UploadBatch
) -> None:
    services.suites().upload(suite_id, upload_id, batch, request.cases)


@router.post(f"{UPLOAD}/runs", summary="Start a run of uploaded cases", status_code=202)
def start_uploaded_run(suite_id: str, upload_id: str, request: UploadedRunRequest, key: IdempotencyKey = None) -> Run:
    from promptgauge.suites.rules import check_uploaded_spec  # brings in the checks

    check_uploaded_spec(request.spec)
    return services.run_starter().start_uploaded(suite_id, upload_id, request, key)


@router.post(f"{RUN}/held", summary="Say that an uploaded run held against its baseline")
def note_held(suite_id: str, run_id: str) -> Run:
    return services.run_starter().note_held(suite_id, run_id)
