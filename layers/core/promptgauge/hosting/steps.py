"""Finds the steps of a job, for either driver."""

from promptgauge.model.job import Job, Steps
from promptgauge.site import Site


def steps_of(site: Site, job: Job) -> Steps:
    # Imported here, so that a job pays only for its own kind.
    match job.kind:
        case "run":
            from promptgauge.runs.steps import RunSteps

            return RunSteps(site, job)
        case "purge":
            from promptgauge.runs.purge import PurgeSteps

            return PurgeSteps(site, job)
        case "export":
            from promptgauge.accounts.export import ExportSteps

            return ExportSteps(site, job)
        case "import":
            from promptgauge.suites.import_steps import ImportSteps

            return ImportSteps(site, job)
        case "sweep":
            from promptgauge.sweeps.steps import SweepSteps

            return SweepSteps(site, job)
