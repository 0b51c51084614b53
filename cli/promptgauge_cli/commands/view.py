"""`promptgauge view`"""

import click

from promptgauge_cli.commands.serve import port_option, rpm_option


@click.command("view")
@port_option
@rpm_option
def command(port: int | None, rpm: int | None) -> None:
    """Serve the web app, and open the latest run in a browser."""
    import threading
    import webbrowser

    from promptgauge.formats.environment import read_env
    from promptgauge.hosting.local import open_backend
    from promptgauge.model.service.account import LOCAL_ACCOUNT_ID
    from promptgauge.runs.reader import RunReader
    from promptgauge_cli.server import Server

    backend = open_backend(read_env(), rpm=rpm)
    server = Server(backend, port)
    pages = (f"/app/evals/{run.suite_id}/runs/{run.id}" for run in RunReader(backend, LOCAL_ACCOUNT_ID).newest(1))
    link = server.sign_in_link(next(pages, None))
    click.echo(f"Sign in at {link}")
    # A text browser would otherwise wait for its page from a server that has not started.
    threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
    server.run()
