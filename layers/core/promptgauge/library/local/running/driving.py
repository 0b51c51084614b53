"""Takes a run's steps in this process until it ends or is interrupted."""

import asyncio
from collections.abc import Callable

from promptgauge.jobs.drivers.threads import drive
from promptgauge.jobs.tasks import beside
from promptgauge.library.local.interrupts import wait_for
from promptgauge.model.errors import NotFound
from promptgauge.model.results.run import Progress, Run
from promptgauge.runs.reader import RunReader
from promptgauge.runs.steps import RunSteps
from promptgauge.runs.view import StoredRun

_PROGRESS_EVERY_S = 0.1


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once the run has kept what it had."""

    def __init__(self, run: Run) -> None:
        self.run = run


def drive_to_end(steps: RunSteps, on_progress: Callable[[Progress], None] | None) -> StoredRun:
    backend, job = steps.backend, steps.job
    driving = drive(steps, backend.clock)
    try:
        wait_for(beside(_report(steps, on_progress), driving) if on_progress else driving)
    except KeyboardInterrupt:
        steps.stop("cancelled", notes=["Interrupted."])
        raise Interrupted(steps.record.run) from None
    if steps.record.ended:
        return StoredRun(backend, steps.record)
    try:
        return RunReader(backend, job.account_id).view(job.suite_id, job.id)
    except NotFound:
        raise NotFound("The suite was deleted while this run was going, so the run has stopped.") from None


async def _report(steps: RunSteps, on_progress: Callable[[Progress], None]) -> None:
    while True:
        on_progress(steps.progress())
        await asyncio.sleep(_PROGRESS_EVERY_S)
