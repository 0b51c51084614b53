import click

from promptgauge_cli import options as shared


@click.command("runs", short_help="List runs, newest first.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every suite.")
@click.option("-n", "--limit", type=shared.COUNT, default=20, show_default=True, metavar="N", help="How many to list.")
@click.option("--branch", metavar="NAME", help="List only the runs that were made on this branch.")
@shared.as_json
def command(everywhere: bool, limit: int, branch: str | None, as_json: bool) -> None:
    """List the runs of this folder's suite, newest first; or of every suite, if this folder has none."""
    from pydantic_core import to_json

    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.reports.terminal.history import print_runs
    from promptgauge.runs.branches import Branches

    data = DataFolder(read_env())
    suite = None if everywhere else data.folder_suite()
    if branch:
        branches, suites = Branches(data.backend, data.account.id), [suite] if suite else data.suites.all()
        found = (run for each in suites for run in branches.page(each.id, branch, limit=limit).items)
        runs = sorted(found, key=lambda run: run.id, reverse=True)[:limit]
    else:
        runs = data.reader.page(suite.id, limit=limit).items if suite else data.reader.newest(limit)
    if as_json:
        click.echo(to_json(runs, indent=2))
    elif runs:
        print_runs(runs)
    elif branch:
        click.echo("No runs on that branch.")
    else:
        click.echo("No runs yet. `promptgauge init` writes a suite, and `promptgauge eval` runs it.")
