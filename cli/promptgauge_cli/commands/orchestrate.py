from pathlib import Path
from typing import Any

import click

from promptgauge_cli import options as shared
from promptgauge_cli.commands import sweep


@click.command("orchestrate", short_help="Generate once, and score the output once.")
@click.option("--mode", type=click.Choice(["eval"]), default="eval", expose_value=False, help="What to do.")
@click.option("--prompt", metavar="FILE.md", type=click.Path(path_type=Path), required=True, help="The prompt.")
@sweep.provider
@click.option("--criteria", metavar="A,B", help="Default: the file's, else correctness, completeness, thoroughness.")
@click.option("--threshold", "--eval-threshold", type=float, metavar="X", help="The score that passes, 0 to 1 [0.8].")
@sweep.eval_provider
@sweep.out
@sweep.timeout
@sweep.prompt_via
@shared.env_file
def command(**options: Any) -> None:
    """Run a prompt once and score its output: a sweep of one iteration, with the same files and exit codes."""
    from promptgauge.library.local.interrupts import stopping_in_good_order
    from promptgauge_cli.sweeping import sweep_and_report

    with stopping_in_good_order():
        sweep_and_report(**options, iterations=1, eval=True)
