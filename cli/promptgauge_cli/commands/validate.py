from typing import Any

import click

from promptgauge_cli import options as shared


@click.command("validate", short_help="Report every problem in a suite file.")
@click.argument("file", required=False, metavar="[config]")
@shared.cases
@shared.variants
@shared.grading
def command(file: str | None, **options: Any) -> None:
    """Read a suite as `eval` would, and report every problem with its place. Makes no call and needs no key."""
    from promptgauge.library.local.running.validation import validate
    from promptgauge.model.wording import count
    from promptgauge_cli.problems import say_note
    from promptgauge_cli.request import request_of

    if file != "config":  # promptfoo's spelling is `validate config`
        options["config"] = options["config"] or file
    counted, notes = validate(request_of(options))
    for note in notes:
        say_note(note)
    click.echo(
        f"The suite is valid: {count(counted.cases, 'case')}, {count(len(counted.spec.variants), 'variant')}, "
        f"{count(counted.calls, 'call')}."
    )
