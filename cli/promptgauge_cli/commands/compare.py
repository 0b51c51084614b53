from typing import TYPE_CHECKING, Any

import click

from promptgauge_cli import options as shared

if TYPE_CHECKING:
    from promptgauge.library.local.running.runner import Runner


@click.command("compare", short_help="Say whether a run is better or worse than another.")
@click.argument("baseline")
@click.argument("candidate", required=False)
@shared.metric
@click.option("--judge", "--grader", "judge", metavar="ID", help="With --metric preference: the model that compares.")
@click.option("--rubric", metavar="TEXT", help="With --metric preference: what makes one output better.")
@shared.calls
@shared.env_file
@shared.as_json
def command(baseline: str, candidate: str | None, as_json: bool, **options: Any) -> None:
    """Pair the cases of two runs and give the verdict. With one run, compare its later variants with its first.

    Each is an id, a results .json file, `latest` or `previous`. As the baseline, those two skip partial and
    unfinished runs. Exits as `eval --baseline` would: 100 if the candidate is worse, and 101 if pairs are missing.
    """
    from promptgauge.analysis.gate import comparison_gate
    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.comparing import compare_runs
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.reports.terminal.comparison import print_comparison
    from promptgauge_cli.request import request_of, rules_of

    def runner() -> "Runner":
        from promptgauge_cli.running import runner_of

        return runner_of(options)

    data, rules = DataFolder(read_env(options["env_file"])), rules_of(options)
    new = data.find(candidate or baseline)
    old = data.beside(baseline, new) if candidate else new
    comparison = compare_runs(rules, old if candidate else None, new, request_of(options), runner)
    if as_json:
        click.echo(comparison.model_dump_json(indent=2).encode())
    else:
        print_comparison(comparison, old, new)
    click.get_current_context().exit(comparison_gate(comparison).exit_code)
