"""`promptgauge export`"""

import click


@click.command("export")
@click.option("-o", "--output", metavar="FILE", required=True, help="The JSON file to write.")
@click.option("--account", metavar="EMAIL_OR_ID", help="Another account on this machine. Default: your own runs.")
@click.option("--remote", metavar="URL", help="Export from a deployment, with $PROMPTGAUGE_API_KEY.")
def command(output: str, account: str | None, remote: str | None) -> None:
    """Write all that an account holds to one JSON file."""
    from pathlib import Path

    from promptgauge.formats.environment import read_env

    if remote and account:
        raise click.UsageError("--account cannot be used with --remote: the API key says whose export it is.")
    env = read_env()
    if remote:
        from promptgauge.library.remote.client import Client

        with Client(remote, env.get("PROMPTGAUGE_API_KEY")) as client:
            client.export(output)
    else:
        from promptgauge.accounts.accounts import Accounts
        from promptgauge.accounts.export_document import export_document
        from promptgauge.hosting.local import open_backend
        from promptgauge.reports.files.write import replace_file

        backend = open_backend(env)
        accounts = Accounts(backend)
        replace_file(Path(output), export_document(backend, accounts.named(account) if account else accounts.local()))
