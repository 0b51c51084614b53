"""A run's outputs in a random order, for people to mark, and what those marks say of the whole run."""

from functools import cached_property
from hashlib import blake2b
from itertools import takewhile

from promptgauge.analysis.calibration import JUDGE_THRESHOLD
from promptgauge.analysis.marks import agreements, corrected, pass_shares
from promptgauge.model.errors import Conflict
from promptgauge.model.results.result import Score
from promptgauge.model.results.review import Findings, Review
from promptgauge.model.wording import count
from promptgauge.runs.marks import Marks

_SEARCHED_FOR_A_JUDGE = 100


class ReviewQueue:
    """Everyone gets the same order, so that their marks overlap, and the marked start of it is one random sample."""

    def __init__(self, marks: Marks) -> None:
        self._marks, self._view = marks, marks.view
        self._queued = [mark for mark in marks.set_here() if mark.from_queue]

    def review(self, *, unmarked: bool = False, at: int | None = None) -> Review:
        """`unmarked` passes over what other people have marked here. `at` goes back to an output."""
        self._check_ended()
        mine = {mark.position for mark in self._queued if mark.author == self._marks.author}
        done = {mark.position for mark in self._queued} if unmarked else mine
        if at is None:
            at = next((position for position in self._order if position not in done), None)
        else:
            self._check_reached(at)
        before = takewhile(lambda position: position != at, self._order)
        previous = [position for position in before if position in mine][-1:]
        return Review(
            next=at,
            previous=previous[0] if previous else None,
            marked=len(mine),
            outputs=len(self._order),
            **dict(self.findings()),
        )

    def mark(self, position: int, passed: bool, comment: str | None = None) -> None:
        self._check_ended()
        self._view.one(position)
        self._check_reached(position)
        self._marks.set(position, passed, comment, from_queue=True)

    def findings(self, threshold: float = JUDGE_THRESHOLD) -> Findings:
        found = Findings(agreements=list(agreements(self._marks.all())))
        if not self._queued or not self._view.run.ended:
            return found
        shares = pass_shares(self._queued)
        # Marks past a gap are no random sample: someone chose to take that mark off, or a resume added its output.
        sample = {position: shares[position] for position in takewhile(shares.__contains__, self._order)}
        if waiting := len(shares) - len(sample):
            found.notes.append(f"{count(waiting, 'more mark')} will count once the queue's earlier outputs are marked.")
        by_variant: dict[str, list[Score]] = {variant.name: [] for variant in self._view.spec.variants}
        for row in self._outputs:
            by_variant[row.variant].append(row)
        # Where a judge decides the run's pass rate, that is the figure that people read, whatever a rubric scores.
        by_checks = self._marks.has_judged_checks(self._order[:_SEARCHED_FOR_A_JUDGE])
        by_rubric = self._view.spec.rubric is not None and not by_checks
        says = "The judge says" if by_checks or by_rubric else "The checks say"
        whose = "your" if all(mark.author == self._marks.author for mark in self._queued) else "your team's"
        for name, rows in by_variant.items():
            if rate := corrected(rows, sample, threshold=threshold if by_rubric else None, says=says, whose=whose):
                rate.sentence = f"{name}: {rate.sentence}" if len(by_variant) > 1 else rate.sentence
                found.corrected.append(rate)
        return found

    @cached_property
    def _outputs(self) -> list[Score]:
        return [row for row in self._view.scores() if row.answered]

    @cached_property
    def _order(self) -> list[int]:
        """By a hash, so that deleting a case or resuming the run leaves the others in the order that they had."""
        run_id = self._view.run.id
        positions = (row.position for row in self._outputs)
        return sorted(positions, key=lambda position: blake2b(f"{run_id} {position}".encode(), digest_size=8).digest())

    def _check_ended(self) -> None:
        if not self._view.run.ended:
            raise Conflict("This run is still going. Review it once it has ended, when all its outputs can be drawn.")

    def _check_reached(self, position: int) -> None:
        done = {mark.position for mark in self._queued}
        if position not in done and position != next((one for one in self._order if one not in done), None):
            raise Conflict(f"The queue has not reached result {position}. Mark the output that it offers next.")
