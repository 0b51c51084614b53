"""Errors and notes, on standard error."""

import click

from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.wording import one_line


def say_error(error: PromptgaugeError | str) -> None:
    if isinstance(error, PromptgaugeError):
        error = error.detail if error.title == type(error).title else f"{error.title}. {error.detail}"
    click.echo("Error: " + "".join(c if c.isprintable() or c == "\n" else " " for c in error), err=True)


def say_note(note: str) -> None:
    click.echo(f"Note: {one_line(note, 1000)}", err=True)
