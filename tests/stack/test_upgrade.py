"""Today's functions over the table and the bucket of 0.1.0, which nothing has migrated."""

from base64 import b64decode

import pytest

from tests.release import killed_work
from tests.stack.harness import deployed
from tests.support.clocks import SetClock
from tests.support.deployments import expect

LEFT = killed_work.left_in("stack.json")


@pytest.fixture
def stack(fake):
    killed_work.script_judges(fake)
    with deployed(fake, clock=SetClock(LEFT["at"])) as stack:
        for item in LEFT["items"]:
            item = {name: {"B": b64decode(value["B"])} if "B" in value else value for name, value in item.items()}
            stack.clients["dynamodb"].put_item(TableName=stack.outputs["Table"], Item=item)
        for name, text in LEFT["blobs"].items():
            stack.backend.blobs.put(name, [text.encode()])
        yield stack


@pytest.fixture
def owner(stack):
    return killed_work.user_of(stack, LEFT)


def test_it_exports_all_that_it_did(stack, owner):
    killed_work.assert_exports_all_that_it_did(stack, owner, LEFT)


def test_executions_that_it_began_go_on_once_its_workers_leases_have_run_out(stack, owner, fake):
    machine = stack.functions["api"].env["PROMPTGAUGE_MACHINE"]
    for name, event in LEFT["executions"].items():
        stack.clients["stepfunctions"].start_execution(stateMachineArn=machine, name=name, input=event)

    killed_work.assert_ends_with_each_result_once(owner, fake, LEFT)


def test_a_run_whose_execution_has_gone_is_failed_and_can_be_resumed(stack, owner, fake):
    stack.clock.advance(120)
    assert owner.get(LEFT["judging"])["status"] == "failed"

    expect(owner.http.post(f"{LEFT['judging']}/resume", json={}), 202)

    assert owner.wait(LEFT["judging"])["status"] == "completed"
    assert [result["judgeScore"] for result in owner.items(f"{LEFT['judging']}/results")] == [0.8] * 11
    assert len(fake.requests) == 2
