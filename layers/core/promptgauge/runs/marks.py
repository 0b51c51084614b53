"""People's own verdicts on results. They follow an identical output into later runs, and measure a run's judge."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from hashlib import blake2b

from pydantic_core import to_json

from promptgauge.analysis.calibration import JUDGE_THRESHOLD, calibrate
from promptgauge.analysis.judged import judged
from promptgauge.analysis.marks import majorities
from promptgauge.jobs.backend import Backend
from promptgauge.model.errors import InvalidInput, NotFound
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.calibration import Calibration
from promptgauge.model.results.result import Result
from promptgauge.model.results.review import MAX_COMMENT_CHARS, Mark
from promptgauge.model.service.account import Account
from promptgauge.model.shape import Page
from promptgauge.model.wording import count
from promptgauge.runs.reader import RunReader
from promptgauge.storage.repositories import marks as stored
from promptgauge.storage.repositories.documents import PAGE_BYTES

_MARKS_A_PAGE = 1000


class Marks:
    """Of one run, for `author`, who is by default the account's first person. A mark never changes a status."""

    def __init__(
        self, backend: Backend, account: Account, suite_id: str, run_id: str, author: str | None = None
    ) -> None:
        self._clock, self._first_person, self.author = backend.clock, account.email, author or account.email
        self._view_of = cache(partial(RunReader(backend, account.id).view, suite_id))
        self.view = self._view_of(run_id)
        self._store = stored.MarkStore(backend.table, self.view.record.job)

    def set(self, position: int, passed: bool | None, comment: str | None = None, *, from_queue: bool = False) -> None:
        """With `passed` None, takes the author's mark off. With `comment` None, keeps the one that it had."""
        case, result = self.view.one(position)
        if passed is not None and result.output is None:
            raise InvalidInput("This result has no output to mark.")
        if passed is not None and comment and len(comment) > MAX_COMMENT_CHARS:
            raise InvalidInput(f"A comment can have {MAX_COMMENT_CHARS:,} characters, and this has {len(comment):,}.")
        mark = stored.Mark(
            position=position,
            case_id=case.id,
            passed=bool(passed),
            author="" if self.author == self._first_person else self.author,
            marked_at=self._clock.stamp(),
            output_digest=_digest(case, result),
            cleared=passed is None,
        )
        if passed is not None:
            was = self.own(position)
            mark.comment = (was.comment if was else "") if comment is None else comment.strip()
            mark.from_queue = from_queue or bool(was and was.from_queue)
            self._store.put(mark)
        elif any(earlier.author == self.author for earlier in self._following([(case, result)])):
            self._store.put(mark)
        else:
            self._store.delete([mark])

    def set_here(self) -> list[Mark]:
        """Without those that followed from earlier runs."""
        return self._with_following(self._store.all(), ())

    def all(self, case_indexes: Collection[int] | None = None) -> list[Mark]:
        """Everyone's, by position. With `case_indexes`, marks that follow are looked for only in those cases."""
        if not self._earlier:
            return self.set_here()
        if case_indexes is None:
            case_indexes = self.view.frozen.indexes_of(self._earlier)
        marked = [
            index for index in sorted(case_indexes) if (case := self.view.case(index)) and case.id in self._earlier
        ]
        each = self.view.frozen.manifest.results_a_case
        rows = self.view.at(position for index in marked for position in range(index * each, (index + 1) * each))
        return self._with_following(self._store.all(), rows)

    def on(self, position: int) -> list[Mark]:
        return self._with_following(self._store.at(position), self.view.at([position]))

    def own(self, position: int) -> Mark | None:
        return next((mark for mark in self.on(position) if mark.author == self.author), None)

    def by_position(self) -> dict[int, bool]:
        """What most people said of each."""
        return majorities(self.all())

    def page(self, cursor: str | None) -> Page[Mark]:
        """A cursor is the position at which the next page starts."""
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 10):
            raise InvalidInput("cursor: send the `nextCursor` of the previous page, unchanged.")
        items: list[Mark] = []
        size = 0
        for mark in self.all():
            if mark.position < int(cursor or 0):
                continue
            if (len(items) >= _MARKS_A_PAGE or size > PAGE_BYTES) and mark.position != items[-1].position:
                return Page(items=items, next_cursor=str(mark.position))
            items.append(mark)
            size += len(to_json(mark))
        return Page(items=items)

    def has_judge(self) -> bool:
        """A check may name a judge of its own, which is looked for only in the cases that are marked."""
        return self.view.spec.judge is not None or self.has_judged_checks({mark.position for mark in self.all()})

    def has_judged_checks(self, positions: Collection[int]) -> bool:
        if not positions:
            return False
        from promptgauge.checks.catalogue import judge_calls  # slow to import

        each = self.view.frozen.manifest.results_a_case
        return any(judge_calls(case) for position in sorted(positions) if (case := self.view.case(position // each)))

    def calibration(self, threshold: float = JUDGE_THRESHOLD) -> Calibration:
        """Of the rubric's judge or, in a run without one, of the model-graded checks. A row's id is its position."""
        marks = self.all()
        if not marks:
            raise InvalidInput("Nothing to calibrate: mark some of this run's results as pass or fail first.")
        if not (labels := majorities(marks)):
            raise InvalidInput("Nothing to calibrate: people are evenly split on every output that is marked.")
        rows = (
            judged(self.view.spec, case, result, id_=str(result.position), label=labels[result.position])
            for case, result in self.view.at(sorted(labels))
        )
        calibration = calibrate(rows, threshold)
        if ties := len({mark.position for mark in marks}) - len(labels):
            calibration.notes.append(f"{count(ties, 'output')} left out, on which people are evenly split.")
        return calibration

    def _with_following(self, here: list[stored.Mark], rows: Iterable[tuple[Case, Result]]) -> list[Mark]:
        marks: dict[tuple[int, str], Mark | None] = {(one.position, one.author): one for one in self._following(rows)}
        for mark in here:
            shown = mark.shown(self._first_person)
            marks[shown.position, shown.author] = None if mark.cleared or mark.case_id in self.view.gone else shown
        return [kept for key in sorted(marks) if (kept := marks[key])]

    def _following(self, rows: Iterable[tuple[Case, Result]]) -> Iterator[Mark]:
        """Each person's latest word on the same output, for the same case, in an earlier run."""
        for case, result in rows:
            if result.output is None or case.id not in self._earlier:
                continue
            latest = {
                mark.author: (run_id, mark) for run_id, mark in self._earlier[case.id].get(_digest(case, result), ())
            }
            for run_id, mark in latest.values():
                if not mark.cleared:
                    yield mark.shown(self._first_person, position=result.position, from_queue=False, from_run=run_id)

    @cached_property
    def _earlier(self) -> dict[str, dict[str, list[tuple[str, stored.Mark]]]]:
        """By case, and then by output."""
        found: dict[str, dict[str, list[tuple[str, stored.Mark]]]] = {}
        for run_id, mark in self._store.of_earlier_runs():
            with suppress(NotFound):  # its case has been deleted
                digest = mark.output_digest or _digest(*self._view_of(run_id).one(mark.position))
                found.setdefault(mark.case_id, {}).setdefault(digest, []).append((run_id, mark))
        return found


def _digest(case: Case, result: Result) -> str:
    """The same words are another output if they answer another question, or end other actions."""
    tools = [(step.name, step.arguments) for step in result.transcript or () if step.type == "tool"]
    calls = tools or [call.get("function", call) for call in result.tool_calls or ()]
    turns = [(turn.user, turn.reply) for turn in result.turns or ()]
    return blake2b(to_json([sorted(case.variables.items()), turns, calls, result.output]), digest_size=16).hexdigest()
