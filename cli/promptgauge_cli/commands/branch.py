"""`promptgauge branch`"""

from typing import TYPE_CHECKING

import click

from promptgauge.model.errors import NotFound
from promptgauge_cli import options as shared

if TYPE_CHECKING:
    from promptgauge.library.remote.connection import Connection

_RESERVED = "/api/account/reserved-branches"

remote_option = click.option("--remote", metavar="URL", required=True, help="Its key is $PROMPTGAUGE_API_KEY.")


@click.group("branch", short_help="Reserve a branch on a deployment for named keys.")
def command() -> None:
    """Reserve a branch on a deployment, so that only named keys can add runs to it and move its baseline."""


@command.command()
@click.argument("name")
@click.option("--key", "key_ids", metavar="ID", multiple=True, required=True, help="A key's id. Repeatable.")
@remote_option
@shared.env_file
def reserve(name: str, key_ids: tuple[str, ...], remote: str, env_file: str | None) -> None:
    """Reserve a branch for these keys, in place of any others. It needs an admin's key."""
    _print(_connect(remote, env_file).send("POST", _RESERVED, {"branch": name, "keyIds": key_ids}))


@command.command()
@click.argument("name")
@remote_option
@shared.env_file
def release(name: str, remote: str, env_file: str | None) -> None:
    """Open a branch to every editor again. It needs an admin's key."""
    api = _connect(remote, env_file)
    ids = {each["branch"]: each["id"] for each in api.get(_RESERVED)["items"]}
    if name not in ids:
        raise NotFound(f"The branch {name!r} is not reserved.")
    api.send("DELETE", f"{_RESERVED}/{ids[name]}", repeatable=False)


@command.command("list")
@remote_option
@shared.env_file
def list_(remote: str, env_file: str | None) -> None:
    """Print the reserved branches, with their keys' ids."""
    _print(_connect(remote, env_file).get(_RESERVED)["items"])


def _connect(url: str, env_file: str | None) -> "Connection":
    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.sharing import connect

    return click.get_current_context().with_resource(connect(url, read_env(env_file)))


def _print(value: object) -> None:
    from pydantic_core import to_json

    click.echo(to_json(value).decode())
