"""What `sweep` and `orchestrate` do around a sweep: show its progress, report it and exit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from promptgauge.analysis.gate import EXIT_CODES
from promptgauge.formats.suite.request import Given
from promptgauge.library.local.sweep import OnStored, sweep
from promptgauge.model.clock import new_id
from promptgauge.model.errors import SetupError
from promptgauge.model.results.sweep import Iteration, Sweep
from promptgauge.reports.sweep import banded


def sweep_and_report(
    prompt: Path, provider: str, eval_provider: str | None, prompt_via: str | None, out: Path | None, **options: Any
) -> NoReturn:
    out = out or Path("sweeps", f"{prompt.stem[:100]}-{new_id()}")

    def model(model_id: str) -> Given:
        via = prompt_via and model_id.startswith("exec:")
        return {"id": model_id, "config": {"promptVia": prompt_via}} if via else model_id

    judge = None if eval_provider is None else model(eval_provider)
    try:
        with _progress() as show:
            outcome = sweep(
                prompt, provider=model(provider), eval_provider=judge, out=out, on_iteration=show, **options
            )
    except KeyboardInterrupt:
        click.echo(f"Interrupted. What was finished is in {out}.", err=True)
        raise
    if outcome.sweep.halted and all(one.status == "error" for one in outcome.iterations):
        raise SetupError("\n".join(outcome.sweep.halted))
    outcome.print()
    click.get_current_context().exit(EXIT_CODES[outcome.sweep.outcome])


@contextmanager
def _progress() -> Iterator[OnStored | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console

    with Console(stderr=True).status("Generating iteration 1") as status:

        def show(sweep: Sweep, iteration: Iteration) -> None:
            pending = iteration.status == "pending"
            number = min(iteration.iteration + (not pending), sweep.max_iterations)
            best = "" if sweep.best_score is None else f"; best so far {banded(sweep.best_score)}"
            status.update(
                f"{'Scoring' if pending else 'Generating'} iteration {number} of {sweep.max_iterations}{best}"
            )

        yield show
