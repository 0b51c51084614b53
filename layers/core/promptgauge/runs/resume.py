"""What a resume has left to do."""

from promptgauge.checks.catalogue import judge_calls
from promptgauge.checks.scoring import reopen
from promptgauge.jobs.backend import Backend
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.runs import RunRecord

# They hold their outputs, so a whole window of them might not fit in memory.
_REOPENED_AT_ONCE = 100


def clear_errors(backend: Backend, view: StoredRun) -> None:
    """Empties the places of failed calls, and reopens failed judgements, so that the steps do them again."""
    for window in range(min(view.record.reached + 1, view.frozen.manifest.windows)):
        scores = view.store.scores(window)
        sound = scores is not None and not any(score.status == "error" or score.judge_failed for score in scores)
        # A race leaves places empty, which running the rest must fill.
        if sound and not (view.record.stopping and view.record.stopping.run_all):
            continue
        view.store.delete_scores(window)
        unanswered, reopened = [], []
        for _, result in view.between(view.positions(window)):
            if result.output is None and (view.run.regrade_of or not result.turns):
                if not view.run.regrade_of:
                    unanswered.append(result.position)
            elif result.status == "error" or result.judge_error:
                reopen(result)
                if result.output is None:  # a conversation goes on from its last finished turn
                    result.status, result.error = "pending", None
                reopened.append(view.store.item(result))
                if len(reopened) == _REOPENED_AT_ONCE:
                    backend.table.put_all(reopened)
                    reopened = []
        backend.table.put_all(reopened)
        view.store.delete(unanswered)


def run_the_rest(record: RunRecord) -> None:
    """A run that has ended at its stop goes on to the end. One that was cut short keeps to its rule."""
    run, stopping = record.run, record.stopping
    if stopping and run.stopped_early and run.status == "completed":
        stopping.run_all, stopping.windows, stopping.dropped = True, None, {}
        run.stopped_early, run.partial = None, stopping.subset
    if not run.stopped_early:
        run.pick = None


def calls_left(view: StoredRun) -> int:
    spec = view.spec
    stored = {result.position: result for result in view.results()}
    calls = 0
    for index in range(view.frozen.manifest.cases):
        if case := view.case(index):
            for slot in spec.slots(index, case):
                result = stored.get(slot.position)
                if result is None or result.output is None:
                    if not view.run.regrade_of:
                        calls += _model_calls_left(case, result) + judge_calls(case) + (spec.rubric is not None)
                    continue
                calls += judge_calls(case) if result.status in ("pending", "error") else 0
                calls += spec.rubric is not None and result.judge_score is None
    return calls


def _model_calls_left(case: Case, result: Result | None) -> int:
    if case.provider_output is not None:
        return 0
    turns = (result.turns if result else None) or []
    made = sum(turn.output is not None for turn in turns) + len(turns[len(case.turns or ()) :])
    return case.most_turns + case.user_calls - made
