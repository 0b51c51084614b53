"""Turns a command's options into the library's runner, and reports the outcome."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NoReturn

import click
from pydantic_core import to_json

from promptgauge.formats.environment import read_env
from promptgauge.library.local.data_folder import DataFolder
from promptgauge.library.local.interrupts import stopping_in_good_order
from promptgauge.library.local.outcomes.outcome import Outcome
from promptgauge.library.local.running.driving import Interrupted
from promptgauge.library.local.running.runner import Runner
from promptgauge.model.errors import PromptgaugeError, SetupError
from promptgauge_cli.problems import say_note
from promptgauge_cli.progress import progress_bar
from promptgauge_cli.request import Options, rules_of


def runner_of(options: Options) -> Runner:
    return Runner(
        DataFolder(read_env(options["env_file"]), rpm=options["rpm"]),
        rules_of(options),
        reports=options.get("outputs", ()),
        cache=not options["no_cache"],
        record=options["record"],
        replay=options["replay"],
        on_note=say_note,
        label=options.get("label"),
        push=options.get("push"),
        remote=options.get("remote"),
    )


def _print_pick(outcome: Outcome) -> None:
    run = outcome.run
    found = run.pick.model_dump(exclude={"outcomes"}) if run.pick else dict.fromkeys(("winner", "calls", "fullCalls"))
    click.echo(to_json(found | {"reason": " ".join(outcome.gate.reasons), "runId": run.id}, indent=2))


def _shared(runner: Runner, outcome: Outcome) -> Outcome:
    try:
        outcome = runner.shared(outcome)
    except PromptgaugeError as refusal:
        if not outcome.gate.exit_code:
            raise
        say_note(f"Not pushed. {refusal.detail}")  # the gate's exit code says more than that of an error
    if outcome.url:
        click.echo(f"See {outcome.url}", err=True)
    return outcome


@stopping_in_good_order()
def run_and_report(runner: Runner, options: Options, run: Callable[[], Outcome]) -> NoReturn:
    try:
        with ExitStack() as shown:
            if not options["no_progress_bar"] and sys.stderr and sys.stderr.isatty():
                runner.on_progress = shown.enter_context(progress_bar(runner.data.plan.requests_per_minute))
            outcome = run()
    except Interrupted as interrupted:
        progress = interrupted.run.progress
        kept = f"{progress.generated:,} of {progress.total:,} results kept"
        if unfinished := progress.generated - progress.done:
            kept += f", {unfinished:,} of them unfinished"
        resume = f"promptgauge eval --resume {interrupted.run.id}{' --push URL' if runner.push else ''}"
        click.echo(f"Interrupted with {kept}. To finish: {resume}", err=True)
        raise
    halted = outcome.view.run.halted
    try:
        if halted and outcome.summary.errors == outcome.summary.total:
            raise SetupError("\n".join(halted))
        # The gate decides the exit code even if the reader has gone, which rich answers by exiting.
        with suppress(BrokenPipeError, SystemExit):
            if options.get("as_json"):
                _print_pick(outcome)
            else:
                outcome.print(table=not options["no_table"], verbose=options["verbose"])
        outcome = _shared(runner, outcome)
    finally:
        for path in outcome.reports:
            outcome.write(path)
    click.get_current_context().exit(outcome.gate.exit_code)
