"""Gives a run its own copy of its cases, once it is known that it could succeed."""

from collections.abc import Iterable, Mapping

from promptgauge.engine.call_count import CallCount
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.results.run import RunSpec
from promptgauge.runs.view import StoredRun
from promptgauge.storage.repositories.frozen import Manifest
from promptgauge.storage.repositories.runs import RunRecord
from promptgauge.storage.repositories.suites import SuiteStore

# A window's length, in rounds of the calls in flight. Workers sit idle for about two rounds while its last calls end,
# and its outputs wait until then for their judge.
_ROUNDS = 256
_JUDGED_ROUNDS = 64
# Short, so that a cost cap is not all spent on outputs that nobody has judged.
_CAPPED_ROUNDS = 8
_MOST_WINDOW_RESULTS = 16_384


def freeze(
    view: StoredRun,
    spec: RunSpec,
    cases: Iterable[Case],
    env: Mapping[str, str],
    local: LocalAccess | None,
    *,
    need_keys: bool = True,
) -> CallCount:
    """Also fills in what the cases tell of the run."""
    record = view.record
    if drawing := record.stopping or record.sample:
        from promptgauge.runs.stopping.start import chosen_cases, plan_looks

        cases = chosen_cases(record, cases)
    counted = CallCount(spec, regrade=record.run.regrade_of is not None)
    bounds = view.frozen.put_cases(counted.counting(cases))
    counted.check_against(record.plan)
    if local is None:  # a file's reader has done this, and with the line
        counted.check_variables()
        record.run.notes = counted.notes()
    counted.settle_models(env, local, need_keys=need_keys)
    if local and counted.attachments:
        from promptgauge.runs.attachments import keep_files

        keep_files(view.attachments, counted.attachments, local)
    rounds = _ROUNDS if not counted.judge_calls else _CAPPED_ROUNDS if spec.max_cost_usd else _JUDGED_ROUNDS
    manifest = Manifest(spec=spec, bounds=bounds)
    results = min(record.plan.calls_in_flight(spec) * rounds, _MOST_WINDOW_RESULTS)
    manifest.window_cases = max(1, results // manifest.results_a_case)
    if drawing:
        plan_looks(record, manifest, counted.calls)
    view.frozen.put_manifest(manifest)
    record.run.judge_model = spec.judge.id if spec.judge else None
    record.run.progress.total = record.settled.total = counted.results
    return counted


def own_cases(suites: SuiteStore, record: RunRecord) -> Iterable[Case]:
    """Those that the suite had when the run was asked for."""
    from promptgauge.checks.shared import with_checks  # a suite file has no use for it

    suite_id = record.job.suite_id
    return with_checks(suites.cases(suite_id).all(up_to=record.last_case_id), suites.get(suite_id).checks)
