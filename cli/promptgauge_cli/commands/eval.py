from typing import TYPE_CHECKING, Any

import click

from promptgauge_cli import options as shared

if TYPE_CHECKING:
    from promptgauge.formats.suite.request import EvalRequest
    from promptgauge.model.results.gate import GateRules
    from promptgauge.model.service.plan import Plan

_EXCLUDES = {
    "watch": ("resume",),
    "remote": ("push", "resume", "record", "replay", "rpm"),
    "resume": ("repeat", "filter_first_n", "filter_pattern", "filter_metadata", "filter_failing", "dry_run"),
}


@click.command("eval", short_help="Run a suite, and say how it went.")
@shared.cases
@shared.variants
@shared.grading
@shared.filters
@click.option("--sample", type=shared.COUNT, metavar="N", help="Run only a random N cases.")
@click.option("--stop-early", is_flag=True, help="Take cases in a random order, and stop once the result is settled.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Makes the random choice or order repeatable.")
@click.option("--repeat", type=click.IntRange(1, 1000), metavar="N", help="Run each case N times.")
@shared.calls
@click.option("--dry-run", is_flag=True, help="Print the number of calls and an estimate of their cost, and stop.")
@click.option(
    "--resume", is_flag=False, flag_value="latest", metavar="[RUN]", help="Finish a run, and retry its errors."
)
@click.option("--remote", metavar="URL", help="Run on a deployment, with $PROMPTGAUGE_API_KEY.")
@click.option("--watch", is_flag=True, help="Run again whenever a file that the suite reads has changed.")
@shared.gate
@shared.reporting
def command(**options: Any) -> None:
    """Run every case through every prompt and model.

    Exits with 0 if the gate held, 100 if it did not, and 101 if it would have but results are missing. With no gate
    option, every graded result must pass.
    """
    evaluate(options)


def evaluate(options: dict[str, Any]) -> None:
    for mode, others in _EXCLUDES.items():
        for other in others:
            if options[mode] and options[other]:
                raise click.UsageError(f"--{other.replace('_', '-')} cannot be used with --{mode}.")
    if options["watch"]:
        from promptgauge_cli.request import request_of
        from promptgauge_cli.watching import run_on_every_change

        run_on_every_change(request_of(options), lambda: _run(options))
    _run(options)


def _run(options: dict[str, Any]) -> None:
    from promptgauge_cli.request import request_of
    from promptgauge_cli.running import run_and_report, runner_of

    runner, request = runner_of(options), request_of(options)
    if options["filter_failing"]:
        request.filter_case_ids = runner.data.failing_cases(options["filter_failing"])
    if options["dry_run"]:
        _print_estimate(request, runner.data.plan, runner.gate)
    elif options["remote"]:
        from promptgauge_cli.remote import run_remotely

        run_and_report(runner, options, lambda: run_remotely(options["remote"], runner, request))
    elif options["resume"]:
        run_and_report(runner, options, lambda: runner.resume(options["resume"], request))
    else:
        run_and_report(runner, options, lambda: runner.evaluate(request))


def _print_estimate(request: "EvalRequest", plan: "Plan", gate: "GateRules") -> None:
    from promptgauge.engine.estimate import OUTPUT_TOKENS, estimate_run
    from promptgauge.formats.suite.evaluation import load_evaluation
    from promptgauge.library.local.interrupts import wait_for
    from promptgauge.model.wording import cost, count
    from promptgauge.reports.terminal.screen import Screen

    evaluation = load_evaluation(request, extensions=True)
    if request.sample:
        from promptgauge.engine.sampling import drawn

        evaluation.cases = drawn(evaluation.cases, request.seed or 0, request.sample, shuffle=False)
    estimate = wait_for(estimate_run(evaluation, plan, gate))
    screen = Screen(None)
    screen.notes(dict.fromkeys(evaluation.local.notes))
    screen.say(
        f"{count(estimate.model_calls + estimate.judge_calls, 'call')} for {count(estimate.cases, 'case')}: "
        f"{estimate.model_calls:,} to models and {estimate.judge_calls:,} to judges. None was made.",
        "bold",
    )
    if request.stop_early or request.pick:
        screen.say("That is the most. The run stops as soon as it is settled.")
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
