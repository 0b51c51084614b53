"""Finds the steps of a job, for either driver."""

from promptgauge.jobs.backend import Backend
from promptgauge.model.service.job import Job, Steps


def steps_of(backend: Backend, job: Job) -> Steps:
    # Imported here, so that a job pays only for its own kind.
    match job.kind:
        case "run":
            from promptgauge.runs.steps import RunSteps

            return RunSteps(backend, job)
        case "judging":
            from promptgauge.runs.pairwise.steps import JudgingSteps

            return JudgingSteps(backend, job)
        case "purge":
            from promptgauge.accounts.purge import PurgeSteps

            return PurgeSteps(backend, job)
        case "export":
            from promptgauge.accounts.export import ExportSteps

            return ExportSteps(backend, job)
        case "import":
            from promptgauge.suites.import_steps import ImportSteps

            return ImportSteps(backend, job)
        case "push":
            from promptgauge.runs.pushes.steps import PushSteps

            return PushSteps(backend, job)
        case "sweep":
            from promptgauge.improve.steps import SweepSteps

            return SweepSteps(backend, job)
