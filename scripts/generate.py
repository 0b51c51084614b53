"""Rewrites the documents that are made from the code. `make generated` runs it."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from promptgauge.formats.suite.schema import suite_schema
from promptgauge.hosting.local import open_backend
from promptgauge_api.app import create_handler
from promptgauge_cli.main import promptgauge

DOCS = Path(__file__).parents[1] / "docs"
_WIDTH = 110
_CLI_OPENING = """\
# Command line

<!-- Made from the commands' own help by `make generated`. -->

`RUN` is a run's id, a results `.json` file, or `latest` or `previous` for this folder's suite. Keys come from the
environment or `.env`. [Gating a merge](ci.md#exit-codes) has the exit codes."""


def cli_reference() -> str:
    root = click.Context(promptgauge, info_name="promptgauge", terminal_width=_WIDTH, **promptgauge.context_settings)
    table, sections = ["| Command | Does |", "|---|---|"], []
    for context in _commands_under(root):
        name = context.command_path.removeprefix("promptgauge ")
        if context.parent is root:
            table.append(f"| [`{name}`](#{name}) | {context.command.get_short_help_str(_WIDTH)} |")
        sections.append(f"{'##' if context.parent is root else '###'} {name}\n\n```text\n{context.get_help()}\n```")
    return "\n\n".join([_CLI_OPENING, "\n".join(table), *sections]) + "\n"


def _commands_under(parent: click.Context) -> Iterator[click.Context]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            if (command := group.get_command(parent, name)) and not command.hidden:
                yield (context := click.Context(command, parent, name))
                yield from _commands_under(context)


def openapi_document() -> str:
    path = "/api/openapi.json"
    request = {"rawPath": path, "headers": {}, "requestContext": {"stage": "$default", "http": {"method": "GET"}}}
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        reply = create_handler(open_backend({"PROMPTGAUGE_HOME": home}))(request, None)
    return _as_json(json.loads(reply["body"]))


def _as_json(document: object) -> str:
    return json.dumps(document, indent=1) + "\n"


DOCUMENTS: dict[str, Callable[[], str]] = {
    "cli.md": cli_reference,
    "openapi.json": openapi_document,
    "suite.schema.json": lambda: _as_json(suite_schema()),
}

if __name__ == "__main__":
    for file_name, make in DOCUMENTS.items():
        (DOCS / file_name).write_text(make(), encoding="utf-8", newline="\n")
