from pathlib import Path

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
@click.option(
    "--expected-column", default="validated_response", show_default=True, metavar="NAME", help="The validated answer."
)
@click.option("--date-column", default="date", show_default=True, metavar="NAME", help="When it was asked.")
@click.option("--model-column", default="model", show_default=True, metavar="NAME", help="The model that answered.")
@click.option("--metadata-column", "metadata", multiple=True, metavar="NAME", help="Another to keep. Repeatable.")
def sample(logs: Path, size: int, seed: int, output: Path, metadata: tuple[str, ...], **columns: str) -> None:
    """Draw a seeded sample from LOGS, of any size. Rows that nobody validated are left out."""
    from promptgauge.formats.datasets.sample import LogColumns, sample_logs
    from promptgauge.model.wording import count

    named = {option.removesuffix("_column"): name for option, name in columns.items()}
    drawn = sample_logs(logs, output, size, seed, LogColumns(metadata=metadata, **named))
    without_input = f", and {drawn.without_input:,} with no input" if drawn.without_input else ""
    click.echo(
        f"Wrote {count(drawn.written, 'case')} to {output}, from {count(drawn.rows, 'row')}. "
        f"Left out {drawn.unvalidated:,} that nobody validated{without_input}."
    )
