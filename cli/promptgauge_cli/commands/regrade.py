from typing import Any

import click

from promptgauge_cli import options as shared


@click.command("regrade", short_help="Grade a run's outputs again, with no model call.")
@click.argument("run")
@shared.cases
@shared.grading
@shared.calls
@shared.gate
@shared.reporting
def command(run: str, **options: Any) -> None:
    """Make a new run: the outputs of RUN under the suite's checks as they are today, or under another judge.

    RUN is an id, a results .json file, `latest` or `previous`. Only judges are called.
    """
    from promptgauge_cli.request import request_of
    from promptgauge_cli.running import run_and_report, runner_of

    runner = runner_of(options)
    run_and_report(runner, options, lambda: runner.regrade(run, request_of(options)))
