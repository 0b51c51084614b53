from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import click

from promptgauge_cli import options as shared

if TYPE_CHECKING:
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.model.inputs.evaluation import Evaluation

_LOCAL_ONLY = ("resume", "record", "replay", "rpm")
_FROZEN = ("repeat", "filter_first_n", "filter_pattern", "filter_metadata", "filter_failing", "dry_run")


@click.command("eval", short_help="Run a suite, and say how it went.")
@shared.cases
@shared.variants
@shared.grading
@shared.filters
@click.option("--repeat", type=click.IntRange(1, 1000), metavar="N", help="Run each case N times.")
@shared.calls
@click.option("--dry-run", is_flag=True, help="Print the number of calls and an estimate of their cost, and stop.")
@click.option(
    "--resume", is_flag=False, flag_value="latest", metavar="[RUN]", help="Finish a run, and retry its errors."
)
@click.option("--remote", metavar="URL", help="Run on a deployment, with $PROMPTGAUGE_API_KEY.")
@shared.gate
@shared.reporting
def command(**options: Any) -> None:
    """Run every case through every prompt and model.

    Exits with 0 if the gate held, 100 if it did not, and 101 if it would have but results are missing. With no gate
    option, every graded result must pass.
    """
    _refuse_together(options, "remote", _LOCAL_ONLY)
    _refuse_together(options, "resume", _FROZEN)

    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.library.local.runner import Runner
    from promptgauge_cli.running import replies_of, run_and_report, say_note
    from promptgauge_cli.suite_options import env_file_of, origin_of

    data = DataFolder(read_env(env_file_of(options)), rpm=options["rpm"])
    if options["resume"]:
        _resume(data, options)
    evaluation = _load(data, options)
    if options["dry_run"]:
        _print_estimate(data, evaluation)
    elif options["remote"]:
        from promptgauge_cli.remote import run_remotely

        run_and_report(data, evaluation, options, partial(run_remotely, options["remote"], evaluation))
    else:
        run_and_report(
            data,
            evaluation,
            options,
            lambda conclusion, show: Runner(
                data, replies_of(options), show, conclusion=conclusion, on_note=say_note
            ).run(evaluation, origin_of(options)),
        )


def _refuse_together(options: dict[str, Any], mode: str, others: tuple[str, ...]) -> None:
    for other in others:
        if options[mode] and options[other]:
            raise click.UsageError(f"--{other.replace('_', '-')} cannot be used with --{mode}.")


def _resume(data: "DataFolder", options: dict[str, Any]) -> NoReturn:
    from promptgauge.formats.suite.suite_file import suite_source
    from promptgauge.library.local.data_folder import RECENT, DataFolder
    from promptgauge.library.local.runner import Runner
    from promptgauge.model.errors import InvalidInput, NotFound
    from promptgauge_cli.running import replies_of, run_and_report, say_note
    from promptgauge_cli.suite_options import refuse_changes, request_of, reread

    suite = None
    if options["resume"] in RECENT and (options["config"] or options["datasets"]):
        source = suite_source(request_of(options))
        if (suite := data.suites.of_source(source)) is None:
            raise NotFound(f"{source} has no run to resume.")
    view = data.stored(options["resume"], suite)
    origin = view.record.origin
    refuse_changes(origin, options)
    if origin and origin.get("rpm") and not options["rpm"]:
        data = DataFolder(data.env, rpm=origin["rpm"])
    try:
        evaluation, _ = reread(origin, options)
    except InvalidInput:
        # The run has its own prompts and cases, so it can do without files of theirs that have since gone.
        evaluation, _ = reread(origin, {**options, "prompts": ("{{input}}",)})
    run_and_report(
        data,
        evaluation,
        options,
        lambda conclusion, show: Runner(
            data, replies_of(options, origin), show, conclusion=conclusion, on_note=say_note
        ).resume(view, evaluation, max_cost_usd=options["max_cost"], max_concurrency=options["max_concurrency"]),
        resuming=view.record,
    )


def _load(data: "DataFolder", options: dict[str, Any]) -> "Evaluation":
    from promptgauge.formats.suite.cases.filters import subset_of
    from promptgauge.formats.suite.evaluation import load_evaluation
    from promptgauge.model.errors import InvalidInput
    from promptgauge_cli.suite_options import request_of

    failing = None
    if options["filter_failing"]:
        earlier = data.find(options["filter_failing"])
        failing = {score.case_id for score in earlier.scores() if score.status in ("failed", "error")}
        if not failing:
            raise InvalidInput(f"--filter-failing: no case failed in run {earlier.run.id}, so there is nothing to run.")
    request = request_of(options, failing)
    evaluation = load_evaluation(request)
    evaluation.subset = subset_of(request)
    return evaluation


def _print_estimate(data: "DataFolder", evaluation: "Evaluation") -> None:
    from promptgauge.engine.estimate import OUTPUT_TOKENS, estimate_run
    from promptgauge.jobs.tasks import wait_for
    from promptgauge.model.wording import cost, count
    from promptgauge.reports.terminal.screen import Screen

    estimate = wait_for(estimate_run(evaluation, data.plan))
    screen = Screen(None)
    screen.notes(dict.fromkeys(evaluation.local.notes))
    screen.say(
        f"{count(estimate.model_calls + estimate.judge_calls, 'call')} for {count(estimate.cases, 'case')}: "
        f"{estimate.model_calls:,} to models and {estimate.judge_calls:,} to judges. None was made.",
        "bold",
    )
    for usage in estimate.usage:
        price = "price unknown" if usage.cost_usd is None else cost(usage.cost_usd)
        screen.say(f"  {usage.model}: {count(usage.calls, 'call')}, {price}")
    known = [usage.cost_usd for usage in estimate.usage if usage.cost_usd is not None]
    if not known:
        screen.say("Estimated cost: unknown. Give `inputCost` and `outputCost` in a model's config.")
        return
    screen.say(
        f"Estimated cost: {'' if len(known) == len(estimate.usage) else 'at least '}{cost(sum(known))}, "
        f"if outputs are about {OUTPUT_TOKENS} tokens and none is cached."
    )
