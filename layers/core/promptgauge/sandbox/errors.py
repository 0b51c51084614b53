"""How a template, pattern or script can fail."""

from promptgauge.model.errors import PromptgaugeError
from promptgauge.model.secrets import masked
from promptgauge.model.wording import split_traceback


class ScriptFailed(PromptgaugeError):
    """The user's code threw on what it was given."""

    title = "A script or template failed"


class ScriptUnusable(ScriptFailed):
    """The code could not run, which says nothing about the output that it was given."""


class Runaway(ScriptUnusable):
    """The code passed its limit on time or memory."""


def with_safe_traceback(text: str) -> str:
    """A traceback quotes lines of code, and a key may be written in one."""
    message, traceback = split_traceback(text)
    return f"{message}\n{masked(traceback)}" if traceback else message
