"""The names that a template uses."""

from typing import NamedTuple

# These are values, and never variables.
CONSTANTS = ("true", "false", "none", "null", "undefined")
# `item.question` is ("item", "question").
KeyPath = tuple[str, ...]


class Names(NamedTuple):
    # Used with no `default`, `or` or `if` to guard them.
    needed: frozenset[KeyPath]
    # Those, and every variable that is used at all.
    named: frozenset[KeyPath]
