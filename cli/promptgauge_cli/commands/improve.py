from typing import Any

import click

from promptgauge_cli import options as shared


@click.command("improve", short_help="Search for a better prompt, and test it on cases held out.")
@shared.cases
@shared.variants
@click.option("--variant", metavar="NAME", help="The one to improve, if the suite has several.")
@shared.grading
@shared.filters
@click.option("--writer", required=True, metavar="ID", help="The model that reads failures and writes new prompts.")
@click.option("--metric", type=click.Choice(["pass", "score", "judge"]), help="What to raise [pass, or else judge].")
@click.option("--repeat", type=click.IntRange(1, 1000), metavar="N", help="Run each case N times.")
@click.option("--max-calls", type=shared.COUNT, default=1000, metavar="N", help="Make at most N calls in all [1000].")
@shared.calls
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed holds out the same cases.")
@click.option("--out", type=shared.FILE, help="Write the new prompt here. Your own file is replaced only if `better`.")
@shared.as_json
@shared.outputs
@shared.no_progress_bar
def command(**options: Any) -> None:
    """Search for a better prompt on half of the cases, by rewriting it and by adding examples. Then compare it with
    yours on the other half, which neither the writer nor the search has seen.

    Exits with 0 if the new prompt is better, 100 if there is no real gain, and 101 if errors left that unknown.
    """
    if options["filter_failing"]:
        raise click.UsageError(
            "--filter-failing would rig the test: on cases that had failed, any change looks better."
        )
    from promptgauge_cli.improving import improve_and_report

    improve_and_report(options)
