"""Takes the state machine's steps, and fails the job of an execution that has ended badly."""

from collections.abc import Callable
from typing import Any

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from promptgauge.hosting.invocation import Move, take_step
from promptgauge.jobs.backend import Backend
from promptgauge.model.service.job import Job
from promptgauge.model.shape import Shape


class Execution(Shape):
    job: Job
    # How many this execution has taken, by which the machine knows when to hand over.
    steps: int = 0


class Task(Execution):
    step: Move


def create_handler(backend: Backend) -> Callable[[dict[str, Any], LambdaContext], dict[str, Any]]:
    def handle(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        if "detail" in event:
            ended = Execution.model_validate_json(EventBridgeEvent(event).detail["input"])
            task = Task(job=ended.job, step="fail")
        else:
            task = Task.model_validate(event)
        following = take_step(backend, task.job, task.step, context)
        return {
            "job": task.job.model_dump(),
            "step": following.step,
            "waitS": following.wait_s,
            "steps": task.steps + 1,
        }

    return handle
