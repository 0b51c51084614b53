"""`promptgauge serve`"""

import click

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: 8642, or any free port if that is taken. 0 takes any."
)
rpm_option = click.option(
    "--rpm", type=click.IntRange(min=1), help="AI requests a minute for `owner` accounts. Default: no limit."
)


@click.command("serve")
@port_option
@rpm_option
def command(port: int | None, rpm: int | None) -> None:
    """Serve the API and the web app on this machine."""
    from promptgauge.formats.environment import read_env
    from promptgauge.hosting.local import open_backend
    from promptgauge_cli.server import Server

    server = Server(open_backend(read_env(), rpm=rpm), port)
    click.echo(f"Sign in at {server.sign_in_link()}")
    server.run()
