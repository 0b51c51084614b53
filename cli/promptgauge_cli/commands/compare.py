import click

from promptgauge_cli import options as shared


@click.command("compare", short_help="Say whether a run is better or worse than another.")
@click.argument("baseline")
@click.argument("candidate", required=False)
@shared.metric
@shared.as_json
def command(
    baseline: str, candidate: str | None, metric: str | None, lower_is_better: bool | None, as_json: bool
) -> None:
    """Pair the cases of two runs and give the verdict. With one run, compare its later variants with its first.

    Each is an id, a results .json file, `latest` or `previous`. As the baseline, those two skip partial and
    unfinished runs. Exits as `eval --baseline` would: 100 if the candidate is worse, and 101 if pairs are missing.
    """
    from promptgauge.analysis.compare import compare, compare_variants
    from promptgauge.analysis.gate import comparison_gate
    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.reports.terminal.comparison import print_comparison

    data = DataFolder(read_env())
    new = data.find(candidate or baseline)
    old = data.beside(baseline, new) if candidate else new
    if candidate:
        comparison = compare(old, new, metric or "pass", lower_is_better=lower_is_better)
    else:
        comparison = compare_variants(old, metric or "pass", lower_is_better=lower_is_better)
    if as_json:
        click.echo(comparison.model_dump_json(indent=2).encode())
    else:
        print_comparison(comparison, old, new)
    click.get_current_context().exit(comparison_gate(comparison).exit_code)
