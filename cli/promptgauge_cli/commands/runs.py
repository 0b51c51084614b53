import click

from promptgauge_cli import options as shared


@click.command("runs", short_help="List runs, newest first.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every suite.")
@click.option("-n", "--limit", type=shared.COUNT, default=20, show_default=True, metavar="N", help="How many to list.")
@shared.as_json
def command(everywhere: bool, limit: int, as_json: bool) -> None:
    """List the runs of this folder's suite, newest first; or of every suite, if this folder has none."""
    from pydantic_core import to_json

    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.reports.terminal.history import print_runs

    data = DataFolder(read_env())
    suite = None if everywhere else data.folder_suite()
    runs = data.reader.page(suite.id, limit=limit).items if suite else data.reader.newest(limit)
    if as_json:
        click.echo(to_json(runs, indent=2))
    elif runs:
        print_runs(runs)
    else:
        click.echo("No runs yet. `promptgauge init` writes a suite, and `promptgauge eval` runs it.")
