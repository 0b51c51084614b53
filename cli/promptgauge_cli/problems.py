"""Errors, on standard error."""

import click

from promptgauge.model.errors import PromptgaugeError


def say_error(error: PromptgaugeError | str) -> None:
    if isinstance(error, PromptgaugeError):
        error = error.detail if error.title == type(error).title else f"{error.title}. {error.detail}"
    click.echo("Error: " + "".join(c if c.isprintable() or c == "\n" else " " for c in error), err=True)
