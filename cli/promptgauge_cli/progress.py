"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from promptgauge.model.results.run import Progress


@contextmanager
def progress_bar(rpm: int | None) -> Iterator[Callable[[Progress], None]]:
    from rich import progress as bars
    from rich.console import Console

    # Under a limit the bar stands still for most of each minute, and its speed says nothing of the time left.
    pace = bars.TextColumn(f"(at most {rpm:,} calls a minute)") if rpm else bars.TimeRemainingColumn(compact=True)
    with bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(bar_width=24),
        bars.TextColumn("{task.fields[counts]}"),
        pace,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Reading cases", total=None, counts="")

        def show(now: Progress) -> None:
            counts = f"{now.done:,}/{now.total:,}  [green]{now.passed:,} passed[/]  [red]{now.failed:,} failed[/]"
            counts += f"  [yellow]{now.errors:,} errors[/]" if now.errors else ""
            # An output is half of a result's work, and its verdict the other half.
            completed = (now.generated + now.done) / 2
            bar.update(task, description="Running", total=now.total or None, completed=completed, counts=counts)

        yield show
