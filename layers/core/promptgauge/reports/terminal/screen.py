"""The few shapes that terminal views are made of. All text goes through `text`, so none of it is markup."""

from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from promptgauge.model.wording import one_line

GOOD, BAD, DOUBTFUL, QUIET = "green", "red", "yellow", "dim"
COLOURS = {
    **dict.fromkeys(("passed", "better", "held"), GOOD),
    **dict.fromkeys(("failed", "worse"), BAD),
    **dict.fromkeys(("error", "pending", "inconclusive", "incomplete"), DOUBTFUL),
    **dict.fromkeys(("note", "ungraded"), ""),
}

Cell = Text | str


def text(content: Cell, style: str = "", limit: int = 300) -> Text:
    return content if isinstance(content, Text) else Text(one_line(content, limit), style=style)


def joined(*parts: Text) -> Text:
    return Text("  ").join(part for part in parts if part)


class Screen:
    def __init__(self, file: TextIO | None) -> None:
        self._console = Console(file=file, markup=False, emoji=False, highlight=False)
        self.width = self._console.width

    def say(self, sentence: Cell, style: str = "") -> None:
        """In a log the sentence stays on one line, where a search can find it."""
        self._console.print(text(sentence, style, 1000), soft_wrap=not self._console.is_terminal)

    def notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.say(f"Note: {note}", DOUBTFUL)

    def gap(self) -> None:
        self._console.line()

    def heading(self, title: str, style: str = "") -> None:
        self.gap()
        self.say(title, f"bold {style}")

    def details(self, rows: Iterable[tuple[Cell, Cell]], label_width: int) -> None:
        """Labelled lines, each cut to the width of the screen."""
        lines = []
        for label, value in rows:
            name = text(label, QUIET)
            name.truncate(label_width, overflow="ellipsis", pad=True)
            lines.append(Text.assemble(name, "  ", text(value)))
        self.lines(lines)

    def lines(self, lines: Sequence[Text]) -> None:
        """Indented, and each cut to the width of the screen."""
        if lines:
            indented = (Text.assemble("  ", line) for line in lines)
            self._console.print(Text("\n").join(indented), no_wrap=True, overflow="ellipsis")

    def fit(self, max_lines: int, draw: Callable[["Screen", int], None], sizes: Iterable[int]) -> None:
        """Draws at the first of the sizes that fits. If none does, the title and the end are kept."""
        lines: list[Text] = []
        heights: list[int] = []
        for size in sizes:
            with self._console.capture() as captured:
                draw(self, size)
            lines = [Text.from_ansi(line) for line in captured.get().rstrip("\n").split("\n")]
            heights = [max(-(-cell_len(line.plain) // self.width), 1) for line in lines]
            if sum(heights) <= max_lines:
                break
        else:
            while len(lines) > 2 and sum(heights) >= max_lines:
                del lines[1], heights[1]
            lines.insert(1, text("…", QUIET))
        self._console.print(Text("\n").join(lines), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Cell]], layout: str) -> None:
        """`layout` has a letter a column: `w` wraps, `l` is left-aligned and `r` right-aligned."""
        table = Table(box=None, pad_edge=False, header_style=QUIET)
        for title, kind in zip(header, layout, strict=True):
            table.add_column(
                text(title), justify="right" if kind == "r" else "left", no_wrap=kind != "w", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(text, row))
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))
