import click

from promptgauge_cli import options as shared


@click.command("push", short_help="Store a finished run with your team.")
@click.argument("run", default="latest")
@click.option("--remote", metavar="URL", required=True, help="The deployment. Its key is $PROMPTGAUGE_API_KEY.")
@click.option("-c", "--config", metavar="FILE", help="The suite's file, for a results file from another machine.")
@shared.label
@shared.env_file
def command(run: str, remote: str, config: str | None, label: str | None, env_file: str | None) -> None:
    """Store RUN on a deployment, and print its address. Pushing it again makes no second run.

    RUN is an id, a results .json file, `latest` or `previous`.
    """
    from promptgauge.formats.environment import read_env
    from promptgauge.formats.suite.request import EvalRequest
    from promptgauge.formats.suite.suite_file import suite_source
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.library.local.sharing import push
    from promptgauge.model.results.git import label_of
    from promptgauge_cli.problems import say_note

    data = DataFolder(read_env(env_file))
    view = data.find(run)
    view.run.label = label_of(label) or view.run.label
    source = suite_source(EvalRequest(config=config)) if config else None
    there = push(remote, data, view, say_note, source)
    if label and there.run.label != view.run.label:
        say_note(f"Its label there is {there.run.label or ''!r}. A second push does not change that.")
    click.echo(there.address)
