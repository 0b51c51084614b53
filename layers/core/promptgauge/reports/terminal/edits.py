"""What was changed between two runs, in a terminal."""

from collections.abc import Iterator

from rich.text import Text

from promptgauge.model.wording import count, one_line
from promptgauge.reports.edits import DiffLine, Edits
from promptgauge.reports.terminal.screen import BAD, GOOD, QUIET, Cell, Screen, text

LABEL_WIDTH = 9
_LEAD_IN = 16


def print_edits(screen: Screen, edits: Edits, limit: int) -> None:
    """At most `limit` lines of each prompt's diff, and as many other changes."""
    for diff in edits.prompts[: max(limit // 2, 1)]:
        if diff.variants:
            screen.details([("Prompt", f"of {', '.join(diff.variants)}")], LABEL_WIDTH)
        print_diff(screen, diff.lines, limit, "" if diff.variants else "Prompt")
    rows: list[tuple[Cell, Cell]] = [*edits.others[:limit]]
    if more := len(edits.prompts[max(limit // 2, 1) :]) + len(edits.others[limit:]):
        rows.append(("", text(f"and {count(more, 'more change')}", QUIET)))
    screen.details(rows, LABEL_WIDTH)


def print_diff(screen: Screen, lines: list[DiffLine], limit: int, label: str = "Prompt") -> None:
    changed = [line for line in lines if line.mark in "-+"]
    # Blank lines are worth a line of the screen only when nothing else changed.
    changed = list(_from_the_change([line for line in changed if line.text.strip()] or changed, screen.width))
    if len(changed) > limit:
        removed, added = ([line for line in changed if line.mark == mark] for mark in "-+")
        removed = removed[: max(limit // 2, limit - len(added))]
        shown = removed + added[: limit - len(removed)]
    else:
        shown = changed
    cells = [text(f"{line.mark} {line.text}", BAD if line.mark == "-" else GOOD) for line in shown]
    if len(shown) < len(changed):
        cells.append(text(f"and {count(len(changed) - len(shown), 'more line')}", QUIET))
    screen.details((("" if index else label, cell) for index, cell in enumerate(cells)), LABEL_WIDTH)


def _from_the_change(lines: list[DiffLine], width: int) -> Iterator[DiffLine]:
    """A long line starts just before its change, which the edge of the screen would otherwise hide."""
    from rapidfuzz.distance import Prefix  # slow to import

    room = width - LABEL_WIDTH - 8
    for index, line in enumerate(lines):
        others = (other.text for other in lines[max(index - 8, 0) : index + 9] if other.mark != line.mark)
        same = max((Prefix.similarity(line.text, other) for other in others), default=0)
        start = line.text.rfind(" ", max(same - 2 * _LEAD_IN, 0), max(same - _LEAD_IN, 0)) + 1 or same - _LEAD_IN
        yield DiffLine(line.mark, f"…{line.text[start:]}") if same > max(room - _LEAD_IN, _LEAD_IN) else line


def print_whole_diff(screen: Screen, lines: list[DiffLine]) -> None:
    """Nothing is cut, since it may be the only copy of the new text."""
    for mark, line in lines:
        indent, shown = line[: len(line) - len(line.lstrip(" "))], one_line(line, len(line) + 1)
        screen.say(Text(f"  {mark} {indent}{shown}".rstrip(), {"-": BAD, "+": GOOD}.get(mark, QUIET)))
