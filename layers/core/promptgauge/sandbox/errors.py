"""How a template, pattern or script can fail."""

from promptgauge.model.errors import PromptgaugeError


class ScriptFailed(PromptgaugeError):
    """The user's code threw on what it was given."""

    title = "A script or template failed"


class ScriptUnusable(ScriptFailed):
    """The code could not run, which says nothing about the output that it was given."""


class Runaway(ScriptUnusable):
    """The code passed its limit on time or memory."""
