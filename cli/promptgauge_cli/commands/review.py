from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from promptgauge_cli import options as shared

if TYPE_CHECKING:
    from promptgauge.model.results.review import Review
    from promptgauge.model.results.run import RunView

_VERDICTS = {"p": True, "pass": True, "f": False, "fail": False}


@click.command("review", short_help="Mark a run's outputs, to correct its judge's pass rate.")
@click.argument("run", default="latest")
@click.option("--remote", metavar="URL", help="The deployment that has RUN. Its key is $PROMPTGAUGE_API_KEY.")
@click.option("--unmarked", is_flag=True, help="Pass over what other people have marked.")
@shared.env_file
@shared.as_json
def command(run: str, remote: str | None, unmarked: bool, env_file: str | None, as_json: bool) -> None:
    """Show RUN's outputs one at a time, in a random order. Answer p or f, with any comment after it, or q to stop.

    RUN is an id or, on this machine, `latest` (the default) or `previous`. With --json, nothing is asked.
    """
    from promptgauge.formats.environment import read_env
    from promptgauge.library.local.data_folder import DataFolder
    from promptgauge.library.remote.client import Client
    from promptgauge.runs.marks import Marks
    from promptgauge.runs.review import ReviewQueue

    env = read_env(env_file)
    if remote:
        with Client(remote, env.get("PROMPTGAUGE_API_KEY")) as client:
            there = client.run(run)
            review = partial(client.review, there.run, unmarked=unmarked)
            return _converse(there, review, partial(client.mark, there.run, in_queue=True), as_json)
    data = DataFolder(env)
    view = data.stored(run)

    def queue() -> ReviewQueue:
        return ReviewQueue(Marks(data.backend, data.account, view.run.suite_id, view.run.id))

    return _converse(view, lambda: queue().review(unmarked=unmarked), lambda *mark: queue().mark(*mark), as_json)


def _converse(
    view: "RunView", review: Callable[[], "Review"], mark: Callable[[int, bool, str | None], None], as_json: bool
) -> None:
    from promptgauge.reports.terminal.review import print_findings, print_for_review

    if as_json:
        return click.echo(review().model_dump_json(indent=2).encode())
    while (now := review()).next is not None:
        for case, result in view.at([now.next]):
            print_for_review(case, result, f"{now.marked + 1:,} of {now.outputs:,}")
        if (answer := _ask()) is None:
            break
        mark(now.next, *answer)
    click.echo(f"\nYou have marked {now.marked:,} of {now.outputs:,}.")
    return print_findings(now)


def _ask() -> tuple[bool, str | None] | None:
    while True:
        try:
            word, _, comment = click.prompt("[p]ass, [f]ail or [q]uit").strip().partition(" ")
        except click.Abort:
            return None
        if word.lower() in ("q", "quit"):
            return None
        if word.lower() in _VERDICTS:
            return _VERDICTS[word.lower()], comment or None
