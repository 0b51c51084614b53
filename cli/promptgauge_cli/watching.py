"""`eval --watch`."""

from collections.abc import Callable
from typing import NoReturn

import click

from promptgauge.formats.files import shown
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.local.watching import SuiteWatcher
from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.wording import count, one_line
from promptgauge_cli.problems import say_error


def run_on_every_change(request: EvalRequest, run: Callable[[], None]) -> NoReturn:
    """Until Ctrl-C. A change made during a run starts another as soon as that one ends."""
    watcher = SuiteWatcher(request)
    while True:
        try:
            run()
        except click.exceptions.Exit:
            pass
        except PromptgaugeError as error:
            if not watcher.digests:
                raise
            say_error(error)
        if not watcher.digests:
            raise click.UsageError("--watch has no file to watch.")
        click.echo(f"Watching {count(len(watcher.digests), 'file')}. Ctrl-C stops.", err=True)
        click.echo(f"\nChanged: {one_line(', '.join(map(shown, watcher.wait())))}\n", err=True)
