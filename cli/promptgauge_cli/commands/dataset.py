from pathlib import Path
from typing import Any

import click

from promptgauge_cli import options as shared


@click.group("dataset", short_help="Make datasets.")
def command() -> None:
    """Make datasets."""


@command.command("sample", short_help="Draw cases from production logs.")
@click.argument("logs", type=shared.FILE)
@click.option("-n", "size", type=shared.COUNT, required=True, metavar="N", help="How many cases to draw.")
@click.option("--seed", type=int, default=0, metavar="S", help="The same seed draws the same rows.")
@click.option("-o", "--output", type=shared.FILE, required=True, help="The .jsonl file to write.")
@click.option("--input-column", default="prompt", show_default=True, metavar="NAME", help="What was asked.")
@click.option("--expected-column", metavar="NAME", help="The answer that a person validated [validated_response].")
@click.option("--date-column", default="date", show_default=True, metavar="NAME", help="When it was asked.")
@click.option("--model-column", default="model", show_default=True, metavar="NAME", help="The model that answered.")
@click.option("--metadata-column", "metadata", multiple=True, metavar="NAME", help="Another to keep. Repeatable.")
@click.option("--stratify", metavar="NAME", help="Give each value of this column its share, and at least one case.")
def sample(logs: Path, size: int, seed: int, output: Path, **columns: Any) -> None:
    """Draw a seeded sample from LOGS, of any size.

    If any row has a validated answer, only such rows are drawn. Otherwise distinct inputs are, with no expected answer.
    A column may be nested: request.messages[-1].content.
    """
    from promptgauge.formats.datasets.logs import LogColumns
    from promptgauge.formats.datasets.sample import sample_logs
    from promptgauge.model.wording import count

    named = {option.removesuffix("_column"): name for option, name in columns.items()}
    drawn = sample_logs(logs, output, size, seed, LogColumns(**named))
    left_out = f"Left out {drawn.unvalidated:,} that nobody validated"
    if drawn.raw:
        left_out = f"Skipped {count(drawn.repeats, 'repeat')}"
    without_input = f", and {drawn.without_input:,} with no input" if drawn.without_input else ""
    click.echo(
        f"Wrote {count(drawn.written, 'case')} to {output}, from {count(drawn.rows, 'row')}. {left_out}{without_input}."
    )
    if drawn.raw:
        click.echo("No row has a validated answer, so the cases have none. Grade them with --rubric or --check.")
        if not named["expected"]:
            click.echo("If a column holds answers that a person reviewed, name it with --expected-column.")
