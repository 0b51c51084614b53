from typing import Any

import click

from promptgauge_cli import options as shared
from promptgauge_cli.commands.eval import command as eval_command
from promptgauge_cli.commands.eval import evaluate

_NOT_TAKEN = ("baseline", "max_drop", "lower_is_better", "stop_early", "watch", "verbose", "no_table")
_REWORDED = ("min_pass_rate", "metric")


@click.command(
    "pick",
    short_help="Find the best variant, or the cheapest that is good enough.",
    params=[option for option in eval_command.params if option.name not in (*_NOT_TAKEN, *_REWORDED)],
)
@click.option("--margin", type=float, metavar="X", help="A variant this close to the best counts as the best [0.03].")
@click.option("--min-pass-rate", type=float, metavar="X", help="Pick the cheapest that passes at least X (0 to 1).")
@click.option("--metric", metavar="NAME", help="What makes a variant the best: pass, score or judge [pass].")
@shared.as_json
def command(**options: Any) -> None:
    """Race the prompts and models on cases in a random order, and drop each one as soon as it is out.

    Exits with 0 if there is a winner, 100 if there is none, and 101 if results are missing.
    """
    evaluate(dict.fromkeys(_NOT_TAKEN) | options | {"pick": True})
