from pathlib import Path

import click

from promptgauge_cli import options as shared


@click.command("show", short_help="Print a run, or write its reports.")
@click.argument("run", default="latest")
@shared.outputs
@shared.no_table
def command(run: str, outputs: tuple[Path, ...], no_table: bool) -> None:
    """Print RUN, or write it with -o. RUN is an id, a results .json file, `latest` (the default) or `previous`."""
    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.library.local.outcomes.outcome import inputs_of
    from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
    from promptgauge.reports.files.write import check_report_path, write_report
    from promptgauge.reports.terminal.review import print_findings
    from promptgauge.reports.terminal.run import print_run
    from promptgauge.runs.marks import Marks
    from promptgauge.runs.review import ReviewQueue
    from promptgauge.runs.view import StoredRun

    for path in outputs:
        check_report_path(path)
    data = DataFolder(read_env())
    view = data.find(run)
    refuse_overwriting(outputs, inputs_of(view))
    for path in outputs:
        write_report(view, path)
    if not outputs:
        print_run(view, table=not no_table)
        if isinstance(view, StoredRun):
            print_findings(ReviewQueue(Marks(data.backend, data.account, view.run.suite_id, view.run.id)).findings())
