from pathlib import Path

import click


@click.command("init", short_help="Write a starter suite file.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(folder: Path) -> None:
    """Write promptgauge.yaml in FOLDER. It runs as it is, with no key."""
    from promptgauge.formats.suite.init_template import STARTER
    from promptgauge.formats.suite.suite_file import DEFAULT_NAMES
    from promptgauge.model.errors import InvalidInput

    for name in DEFAULT_NAMES:
        if (folder / name).exists():
            raise InvalidInput(f"{folder / name} is already there. Run it with `promptgauge eval`.")
    path = folder / DEFAULT_NAMES[0]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(STARTER, encoding="utf-8")
    except OSError as fault:
        raise InvalidInput(f"Cannot write {path}: {fault.strerror}.") from None
    click.echo(f"Wrote {path}. Run it with: promptgauge eval{'' if folder == Path() else f' -c {path}'}")
