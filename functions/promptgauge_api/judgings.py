"""Comparing by preference: a judge sees each pair of outputs."""

from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.http import services
from promptgauge.model.results.preference import Judging
from promptgauge.runs.requests import JudgingRequest
from promptgauge_api.parameters import RUN
from promptgauge_api.replies import abridged

router = APIGatewayHttpRouter()


@router.post(f"{RUN}/judgings", summary="Have a judge compare a run's outputs with a baseline's", status_code=202)
def start_judging(suite_id: str, run_id: str, request: JudgingRequest) -> Judging:
    return _shown(services.judging_starter(suite_id).start(run_id, request))


@router.get(f"{RUN}/judgings/<judging_id>", summary="Follow a judging, and read its verdict")
def get_judging(suite_id: str, run_id: str, judging_id: str) -> Judging:
    return _shown(services.judgings(suite_id).get(run_id, judging_id))


@router.post(f"{RUN}/judgings/<judging_id>/cancel", summary="Cancel a judging", status_code=202)
def cancel_judging(suite_id: str, run_id: str, judging_id: str) -> Judging:
    return services.judging_starter(suite_id).cancel(run_id, judging_id)


def _shown(judging: Judging) -> Judging:
    if judging.comparison:
        abridged(judging.comparison)
    return judging
