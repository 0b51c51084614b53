"""`eval --remote`: the run is on a deployment, and the gate and reports are here."""

from collections.abc import Callable

import click

from promptgauge.library.local.conclusion import Conclusion, refuse_overwriting
from promptgauge.library.remote.client import Client
from promptgauge.library.remote.start import start_remote
from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.evaluation import Evaluation
from promptgauge.model.results.run import Progress, RunView
from promptgauge_cli.running import say_note


def run_remotely(
    url: str, evaluation: Evaluation, conclusion: Conclusion, on_progress: Callable[[Progress], None] | None
) -> RunView:
    key = evaluation.local.env.get("PROMPTGAUGE_API_KEY")
    if not key:
        raise SetupError("--remote needs the account's API key. Set PROMPTGAUGE_API_KEY.")
    for _ in evaluation.cases:  # reading them finds the files that they name
        pass
    refuse_overwriting(conclusion.reports, evaluation.local.inputs)
    for note in dict.fromkeys(evaluation.local.notes):
        say_note(note)
    client = click.get_current_context().with_resource(Client(url, key))
    run = start_remote(client, evaluation)
    try:
        return client.wait(run, on_progress)
    except KeyboardInterrupt:
        client.cancel(run)
        click.echo(f"Cancelled run {run.id} on the deployment.", err=True)
        raise
