from pathlib import Path
from typing import Any

import click

from promptgauge_cli import options as shared


@click.command("regrade", short_help="Grade a run's outputs again, with no model call.")
@click.argument("run")
@shared.cases
@shared.grading
@shared.calls
@shared.gate
@shared.reporting
def command(run: str, **options: Any) -> None:
    """Make a new run: the outputs of RUN under the suite's checks as they are today, or under another judge.

    RUN is an id, a results .json file, `latest` or `previous`. Only judges are called.
    """
    from promptgauge.formats.environment import read_env
    from promptgauge.formats.results.file import ResultsFile
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.library.local.grading import cases_left_behind
    from promptgauge.library.local.runner import Runner
    from promptgauge.model.wording import count
    from promptgauge_cli.running import replies_of, run_and_report, say_note
    from promptgauge_cli.suite_options import env_file_of, todays_grading

    data = DataFolder(read_env(env_file_of(options)), rpm=options["rpm"])
    source = data.find(run)
    evaluation, origin = todays_grading(data, source, options)
    if isinstance(source, ResultsFile):
        evaluation.local.inputs.add(Path(run))
    if gone := cases_left_behind(evaluation, source):
        click.echo(f"Note: old checks apply to {count(gone, 'case')} that the suite no longer has.", err=True)
    run_and_report(
        data,
        evaluation,
        options,
        lambda conclusion, show: Runner(data, replies_of(options), show, conclusion=conclusion, on_note=say_note).run(
            evaluation, origin, outputs_of=source
        ),
    )
