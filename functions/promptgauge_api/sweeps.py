"""Sweeps and their iterations."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Path
from aws_lambda_powertools.event_handler.router import APIGatewayHttpRouter
from pydantic import Field

from promptgauge.http import services
from promptgauge.improve.reader import StoredSweep
from promptgauge.improve.requests import SweepRequest
from promptgauge.model.inputs.criteria import Criterion
from promptgauge.model.results.sweep import MAX_ITERATIONS, Iteration, Sweep
from promptgauge.model.shape import Page, Shape
from promptgauge_api.parameters import Cursor, IdempotencyKey
from promptgauge_api.replies import TextPart, text_part

router = APIGatewayHttpRouter()

SWEEP = "/api/sweeps/<sweep_id>"
_WHOLE_OUTPUT_CHARS = 200_000

Clipped = Annotated[list[int], Field(description="Numbers of iterations whose output was too long to send whole.")]


class IterationPage(Shape):
    items: list[Iteration]
    next_cursor: str | None
    clipped: Clipped


class SweepDetail(Sweep):
    criteria: list[Criterion]
    iterations: list[Iteration]
    iterations_cursor: str | None = Field(description="The cursor of the next page of iterations.")
    clipped: Clipped


@router.get("/api/sweeps", summary="List sweeps, newest first")
def list_sweeps(cursor: Cursor = None) -> Page[Sweep]:
    return services.sweeps().page(cursor)


@router.post("/api/sweeps", summary="Start a sweep", status_code=202)
def start_sweep(request: SweepRequest, key: IdempotencyKey = None) -> SweepDetail:
    return _detail(services.sweep_starter().start(request, key))


@router.get(SWEEP, summary="Read a sweep, with the first page of its iterations")
def read_sweep(sweep_id: str) -> SweepDetail:
    return _detail(services.sweeps().view(sweep_id))


@router.delete(SWEEP, summary="Delete a sweep, stopping it if it is going", status_code=204)
def delete_sweep(sweep_id: str) -> None:
    services.sweep_starter().delete(sweep_id)


@router.post(f"{SWEEP}/cancel", summary="Cancel a sweep", status_code=202)
def cancel_sweep(sweep_id: str) -> Sweep:
    return services.sweep_starter().cancel(sweep_id)


@router.get(f"{SWEEP}/prompt", summary="Read a sweep's prompt, in parts")
def read_sweep_prompt(sweep_id: str, cursor: Cursor = None) -> TextPart:
    return text_part(services.sweeps().view(sweep_id).spec.prompt, cursor)


@router.get(f"{SWEEP}/iterations", summary="List iterations, oldest first")
def list_iterations(sweep_id: str, cursor: Cursor = None) -> IterationPage:
    return _iteration_page(services.sweeps().view(sweep_id).page(cursor))


@router.get(f"{SWEEP}/iterations/<number>/output", summary="Read an output of any size, in parts")
def read_output(
    sweep_id: str, number: Annotated[int, Path(ge=1, le=MAX_ITERATIONS)], cursor: Cursor = None
) -> TextPart:
    return text_part(services.sweeps().view(sweep_id).iteration(number).output or "", cursor)


def _detail(view: StoredSweep) -> SweepDetail:
    page, scoring = _iteration_page(view.page()), view.spec.scoring
    return SweepDetail(
        **dict(view.sweep),
        criteria=scoring.criteria if scoring else [],
        iterations=page.items,
        iterations_cursor=page.next_cursor,
        clipped=page.clipped,
    )


def _iteration_page(page: Page[Iteration]) -> IterationPage:
    clipped = []
    for iteration in page.items:
        if iteration.output and len(iteration.output) > _WHOLE_OUTPUT_CHARS:
            iteration.output = iteration.output[:_WHOLE_OUTPUT_CHARS]
            clipped.append(iteration.iteration)
    return IterationPage(**dict(page), clipped=clipped)
