"""What 0.1.0 left when it was killed at work, and what must come of it, on a laptop and on the stack alike.

killed/0.1.0 was written by that release, and is never edited: store/ by its commands, and stack.json by its stack under
moto. The one change is that the working folder's path became /project. In each, an account has:

finished     a judged run of 3 cases, with a mark, and then an export
judging      a run of 11 cases in two windows, with the last 2 unjudged, whose judge has refused `temperature`
generating   a run of 5 cases, with 3 outputs and no judgement
sweep        a sweep whose second draft is waiting for its judge

store/ also has two runs of promptgauge.yaml by `eval`: one that wrote baseline.json, and one with 3 results of 5.
"""

import json
from collections import Counter
from pathlib import Path

from promptgauge.accounts.accounts import Accounts
from tests.support.deployments import User
from tests.support.sweeps import verdict

KILLED = Path(__file__).parent / "killed" / "0.1.0"


def left_in(name):
    return json.loads((KILLED / name).read_bytes())


def script_judges(fake):
    for judge in ("acme/judge", "acme/picky"):
        fake.script('{"score": 80, "reason": "Clear."}', model=judge)
    fake.script(verdict("Good.", tone=0.9), model="acme/critic")


def user_of(deployment, left):
    key = Accounts(deployment.backend).create_key(left["account"]).api_key
    return User(deployment.client(headers={"Authorization": f"Bearer {key}"}), None, key)


def within(now, then):
    """`now`, less the fields that have been added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: within(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def assert_exports_all_that_it_did(deployment, user, left):
    then = deployment.client().get(user.get(left["export"])["downloadUrl"]).json()
    now = deployment.client().get(user.export()["downloadUrl"]).json()

    assert (then["formatVersion"], now["formatVersion"]) == (1, 2)
    for section in ("suites", "cases", "runs", "runCases", "results", "marks"):
        assert then[section]
        assert all(row in [within(other, row) for other in now[section]] for row in then[section])


def assert_ends_with_each_result_once(user, fake, left):
    for name, total in (("judging", 11), ("generating", 5)):
        run = user.wait(left[name])
        assert (run["status"], run["summary"]["passed"], run["progress"]["done"]) == ("completed", total, total)
        results = [(result["output"], result["judgeScore"]) for result in user.items(f"{left[name]}/results")]
        assert results == [(f"{name} {number:02}", 0.8) for number in range(total)]
    sweep = user.wait(left["sweep"])
    assert (sweep["status"], sweep["trend"]) == ("completed", [0.4, 0.9])
    assert [iteration["output"] for iteration in sweep["iterations"]] == ["First draft", "Second draft"]

    sent = [request["body"] for request in fake.requests]
    only_what_was_missing = {"acme/small": 2, "acme/judge": 5, "acme/picky": 2, "acme/critic": 1}
    assert Counter(body["model"] for body in sent) == only_what_was_missing
    assert not any("temperature" in body for body in sent if body["model"] == "acme/picky")
