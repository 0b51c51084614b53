"""Writes an account's export to the bucket."""

from collections.abc import Callable
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from promptgauge.hosting.invocation import StepFailed, take_step
from promptgauge.jobs.backend import Backend
from promptgauge.model.service.job import Job


def create_handler(backend: Backend) -> Callable[[dict[str, Any], LambdaContext], dict[str, Any]]:
    def handle(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        job = Job.model_validate(event["job"])
        try:
            return {"step": take_step(backend, job, "prepare", context).step}
        except StepFailed:
            take_step(backend, job, "fail", context)
            raise

    return handle
