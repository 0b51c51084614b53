"""Writes a run's summary and last totals."""

from collections.abc import Callable

from promptgauge.analysis.summary import summarise
from promptgauge.model.inputs.call import ProviderState
from promptgauge.model.results.run import Progress
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import RunRecord


def summarised(view: StoredRun) -> Callable[[RunRecord], None]:
    """Reads the scores now, and returns the change that stores what they say."""
    summary = summarise(view.scores(), view.spec.variants, view.run.partial)

    def change(record: RunRecord) -> None:
        run = record.run
        run.summary = summary
        run.progress = Progress(
            total=summary.total if run.status == "completed" and not run.regrade_of else run.progress.total,
            generated=summary.total,
            done=summary.total - summary.pending,
            passed=summary.passed,
            failed=summary.failed,
            errors=summary.errors,
        )

    return change


def notes_of(provider_state: ProviderState) -> list[str]:
    dropped = (
        f"{model} rejected {' and '.join(settings)}, which promptgauge had added, so its calls went without."
        for model, settings in provider_state.dropped.items()
    )
    return [*dropped, *provider_state.halted.values()]
