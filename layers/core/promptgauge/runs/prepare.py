"""Makes a run ready for its first window: freezes its cases, or clears the errors that a resume retries."""

from collections.abc import Iterable

from promptgauge.checks.scoring import reopen
from promptgauge.engine.call_count import CallCount
from promptgauge.jobs.backend import Backend
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RunSpec
from promptgauge.model.service.plan import Plan
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.frozen import Frozen, Manifest
from promptgauge.storage.repositories.runs import RunRecord

# A window's length, in rounds of the calls in flight. Its tail costs about two rounds, but until it ends its outputs
# wait for their judge.
_ROUNDS = 256
_JUDGED_ROUNDS = 64
# Short, so that a cost cap is not all spent on outputs that nobody has judged.
_CAPPED_ROUNDS = 8
_MOST_WINDOW_RESULTS = 16_384
# They hold their outputs, so a whole window of them might not fit in memory.
_REOPENED_AT_ONCE = 100


def in_flight(spec: RunSpec, plan: Plan) -> int:
    return 1 if spec.delay_ms else min(spec.max_concurrency or plan.in_flight, plan.max_in_flight)


def vet(backend: Backend, counted: CallCount, plan: Plan, local: LocalAccess | None, *, need_keys: bool = True) -> None:
    counted.check_against(plan)
    if local is None:  # a file's reader has done this, and with the line
        counted.check_variables()
    counted.settle_models(local.env if local else backend.provider_env(), local, need_keys=need_keys)


def freeze(
    backend: Backend,
    record: RunRecord,
    spec: RunSpec,
    cases: Iterable[Case],
    local: LocalAccess | None,
    *,
    need_keys: bool = True,
) -> None:
    """Stores the run's own copy of its cases, and fills in what they tell of it."""
    frozen = Frozen(backend.blobs, record.job)
    counted = CallCount(spec, regrade=record.run.regrade_of is not None)
    bounds = frozen.put_cases(counted.counting(cases))
    vet(backend, counted, record.plan, local, need_keys=need_keys)

    if local is None:  # a file's reader has its own
        record.run.notes += counted.notes()
    rounds = _ROUNDS if not counted.judge_calls else _CAPPED_ROUNDS if spec.max_cost_usd else _JUDGED_ROUNDS
    results = min(in_flight(spec, record.plan) * rounds, _MOST_WINDOW_RESULTS)
    manifest = Manifest(spec=spec, bounds=bounds)
    manifest.window_cases = max(1, results // manifest.results_a_case)
    frozen.put_manifest(manifest)
    record.run.judge_model = spec.judge.id if spec.judge else None
    record.run.progress.total = record.settled.total = counted.results


def clear_errors(backend: Backend, view: StoredRun) -> None:
    """Empties the places of failed calls, and reopens failed judgements, so that the steps do them again."""
    for window in range(min(view.record.reached + 1, view.frozen.manifest.windows)):
        scores = view.store.scores(window)
        if scores is not None and not any(score.status == "error" or score.judge_failed for score in scores):
            continue
        view.store.delete_scores(window)
        unanswered, reopened = [], []
        for _, result in view.between(view.positions(window)):
            if result.output is None:
                if not view.run.regrade_of:
                    unanswered.append(result.position)
            elif result.status == "error" or result.judge_error:
                reopen(result)
                reopened.append(view.store.item(result))
                if len(reopened) == _REOPENED_AT_ONCE:
                    backend.table.put_all(reopened)
                    reopened = []
        backend.table.put_all(reopened)
        view.store.delete(unanswered)
