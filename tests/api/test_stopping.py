"""Nothing is spent after a cancel or a deletion, however soon after it a retry falls due."""

import asyncio
import threading

import pytest

from tests.support.deployments import expect
from tests.support.waiting import until

RETRY_AFTER_S = 17


@pytest.fixture
def retries(deployment):
    """Holds each call that waits to be retried, until `due` is set."""
    waiting, due, sleep = threading.Event(), threading.Event(), deployment.clock.sleep

    async def held(seconds):
        if seconds != RETRY_AFTER_S:
            await sleep(seconds)
            return
        waiting.set()
        while not due.is_set():
            await asyncio.sleep(0.001)

    deployment.clock.sleep = held
    return waiting, due


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("how", ["cancel", "delete"])
@pytest.mark.parametrize("work", ["run", "sweep"])
def test_a_call_that_waits_for_its_retry_is_not_made(deployment, owner, fake, retries, work, how, status):
    waiting, due = retries
    fake.script({"status": status, "body": {"error": "Busy"}, "headers": {"Retry-After": str(RETRY_AFTER_S)}})
    if work == "run":
        whole = owner.suite_with(1)
        path = owner.started(owner.start_run(whole))
    else:
        sweep = expect(owner.http.post("/api/sweeps", json={"prompt": "Write.", "model": "acme/small"}), 202)
        whole = path = f"/api/sweeps/{sweep['id']}"
    until(waiting.is_set)

    assert (owner.http.post(f"{path}/cancel") if how == "cancel" else owner.http.delete(whole)).is_success
    deployment.clock.advance(RETRY_AFTER_S)
    due.set()
    deployment.settle()

    assert len(fake.requests) == 1
    assert owner.http.get(path).json()["status"] == ("cancelled" if how == "cancel" else 404)


def test_a_deleted_sweep_gives_back_the_calls_that_it_did_not_make(pro, fake):
    fake.script({"content": "Late", "delay_ms": 25_000})
    sweep = expect(pro.http.post("/api/sweeps", json={"prompt": "Write.", "model": "acme/small", "iterations": 5}), 202)
    until(lambda: fake.requests)

    expect(pro.http.delete(f"/api/sweeps/{sweep['id']}"), 204)

    assert pro.remaining() == 9
