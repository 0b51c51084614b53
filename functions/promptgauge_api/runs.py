"""Runs and their results."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Body, Query
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter

from promptgauge.http import services
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.run import Run
from promptgauge.model.shape import Page
from promptgauge.runs.requests import CostCap, RegradeRequest, RunRequest
from promptgauge_api.parameters import RUN, SUITE, Cursor, IdempotencyKey, Position
from promptgauge_api.replies import ResultPage, SpecPage, TextPart, numbered_page, result_page, text_part

router = APIGatewayHttpRouter()


@router.get(f"{SUITE}/runs", summary="List runs, newest first")
def list_runs(
    suite_id: str, cursor: Cursor = None, branch: Annotated[str | None, Query(description="Only this branch's.")] = None
) -> Page[Run]:
    return services.branches().page(suite_id, branch, cursor) if branch else services.runs().page(suite_id, cursor)


@router.post(f"{SUITE}/runs", summary="Start a run", status_code=202)
def start_run(suite_id: str, request: RunRequest, key: IdempotencyKey = None) -> Run:
    return services.run_starter().start(suite_id, request, key)


@router.get(RUN, summary="Read a run, with its progress")
def read_run(suite_id: str, run_id: str) -> Run:
    return services.runs().view(suite_id, run_id).run


@router.get("/api/runs/<run_id>", summary="Read a run by its id alone")
def find_run(run_id: str) -> Run:
    return services.runs().find(run_id).run


@router.get(f"{RUN}/results", summary="List results, in case, prompt, model, repeat order")
def list_results(suite_id: str, run_id: str, cursor: Cursor = None) -> ResultPage:
    return result_page(services.runs().view(suite_id, run_id).page(cursor))


@router.get(f"{RUN}/results/<position>/json", summary="Read a result of any size, as JSON text in parts")
def read_result_json(suite_id: str, run_id: str, position: Position, cursor: Cursor = None) -> TextPart:
    _, result = services.runs().view(suite_id, run_id).one(position)
    return text_part(result.model_dump_json(), cursor)


@router.get(f"{RUN}/cases", summary="List a run's cases, as they were frozen")
def list_run_cases(suite_id: str, run_id: str, cursor: Cursor = None) -> Page[Case]:
    view = services.runs().view(suite_id, run_id)
    cases, next_cursor = numbered_page(view.case, view.frozen.manifest.cases, cursor)
    return Page(items=cases, next_cursor=next_cursor)


@router.get(f"{RUN}/spec", summary="Read a run's prompts, models and judge")
def read_spec(suite_id: str, run_id: str, cursor: Cursor = None) -> SpecPage:
    spec = services.runs().view(suite_id, run_id).spec
    variants, next_cursor = numbered_page(spec.variants.__getitem__, len(spec.variants), cursor)
    return SpecPage(**dict(spec) | {"variants": variants}, next_cursor=next_cursor)


@router.post(f"{RUN}/cancel", summary="Cancel a run", status_code=202)
def cancel_run(suite_id: str, run_id: str) -> Run:
    return services.run_starter().cancel(suite_id, run_id)


@router.post(f"{RUN}/resume", summary="Finish a stopped run, and retry its errors", status_code=202)
def resume_run(
    suite_id: str, run_id: str, request: Annotated[CostCap | None, Body()] = None, key: IdempotencyKey = None
) -> Run:
    return services.run_starter().resume(suite_id, run_id, request or CostCap(), key)


@router.post(f"{RUN}/regrade", summary="Grade a run's outputs again, as a new run", status_code=202)
def regrade_run(
    suite_id: str, run_id: str, request: Annotated[RegradeRequest | None, Body()] = None, key: IdempotencyKey = None
) -> Run:
    return services.run_starter().regrade(suite_id, run_id, request or RegradeRequest(), key)
