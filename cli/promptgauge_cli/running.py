"""What `eval` and `regrade` do around a run: check the gate and reports first, and report after."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from promptgauge.library.local.conclusion import Conclusion
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.runner import Interrupted, Replies
from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.inputs.gate import GateRules
from promptgauge.model.results.run import Progress, RunView
from promptgauge.model.wording import one_line
from promptgauge.storage.repositories.runs import RunRecord
from promptgauge_cli.progress import progress_bar
from promptgauge_cli.signals import stopping_in_good_order
from promptgauge_cli.suite_options import Options


def replies_of(options: Options, origin: Options | None = None) -> Replies:
    """A resumed run keeps to its recording, or away from the cache, if it began so."""
    origin = origin or {}
    replay = options["replay"] or origin.get("replay")
    record = options["record"] or origin.get("record")
    cache = not options["no_cache"] and origin.get("cache", True)
    return Replies(cache, record and Path(record), replay and Path(replay))


def say_note(note: str) -> None:
    click.echo(f"Note: {one_line(note, 1000)}", err=True)


@stopping_in_good_order()
def run_and_report(
    data: DataFolder,
    evaluation: Evaluation,
    options: Options,
    run: Callable[[Conclusion, Callable[[Progress], None] | None], RunView],
    *,
    resuming: RunRecord | None = None,
) -> NoReturn:
    rules = GateRules(**{name: options[name] for name in GateRules.model_fields})
    reports = options["outputs"] or (resuming and [*map(Path, resuming.reports)]) or evaluation.output_paths
    if resuming:
        rules = rules.over(resuming.gate)
    conclusion = Conclusion(data, evaluation.source, rules, reports, run_id=resuming.run.id if resuming else "")
    try:
        with progress_bar(hidden=options["no_progress_bar"], rpm=data.plan.requests_per_minute) as on_progress:
            view = run(conclusion, on_progress)
    except Interrupted as interrupted:
        stopped = interrupted.view.run
        unjudged = stopped.progress.generated - stopped.progress.done
        kept = f"{stopped.progress.generated:,} of {stopped.progress.total:,} results kept"
        kept += f", {unjudged:,} of them still to be judged" if unjudged else ""
        click.echo(
            f"Interrupted with {kept}. To finish: promptgauge eval --resume {stopped.id}",
            err=True,
        )
        raise
    outcome = conclusion.measure(view)
    unusable = view.run.halted and outcome.summary.errors == outcome.summary.total
    try:
        if not unusable:
            # The gate decides the exit code even if the reader has gone, which rich answers by exiting.
            with suppress(BrokenPipeError, SystemExit):
                outcome.print(table=not options["no_table"])
    finally:
        conclusion.write_reports(outcome)
    if unusable:
        raise SetupError("\n".join(view.run.halted))
    click.get_current_context().exit(outcome.gate.exit_code)
