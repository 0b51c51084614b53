"""The `promptgauge` command."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from promptgauge.model.errors import PromptgaugeError
from promptgauge_cli import commands
from promptgauge_cli.problems import say_error

BAD_INPUT = 1
INTERRUPTED = 130


class _Commands(click.Group):
    """Each module of `commands` is the command of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for argument in args:
            if any("\ud800" <= character <= "\udfff" for character in argument):
                _refuse(ctx, f"The argument {argument!a} is not valid UTF-8.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PromptgaugeError as error:
            _refuse(ctx, error)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as fault:  # a full disk behind standard output, or a working folder that has gone
            _refuse(ctx, str(fault))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


def _refuse(ctx: click.Context, problem: PromptgaugeError | str) -> NoReturn:
    say_error(problem)
    ctx.exit(BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="promptgauge")
def promptgauge() -> None:
    """Tells you whether a change of prompt or model made things better or worse."""


def main() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]  # outputs can be in any script
    # A run makes many objects and few cycles. By default the collector would walk the imported modules again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # spares the last collection
    promptgauge()
