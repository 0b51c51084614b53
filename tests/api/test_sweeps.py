import time

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.jobs.quota import Quota
from tests.support.deployments import expect, refusal
from tests.support.sweeps import JUDGE, WRITER, passes_second_time, prompts, verdict
from tests.support.waiting import until

REQUEST = {"prompt": "Write {{notes}}.", "model": WRITER, "judgeModel": JUDGE, "criteria": ["tone"], "iterations": 5}
HANGS = {"content": "Late", "delay_ms": 25_000}


def start(user, key=None, **changes):
    return user.http.post("/api/sweeps", json=REQUEST | changes, headers={"Idempotency-Key": key} if key else {})


def started(user, **changes):
    return f"/api/sweeps/{expect(start(user, **changes), 202)['id']}"


def test_a_sweep_stops_at_its_first_pass_and_gives_back_the_calls_that_it_did_not_make(pro, fake, monkeypatch):
    passes_second_time(fake)
    give_back = Quota.give_back
    monkeypatch.setattr(Quota, "give_back", lambda *arguments: (time.sleep(0.2), give_back(*arguments)))

    sweep = pro.wait(started(pro))

    assert (sweep["status"], sweep["passed"], sweep["trend"]) == ("completed", True, [0.4, 0.9])
    assert [one["output"] for one in sweep["iterations"]] == ["First draft", "Second draft"]
    assert prompts(fake)[0] == "Write {{notes}}."
    assert "Mention the API keys." in prompts(fake)[1]
    assert [sent["body"]["temperature"] for sent in fake.requests] == [0.7, 0, 0.7, 0]
    assert pro.remaining() == 6


def test_a_cancelled_sweep_keeps_its_scores_and_gives_a_later_minute_nothing(deployment, pro, fake):
    fake.script("Draft", HANGS, model=WRITER)
    fake.script(verdict(tone=0.4), model=JUDGE)
    deployment.clock.advance(50)
    path = started(pro)
    until(lambda: len(fake.requests) == 3)
    assert pro.remaining() == 0
    deployment.clock.advance(10)
    pro.run(pro.suite_with(4))

    expect(pro.http.post(f"{path}/cancel"), 202)

    sweep = pro.wait(path)
    assert (sweep["status"], sweep["trend"], pro.remaining()) == ("cancelled", [0.4], 6)


def test_a_sweep_shares_the_allowance_of_runs(pro):
    pro.run(pro.suite_with(1))

    assert refusal(start(pro)) == (429, "Too many AI requests; try again in a minute")
    assert (pro.remaining(), pro.items("/api/sweeps")) == (9, [])


@pytest.mark.parametrize(
    ("changes", "title"),
    [
        ({"iterations": 6}, "A run can make at most 10 model calls, including judge calls"),
        ({"passThreshold": 1.5}, "Invalid request"),
        ({"model": "exec:ls"}, "Invalid request"),
        ({"judgeModel": "codex"}, "Invalid request"),
        ({"prompt": " "}, "Invalid request"),
        ({"prompt": "x" * 10_001}, "Invalid request"),
        ({"criteria": ["tone", "Tone"]}, "Invalid request"),
    ],
)
def test_a_bad_request_is_refused_before_any_call(pro, fake, changes, title):
    assert refusal(start(pro, **changes)) == (400, title)
    assert (fake.requests, pro.remaining()) == ([], 10)


def test_a_free_account_cannot_start_a_sweep(deployment):
    assert refusal(start(deployment.user("free"))) == (403, "Multi-model evaluations require a paid plan")


def test_one_idempotency_key_starts_one_sweep(pro):
    assert started(pro, key="once") == started(pro, key="once")
    assert len(pro.items("/api/sweeps")) == 1


def test_another_accounts_sweep_is_not_found(pro, owner):
    path = started(pro, iterations=1)

    asked = [("GET", path), ("GET", f"{path}/iterations"), ("POST", f"{path}/cancel"), ("DELETE", path)]

    assert [owner.http.request(*each).status_code for each in asked] == [404] * 4


def test_long_outputs_are_paged_and_read_in_parts(owner, fake):
    fake.script("é" * 800_000)
    path = started(owner, iterations=2, criteria=None, judgeModel=None)

    sweep = owner.wait(path)

    assert (len(sweep["iterations"]), sweep["clipped"], len(owner.items(f"{path}/iterations"))) == (1, [1], 2)
    first = owner.get(f"{path}/iterations/2/output")
    assert first["text"] + owner.get(f"{path}/iterations/2/output", cursor=first["nextCursor"])["text"] == "é" * 800_000


@pytest.mark.parametrize("deleted", ["sweep", "account"])
def test_deleting_stops_a_sweep_and_leaves_nothing(deployment, owner, fake, deleted):
    fake.script("Draft", HANGS, model=WRITER)
    path = started(owner)
    until(lambda: len(fake.requests) == 3)

    if deleted == "sweep":
        expect(owner.http.delete(path), 204)
    else:
        Accounts(deployment.backend).delete(owner.account.id)
    deployment.settle()

    assert [key for key in deployment.stored() if path.rpartition("/")[2] in key] == []


def test_the_export_holds_sweeps(deployment, pro, fake):
    passes_second_time(fake)
    pro.wait(started(pro))

    (sweep,) = deployment.client().get(pro.export()["downloadUrl"]).json()["sweeps"]

    assert sweep["spec"]["prompt"] == "Write {{notes}}."
    assert [(one["output"], one["passed"]) for one in sweep["iterations"]] == [
        ("First draft", False),
        ("Second draft", True),
    ]


def test_an_owners_sweep_waits_for_the_next_minute(deployment, owner):
    began = deployment.clock.now()
    Quota(deployment.backend, owner.account.id, deployment.backend.plan_of(owner.account)).take(599)

    sweep = owner.wait(started(owner, iterations=2, criteria=None, judgeModel=None))

    assert (sweep["status"], sweep["errors"], len(sweep["iterations"])) == ("completed", 0, 2)
    assert deployment.clock.now() // 60 > began // 60
