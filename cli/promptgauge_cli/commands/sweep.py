from pathlib import Path
from typing import Any

import click

from promptgauge_cli import options as shared

provider = click.option(
    "--provider", metavar="ID", required=True, help="A model, or a local agent: exec:COMMAND or codex."
)
eval_provider = click.option("--eval-provider", metavar="ID", help="The judge. Default: the provider itself.")
prompt_via = click.option(
    "--prompt-via", type=click.Choice(["argument", "stdin"]), help="How an exec: command gets its prompt [argument]."
)
timeout = click.option(
    "--timeout", type=float, metavar="SECONDS", help="The deadline of each call [120; 1800 with an agent]."
)
out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to write each output and eval-scores.json. Default: a new folder in sweeps/.",
)


@click.command("sweep", short_help="Retry a prompt with a judge's feedback until it scores well.")
@click.argument("prompt", metavar="FILE.md", type=click.Path(path_type=Path))
@provider
@click.option("-n", "--iterations", type=int, metavar="N", help="The most iterations to make [3].")
@click.option("--eval/--no-eval", default=None, help="Score each output, and stop at the first that passes.")
@click.option("--eval-criteria", "criteria", metavar="A,B", help="[correctness, completeness, thoroughness]")
@click.option("--eval-threshold", "threshold", type=float, metavar="X", help="The score that passes, 0 to 1 [0.8].")
@eval_provider
@out
@timeout
@prompt_via
@shared.rpm
@shared.env_file
def command(**options: Any) -> None:
    """Run the prompt in FILE.md, have the output scored, and run it again with the feedback until it passes.

    Options override the file's front matter, and any --eval-… option implies --eval. Exits 0 on a pass, 100 if no
    iteration passed, and 101 if errors left nothing to score.
    """
    from promptgauge.library.local.interrupts import stopping_in_good_order
    from promptgauge_cli.sweeping import sweep_and_report

    with stopping_in_good_order():
        sweep_and_report(**options)
