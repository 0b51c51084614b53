import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from promptgauge_cli import options as shared


@click.command("calibrate", short_help="Measure a judge against labels or another judge.")
@click.argument("labels", type=shared.FILE, required=False)
@click.option("--run", metavar="RUN", help="In place of a file: this run's outputs, and the marks set on them.")
@click.option("--against", metavar="ID", help="Take this judge's verdicts as the labels.")
@shared.grading
@click.option("--threshold", type=float, default=0.5, metavar="X", help="The rubric score that passes, 0 to 1 [0.5].")
@click.option("--output-column", default="output", show_default=True, metavar="NAME", help="The text to judge.")
@click.option("--label-column", default="label", show_default=True, metavar="NAME", help="Pass or fail.")
@click.option("--input-column", default="input", show_default=True, metavar="NAME", help="What was asked, if given.")
@click.option("--expected-column", default="expected", show_default=True, metavar="NAME", help="A reference, if given.")
@click.option("-n", "first_n", type=shared.COUNT, metavar="N", help="Use only the first N outputs.")
@shared.calls
@shared.env_file
@shared.as_json
def command(labels: Path | None, run: str | None, against: str | None, threshold: float, **options: Any) -> None:
    """Say how well a judge agrees with the labels in the file LABELS, with a person's marks, or with another judge.

    Do this before a judge gates anything.
    """
    if (labels is None) == (run is None):
        raise click.UsageError("Give a file of labelled outputs, or --run.")

    from promptgauge.formats.datasets.labels import LabelColumns
    from promptgauge.library.local.calibration import Calibrator
    from promptgauge.library.local.interrupts import stopping_in_good_order
    from promptgauge.reports.terminal.calibration import print_calibration
    from promptgauge_cli.progress import progress_bar
    from promptgauge_cli.request import request_of
    from promptgauge_cli.running import runner_of

    columns = LabelColumns(*(options.pop(f"{name}_column") for name in ("output", "label", "input", "expected")))
    runner = runner_of(options)
    with stopping_in_good_order(), progress_bar(None) if sys.stderr.isatty() else nullcontext() as runner.on_progress:
        calibrator = Calibrator(runner, request_of(options), against, threshold)
        if labels:
            calibration = calibrator.on_file(labels, columns, options["first_n"])
        else:
            calibration = calibrator.on_run(runner.data.find(str(run)), options["first_n"])
    if options["as_json"]:
        click.echo(calibration.model_dump_json(indent=2).encode())
    else:
        print_calibration(calibration)
