"""Whatever goes wrong on AWS, no stored result is lost or made twice, and no run stays running."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from promptgauge.jobs.purge_request import request_purge
from promptgauge.storage.repositories.accounts import AccountStore
from promptgauge.storage.repositories.runs import run_records
from promptgauge_cli.commands.account import command
from tests.stack.runs import JUDGE, MODEL, SLOW_AND_SHORT, outputs_of, start, suite_of
from tests.support.deployments import expect
from tests.support.waiting import until

INPUTS = [f"Private question {number:02}" for number in range(10)]
STUCK = INPUTS[6]


def calls(fake):
    bodies = (request["body"] for request in fake.requests)
    return Counter(body["messages"][-1]["content"] for body in bodies if body["model"] == MODEL)


@pytest.fixture
def halfway(stack, owner, fake):
    """A judged run with six outputs stored, whose worker is waiting for a seventh that only a second try will bring."""
    fake.script({"content": "late", "delay_ms": 600_000}, STUCK, model=MODEL, contains=STUCK)
    run = start(owner, suite_of(owner, INPUTS), judgeModel=JUDGE, maxConcurrency=1)
    until(lambda: calls(fake)[STUCK] and len(outputs_of(owner, run)) == 6)
    (worker,) = stack.functions["worker"].busy
    return SimpleNamespace(run=run, worker=worker)


def assert_whole(owner, fake, run, paid_twice=()):
    ended = owner.wait(run)
    assert (ended["status"], ended["summary"]["total"], ended["progress"]["done"]) == ("completed", 10, 10)
    results = owner.items(f"{run}/results")
    assert [(result["output"], result["judgeScore"]) for result in results] == [(text, 0.8) for text in INPUTS]
    assert calls(fake) == Counter([*INPUTS, *paid_twice])
    assert len(fake.requests) == 20 + len(paid_twice)


def stored_status(stack, run):
    """Without the API, whose reads would mark the run failed themselves."""
    job = stack.functions["worker"].invocations[0].event["job"]
    return run_records(stack.backend.table, job["accountId"], job["suiteId"]).get(run.rpartition("/")[2]).run.status


def test_a_worker_killed_mid_step_is_replaced_once_its_lease_has_run_out(stack, owner, fake, halfway):
    halfway.worker.killed = True

    assert_whole(owner, fake, halfway.run, paid_twice=[STUCK])
    (execution,) = stack.executions()
    assert "Wait" in stack.states(execution)


def test_every_step_can_be_taken_twice(stack, owner, fake):
    worker = stack.functions["worker"]
    once = worker.invoke
    worker.invoke = lambda event: [once(event), once(event)][1]

    assert_whole(owner, fake, start(owner, suite_of(owner, INPUTS), judgeModel=JUDGE))


def test_stopping_the_execution_fails_the_run_by_its_event_and_it_can_be_resumed(stack, owner, fake, halfway):
    stack.stop_executions()

    until(lambda: stored_status(stack, halfway.run) == "failed")
    assert owner.get(halfway.run)["error"] == "Evaluation run failed"
    assert outputs_of(owner, halfway.run) == INPUTS[:6]
    expect(owner.http.post(f"{halfway.run}/resume", json={}), 202)
    assert_whole(owner, fake, halfway.run, paid_twice=[STUCK])


def test_if_the_event_is_lost_a_read_finds_that_nothing_drives_the_run(stack, owner, halfway):
    stack.delivers_events = False
    stack.stop_executions()
    halfway.worker.killed = True
    stack.settle()
    stack.clock.advance(60)
    assert stored_status(stack, halfway.run) == "running"

    run = owner.get(halfway.run)

    assert (run["status"], run["error"], run["summary"]["total"]) == ("failed", "Evaluation run failed", 6)


def test_a_run_resumed_while_its_old_worker_lives_is_not_disturbed_by_it(stack, owner, fake, halfway):
    halfway.worker.awake.clear()
    stack.stop_executions()
    owner.wait(halfway.run)

    expect(owner.http.post(f"{halfway.run}/resume", json={}), 202)
    assert owner.wait(halfway.run)["status"] == "completed"
    assert halfway.worker in stack.functions["worker"].busy
    halfway.worker.awake.set()
    stack.settle()

    assert_whole(owner, fake, halfway.run, paid_twice=[STUCK])


def test_a_throttled_table_loses_nothing(stack, owner, fake):
    suite = suite_of(owner, INPUTS)
    for operation in ("GetItem", "Query", "PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems"):
        stack.network.refuse(operation, "ProvisionedThroughputExceededException", times=5)
    stack.network.leave_unprocessed(times=4)
    for operation in ("PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems"):
        stack.network.lose_reply(operation)

    assert_whole(owner, fake, start(owner, suite, judgeModel=JUDGE))
    assert owner.get(suite)["runCount"] == 1


@pytest.mark.parametrize("options", [SLOW_AND_SHORT])
def test_a_hand_over_whose_new_execution_does_not_start_is_finished_by_its_retry(stack, owner, fake):
    run = start(owner, suite_of(owner, INPUTS), judgeModel=JUDGE)
    stack.network.refuse("StartExecution", "ExecutionLimitExceeded")

    stack.settle()

    assert stored_status(stack, run) == "completed"
    assert_whole(owner, fake, run)


def test_a_step_that_keeps_failing_ends_in_mark_failed(stack, owner):
    suite = suite_of(owner, INPUTS)
    stack.network.refuse("BatchWriteItem", "AccessDeniedException", times=1000)

    run = owner.wait(start(owner, suite))
    stack.settle()

    assert (run["status"], run["error"]) == ("failed", "Evaluation run failed")
    (execution,) = stack.executions("FAILED")
    assert stack.states(execution)[-2:] == ["MarkFailed", "Failed"]


def test_no_text_reaches_the_logs_or_the_history_even_from_an_exception(stack, owner, halfway, caplog, capfd):
    job = stack.functions["worker"].invocations[0].event["job"]
    result = next(stack.backend.table.query(f"accounts/{job['accountId']}/suites/{job['suiteId']}/runs/{job['id']}"))
    # pydantic quotes what it cannot read.
    stack.backend.table.put_all([result._replace(body=b'"Private output"')])
    halfway.worker.killed = True

    stack.settle()

    history = json.dumps(stack.history(stack.executions("FAILED")[0]), default=str)
    faults = [vars(record) for record in caplog.records if record.message == "Step failed"]
    assert (faults[-1]["run_id"], faults[-1]["fault"]) == (job["id"], "ValidationError")
    assert "ValidationError" in history
    said = history + str([vars(record) for record in caplog.records]) + "".join(capfd.readouterr())
    assert "Private" not in said
    assert "sk-or" not in said
    assert stored_status(stack, halfway.run) == "failed"


def test_an_export_that_cannot_read_is_marked_failed(stack, owner):
    run = start(owner, suite_of(owner, INPUTS[:1]))
    owner.wait(run)
    account = owner.account.id
    stack.backend.table.put_all([next(stack.backend.table.query(f"accounts/{account}", "suite/"))._replace(body=b"{")])

    assert owner.export()["status"] == "failed"
    assert list(stack.backend.blobs.names("exports/")) == []


def test_a_deleted_accounts_failed_purge_retries_itself_a_minute_later(stack, owner):
    owner.wait(start(owner, suite_of(owner, INPUTS[:1])))
    began = stack.clock.now()
    AccountStore(stack.backend.table).delete(owner.account.id)
    stack.network.refuse("BatchWriteItem", "AccessDeniedException", times=4)  # a step, and the machine's three retries

    request_purge(stack.backend, owner.account.id)
    stack.settle()

    assert [each["status"] for each in stack.executions() if "purge" in each["name"]] == ["FAILED", "SUCCEEDED"]
    assert (stack.stored(), stack.clock.now() - began) == ([], 60)


def test_a_purge_gives_up_after_three_retries_and_the_operator_can_start_it_again(stack, owner):
    suite_of(owner, INPUTS[:1])
    AccountStore(stack.backend.table).delete(owner.account.id)
    stack.network.refuse("BatchWriteItem", "AccessDeniedException", times=1000)
    request_purge(stack.backend, owner.account.id)
    stack.settle()
    assert [each["status"] for each in stack.executions()] == ["FAILED"] * 4

    stack.network.mend()
    CliRunner().invoke(command, ["purge", owner.account.id, "--stack", "promptgauge"], catch_exceptions=False)
    stack.settle()

    assert stack.stored() == []
