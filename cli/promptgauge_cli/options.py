"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
DOLLARS = click.FloatRange(min=0, min_open=True)


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


env_file = click.option("--env-file", metavar="FILE", help="Read keys and settings from this file, in place of .env.")
rpm = click.option("--rpm", type=COUNT, metavar="N", help="Make at most N requests in any clock minute.")
metric = _together(
    click.option(
        "--metric",
        metavar="NAME",
        help="What the verdict compares: pass (default), score, judge, cost, latency, preference or a named metric.",
    ),
    click.option("--lower-is-better", is_flag=True, default=None, help="For a named metric, such as a count of steps."),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
outputs = click.option(
    "-o",
    "--output",
    "outputs",
    type=FILE,
    multiple=True,
    help="Write a report: .json, .jsonl, .csv, .xml (JUnit), .md or .html. Repeatable.",
)
label = click.option("--label", metavar="TEXT", help="A name for the run.")
push = click.option("--push", metavar="URL", help="Store the run on a deployment too, with $PROMPTGAUGE_API_KEY.")
no_table = click.option("--no-table", is_flag=True, help="Leave out the table of cases.")
no_progress_bar = click.option("--no-progress-bar", is_flag=True, help="Show no progress.")

cases = _together(
    click.option("-c", "--config", metavar="FILE", help="Default: promptgauge.yaml, then promptfooconfig.yaml."),
    click.option(
        "-t",
        "--dataset",
        "--tests",
        "datasets",
        metavar="FILE",
        multiple=True,
        help="Cases from CSV, TSV, XLSX, JSON, JSONL or YAML, in place of the file's. Repeatable.",
    ),
    click.option("--input-column", metavar="NAME", help="The dataset's column that holds the input."),
    click.option("--expected-column", metavar="NAME", help="The dataset's column that holds the expected text."),
    click.option(
        "--metadata-column", "metadata_columns", metavar="NAME", multiple=True, help="A column to slice by. Repeatable."
    ),
    click.option("--var", "variables", metavar="NAME=VALUE", multiple=True, help="A variable for every case."),
    env_file,
)
variants = _together(
    click.option(
        "-p", "--prompt", "--prompts", "prompts", metavar="TEXT|FILE", multiple=True, help="A prompt. Repeatable."
    ),
    click.option("--system", metavar="TEXT", help="A system message for every prompt."),
    click.option(
        "-r",
        "--model",
        "--providers",
        "models",
        metavar="ID",
        multiple=True,
        help="A model, in place of the file's providers. Repeatable.",
    ),
)
grading = _together(
    click.option("--check", "checks", metavar="TYPE[:VALUE]", multiple=True, help="A check on every case. Repeatable."),
    click.option(
        "--judge", "--grader", "judge", metavar="ID", help="The model for model-graded checks and the rubric."
    ),
    click.option("--rubric", metavar="TEXT", help="Have the judge score every output from 0 to 100 on this."),
)
filters = _together(
    click.option("-n", "--filter-first-n", type=COUNT, metavar="N", help="Run only the first N cases."),
    click.option("--filter-pattern", metavar="REGEX", help="Run only cases whose name matches."),
    click.option("--filter-metadata", metavar="KEY=VALUE", multiple=True, help="Run only cases with this metadata."),
    click.option("--filter-failing", metavar="RUN", help="Run only cases that failed, or met an error, in that run."),
)
calls = _together(
    click.option("-j", "--max-concurrency", type=click.IntRange(1, 256), metavar="N", help="Calls in flight [8]."),
    rpm,
    click.option("--max-cost", type=DOLLARS, metavar="USD", help="Start no call once this much has been spent."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache of replies."),
    click.option("--record", type=FILE, help="Save the replies, to be replayed later."),
    click.option("--replay", type=FILE, help="Answer only from a recording: no key, no call."),
)
gate = _together(
    click.option("--min-pass-rate", type=float, metavar="X", help="Fail if any variant passes less than X (0 to 1)."),
    click.option("--baseline", metavar="RUN", help="Fail if the verdict against RUN or branch:NAME is `worse`."),
    click.option(
        "--max-drop", type=float, metavar="X", help="With --baseline: fail unless a drop above X is ruled out."
    ),
    metric,
)
verbose = click.option("--verbose", is_flag=True, help="Print every figure, and not just one screen.")
reporting = _together(label, push, outputs, verbose, no_table, no_progress_bar)
