"""A run on one screen. It ends with what changed since the run before, and whether that helped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TextIO

from rich.text import Text

from promptgauge.analysis.gate import Gate, comparison_tone
from promptgauge.analysis.standing import standing_of
from promptgauge.model.results.comparison import Comparison
from promptgauge.model.results.result import Result
from promptgauge.model.results.run import RunView
from promptgauge.model.wording import percent
from promptgauge.reports import highlights
from promptgauge.reports.changes import change_sentence
from promptgauge.reports.parting import parting_of
from promptgauge.reports.report import Earlier
from promptgauge.reports.terminal.comparison import output_text, parting_lines, print_changes
from promptgauge.reports.terminal.edits import LABEL_WIDTH, print_edits
from promptgauge.reports.terminal.run import fitted, print_errors, print_pass_rates, print_run, traceback_lines
from promptgauge.reports.terminal.screen import BAD, COLOURS, DOUBTFUL, GOOD, QUIET, Cell, Screen, joined, text

MAX_LINES = 40
# The most entries of any one list. All lists are shortened together, until the screen holds them.
_ROOM = 6
_VERBOSE_ROOM = 40
# What the run's own notes, or the list of changes, have told already.
_SAID_ABOVE = re.compile(
    r"^The candidate is a partial run|^Only in the |could not be paired: [\d,]+ only in the \w+\.$"
)


@dataclass
class Brief:
    view: RunView
    gate: Gate
    against_baseline: Comparison | None = None
    earlier: Earlier | None = None
    # Whether a gate option was given. Without one, any failure sets the exit code, which says little of a change.
    gate_asked: bool = False
    list_cases: bool = True
    # How to see the rest.
    more: Sequence[str] = ()
    advice: str | None = None

    def print(self, file: TextIO | None = None, max_lines: int = MAX_LINES) -> None:
        Screen(file).fit(max_lines, self._draw, range(_ROOM, 0, -1))

    def print_all(self, file: TextIO | None = None) -> None:
        """All that `show` prints, and then the same ending."""
        print_run(self.view, comparison=self.against_baseline, table=self.list_cases, file=file)
        screen = Screen(file)
        if self.earlier:
            self._since(screen, self.earlier, _VERBOSE_ROOM)
        self._gate(screen, len(self.gate.reasons))
        if self.advice:
            screen.say(self.advice, QUIET)

    @cached_property
    def _found(self) -> highlights.Highlights:
        return highlights.highlights_of(self.view, self.against_baseline)

    def _draw(self, screen: Screen, room: int) -> None:
        found, run = self._found, self.view.run
        if self.against_baseline:  # a CI log is read from the top
            screen.say(found.sentence, f"bold {COLOURS[found.tone]}")
        screen.say(" · ".join(filter(None, [run.suite_name, f"run {run.id}", run.label])), "bold")
        screen.say(found.tally)
        unfinished = [] if self.against_baseline or standing_of(run).finished else [found.sentence]
        screen.notes(_first(unfinished + found.notes, room))
        print_pass_rates(screen, found.summary, limit=room + 6)
        self._figures(screen, room)
        if self.list_cases:
            self._worst(screen, room // 2 if self._moved else min(room, 4))
        print_errors(screen, found.errors, limit=(room + 1) // 2)
        if comparison := found.summary.comparison:
            table = room > (3 if self._moved else 1)
            self._verdict(screen, comparison, room, found.summary.variants[0].name, table=table)
        elif not (self.earlier or unfinished) and found.summary.errors < found.summary.total:
            screen.heading(found.sentence, COLOURS[found.tone])
        if self.earlier:
            self._since(screen, self.earlier, room)
        self._gate(screen, room)
        if self.advice:
            screen.say(self.advice, QUIET)
        for index, command in enumerate(self.more):
            screen.say(Text(f"{'' if index else 'More:':5} {command}", QUIET))

    def _figures(self, screen: Screen, room: int) -> None:
        variants = [one.summary for one in self._found.variants]
        rows: list[tuple[Cell, Cell]] = []
        if len(variants) == 1:
            rows += islice(highlights.variant_figures(variants[0], self._found.summary, brief=True), room + 2)
            if slices := highlights.weakest_slices(variants[0], 3):
                weakest = (f"{one.key}: {one.value} {highlights.slice_figure(one)}" for one in slices)
                rows.append(("Weakest", "; ".join(weakest)))
        elif room > 2 or not self._moved:  # how each variant moved matters more
            width = screen.width - 4 - min(max(len(one.name) for one in variants), screen.width // 3)
            for variant in variants if len(variants) <= room + 2 else ():
                figures = highlights.variant_figures(variant, self._found.summary, brief=True)
                parts = [value if label == "Usage" else f"{label} {value}" for label, value in figures]
                while len(parts) > 1 and len(" · ".join(parts)) > width:
                    parts.pop()
                if parts:
                    rows.append((variant.name, " · ".join(parts)))
        if rows:
            screen.gap()
            screen.details(rows, min(max(len(str(label)) for label, _ in rows), screen.width // 3))

    def _worst(self, screen: Screen, limit: int) -> None:
        variants = self._found.variants
        # Each variant's worst, then each one's next worst. The last variant is usually the one being worked on.
        ranked = (one.worst[rank] for rank in range(limit) for one in reversed(variants) if rank < len(one.worst))
        moved = {after.position for _, _, after in self._moved}
        if not (shown := list(islice((result for result in ranked if result.position not in moved), limit))):
            return
        failed = self._found.summary.failed
        screen.heading(f"Failed ({len(shown)} of {failed:,})" if failed else "Lowest scores")
        for result in shown:
            output, why = output_text(result, BAD), text(highlights.reason_of(result), QUIET)
            parts = [joined(output, why)] if output.cell_len + why.cell_len + 6 <= screen.width else [output, why]
            score = "" if result.status == "failed" else percent(highlights.leading_score(result))
            screen.lines([joined(text(score, BAD), self._name(result)), *(Text("  ") + part for part in parts if part)])
        screen.lines(traceback_lines(next(filter(None, map(highlights.traceback_of, shown)), ""), limit))

    def _since(self, screen: Screen, earlier: Earlier, room: int) -> None:
        run = earlier.view.run
        screen.heading(f"Since {earlier.role}, {run.id} ({run.created_at.astimezone():%b %d %H:%M})")
        if earlier.edits:
            print_edits(screen, earlier.edits, max(room, 2))
        else:
            screen.details([("Changed", "nothing in the prompts, models or cases")], LABEL_WIDTH)
        if self.list_cases:
            self._moves(screen, room)
        if comparison := earlier.comparison:
            self._verdict(screen, comparison, room, earlier.role, table=bool(self._moved) and room > 1)
        else:
            screen.say(earlier.unpaired, DOUBTFUL)

    def _moves(self, screen: Screen, room: int) -> None:
        fell, rose = ([move for move in self._moved if move[0] is regressed] for regressed in (True, False))
        fell = fell[: max((room + 1) // 2, room - len(rose))]
        width = screen.width - LABEL_WIDTH - 4
        for regressed, before, after in fell + rose[: room - len(fell)]:
            was, now = output_text(before, QUIET), output_text(after, BAD if regressed else GOOD)
            was = fitted(was, max(width // 2 - 2, width - 3 - now.cell_len))
            label = text("Regressed", BAD) if regressed else text("Improved", GOOD)
            change, parting = Text.assemble(was, " → ", now), parting_of(before, after)
            if before.output == after.output and (why := highlights.reason_of(after if regressed else before)):
                change = text(f"{'' if parting else 'The same output. '}{'Now' if regressed else 'Before'}: {why}")
            screen.details([(label, self._name(after)), ("", change)], LABEL_WIDTH)
            if parting:
                screen.details(parting_lines(parting), LABEL_WIDTH)

    def _verdict(self, screen: Screen, comparison: Comparison, room: int, against: str, *, table: bool) -> None:
        if table := table and len(comparison.comparisons) > 1:
            moved = [one for one in comparison.comparisons if one.improved_count or one.regressed_count]
            shown = comparison.model_copy(update={"comparisons": moved or comparison.comparisons})
            print_changes(screen, shown, f"Against {against}", limit=room + 2)
        screen.heading(comparison.sentence, COLOURS[comparison_tone(comparison)])
        if table:
            return
        one = comparison.comparisons[0]
        if len(comparison.comparisons) == 1 and one.delta and "chosen-cases" not in comparison.gaps:
            screen.say(change_sentence(one, comparison))
        notes = highlights.comparison_notes(comparison)
        if comparison is not self.against_baseline:
            notes = [note for note in notes if not _SAID_ABOVE.search(note)]
        screen.notes(_first(notes, (room + 1) // 2))

    def _gate(self, screen: Screen, room: int) -> None:
        gate, reasons = self.gate, self.gate.reasons
        screen.gap()
        others = [reason for reason in reasons if not reason.endswith(("result failed.", "results failed."))]
        if others != reasons and not self.gate_asked:
            screen.say("Exit code 100, as not every result passed. --min-pass-rate sets another bar.", QUIET)
            reasons = others
        else:
            screen.say(gate.headline, f"bold {COLOURS[gate.outcome]}")
        for reason in _first(reasons, room):
            screen.say(reason)

    def _name(self, result: Result) -> Text:
        variant = text(f"[{result.variant}]", QUIET, 32) if len(self._found.variants) > 1 else Text()
        return Text(" ").join(part for part in (variant, text(result.case_name)) if part)

    @cached_property
    def _moved(self) -> list[tuple[bool, Result, Result]]:
        """The first few cases that regressed and that improved, each with its result before and after."""
        if not (self.earlier and self.earlier.comparison):
            return []
        moves = [*self._first_moves(self.earlier.comparison, True), *self._first_moves(self.earlier.comparison, False)]
        before = highlights.fetch(self.earlier.view, (old for _, old, _ in moves))
        after = highlights.fetch(self.view, (new for _, _, new in moves))
        return [(fell, before[old], after[new]) for fell, old, new in moves if old in before and new in after]

    @staticmethod
    def _first_moves(comparison: Comparison, regressed: bool) -> Iterator[tuple[bool, int, int]]:
        return islice(((fell, *positions) for fell, _, positions in comparison.moves() if fell is regressed), _ROOM)


def _first(sentences: list[str], limit: int) -> list[str]:
    left = len(sentences) - limit
    return sentences if left <= 1 else [*sentences[:limit], f"{left:,} more, which --verbose prints."]
