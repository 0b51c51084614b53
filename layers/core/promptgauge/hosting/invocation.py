"""Takes one step of a job in a Lambda, and says what happened without any text that users or providers wrote."""

import asyncio
import time
import traceback
from pathlib import Path
from typing import Literal

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from promptgauge.hosting.steps import steps_of
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import StorageError
from promptgauge.model.service.job import Job, Next, StepName
from promptgauge.model.service.metrics import METRICS_NAMESPACE

Move = StepName | Literal["hand-over"]


class StepFailed(Exception):
    """Stands in for the real exception, whose message Lambda would log and Step Functions would keep for 90 days."""


def take_step(backend: Backend, job: Job, step: Move, context: LambdaContext) -> Next:
    logger, metrics = Logger(), EphemeralMetrics(namespace=METRICS_NAMESPACE)
    about = {f"{job.kind}_id": job.id, "account_id": job.account_id, "attempt": job.attempt, "step": step}
    about["request_id"] = context.aws_request_id
    started = time.monotonic()
    try:
        with asyncio.Runner() as runner:
            runner.get_loop().set_exception_handler(
                lambda _, report: logger.warning("Task failed", extra=about | _fault(report.get("exception")))
            )
            following = runner.run(_take(backend, job, step, context.get_remaining_time_in_millis() / 1000))
    except Exception as error:
        fault = _fault(error)
        logger.error("Step failed", extra=about | fault)
        metrics.add_metric("StepFaults", MetricUnit.Count, 1)
    else:
        logger.info("Step taken", extra=about | {"next": following.step, "wait_s": following.wait_s})
        return following
    finally:
        metrics.add_metric("StepSeconds", MetricUnit.Seconds, time.monotonic() - started)
        metrics.flush_metrics()
    raise StepFailed(fault["fault"])  # out here, so that the real exception is not chained to it


async def _take(backend: Backend, job: Job, step: Move, time_left_s: float) -> Next:
    steps = steps_of(backend, job)
    if step == "hand-over":
        steps.hand_over()
        return Next("done")
    return await steps.take(step, time_left_s)


def _fault(error: BaseException | None) -> dict[str, object]:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__) if error else []
    return {
        # Only the store's faults are known to quote nothing.
        "fault": f"StorageError: {error}" if isinstance(error, StorageError) else type(error).__name__,
        "frames": [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}" for frame in frames],
    }
