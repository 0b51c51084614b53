"""`eval --remote`: the run is on a deployment, and the gate and reports are here."""

from dataclasses import replace
from functools import partial

import click

from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.local.outcomes.earlier import since_previous_of
from promptgauge.library.local.outcomes.outcome import Outcome
from promptgauge.library.local.outcomes.overwriting import refuse_overwriting
from promptgauge.library.local.running.fewer_cases import fewer_cases
from promptgauge.library.local.running.runner import Runner
from promptgauge.library.local.sharing import link_to
from promptgauge.library.remote.client import Client
from promptgauge.library.remote.run import run_route
from promptgauge.library.remote.start import start_remote
from promptgauge.model.errors import SetupError


def run_remotely(url: str, runner: Runner, request: EvalRequest) -> Outcome:
    evaluation = load_evaluation(request)
    conclusion = runner.conclusion_of(evaluation)
    key = evaluation.local.env.get("PROMPTGAUGE_API_KEY")
    if not key:
        raise SetupError("--remote needs the account's API key. Set PROMPTGAUGE_API_KEY.")
    local = evaluation.read_all()
    refuse_overwriting(conclusion.reports, local.inputs)
    for note in dict.fromkeys(local.notes):
        runner.on_note(note)
    client = click.get_current_context().with_resource(Client(url, key))
    fewer = fewer_cases(request, conclusion.rules, conclusion.baseline)
    run = start_remote(client, evaluation, fewer, runner.label, has_baseline=conclusion.baseline is not None)
    try:
        there = client.wait(run, runner.on_progress)
        outcome = replace(conclusion.measure(there), url=link_to(there, conclusion.baseline, conclusion.rules))
    except KeyboardInterrupt:
        client.cancel(run)
        click.echo(f"Cancelled run {run.id} on the deployment.", err=True)
        raise
    if outcome.baseline:
        if outcome.passed:
            client.api.send("POST", f"{run_route(run)}/held")
        return outcome
    runs = partial(client.runs, run.suite_id)
    return replace(outcome, find_earlier=partial(since_previous_of, outcome.view, outcome.rules, runs, client.run))
