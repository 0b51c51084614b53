import json

import pytest

from tests.support.deployments import expect, refusal


@pytest.fixture
def admin(deployment):
    return deployment.user("owner")


def mark(user, run, position, passed, **more):
    expect(user.http.put(f"{run}/results/{position}/mark", json={"passed": passed, **more}), 204)


def review(user, run, number, passes=lambda position: True, **params):
    """Marks the next outputs of the queue, and returns their positions."""
    positions = []
    for _ in range(number):
        positions.append(position := user.get(f"{run}/review", **params)["next"])
        expect(user.http.put(f"{run}/review/{position}", json={"passed": passes(position)}), 204)
    return positions


def said(user, run, *fields):
    return [tuple(one[field] for field in fields) for one in user.items(f"{run}/marks")]


def test_two_peoples_marks_are_both_kept_with_their_agreement(deployment, admin):
    viewer = deployment.member(admin, "viewer", "0.viewer@example.com")
    run = admin.run(admin.suite_with(12))

    order = review(admin, run, 4, lambda position: True)
    assert review(viewer, run, 4, lambda position: position != order[1]) == order
    mark(viewer, run, order[1], False, comment=" Too curt. ")

    assert [one for one in said(admin, run, "position", "author", "passed", "comment") if one[0] == order[1]] == [
        (order[1], "0.viewer@example.com", False, "Too curt."),
        (order[1], admin.account.email, True, ""),
    ]
    found = admin.get(f"{run}/review")
    [agreement] = found["agreements"]
    assert (agreement["compared"], agreement["agreement"], agreement["disagreements"]) == (4, 0.75, [order[1]])
    assert found["corrected"][0]["sentence"].startswith("By your team's 4 marks: 87.5% (")
    expect(viewer.http.delete(f"{run}/results/{order[0]}/mark"), 204)
    assert [author for at, author in said(admin, run, "position", "author") if at == order[0]] == [admin.account.email]
    assert viewer.get(f"{run}/review")["next"] == order[0]
    assert viewer.get(f"{run}/review", unmarked="true")["next"] == found["next"]


def test_the_queue_offers_every_output_once_in_a_random_order(deployment, admin):
    deployment.fake.script({"status": 400}, model="acme/broken")
    run = admin.run(admin.suite_with(12), models=["echo", "acme/broken"])

    order = review(admin, run, 12)

    assert sorted(order) == list(range(0, 24, 2)) != order
    found = admin.get(f"{run}/review")
    assert (found["next"], found["previous"], found["marked"], found["outputs"]) == (None, order[-1], 12, 12)


def test_only_the_runs_own_queue_corrects_its_judge(deployment, admin):
    deployment.fake.script(json.dumps({"score": 90, "reason": "Fine."}), model="acme/judge")
    first = admin.run(admin.suite_with(8), models=["echo"], judgeModel="acme/judge")
    offered = admin.get(f"{first}/review")["next"]
    for position in range(8):
        mark(admin, first, position, False)
    assert admin.get(f"{first}/review")["corrected"] == []
    chosen = admin.http.put(f"{first}/review/{(offered + 1) % 8}", json={"passed": False})
    assert chosen.status_code == 409

    order = review(admin, first, 4, lambda position: position != offered)

    [rate] = admin.get(f"{first}/review")["corrected"]
    assert rate["sentence"].startswith("The judge says 100%. Corrected by your 4 marks: 75% (")
    again = admin.started(admin.http.post(f"{first}/regrade", json={"judgeModel": "acme/judge"}))
    admin.wait(again)
    assert said(admin, again, "fromQueue") == [(False,)] * 8
    assert admin.get(f"{again}/calibration")["compared"] == 8
    assert admin.get(f"{again}/review")["corrected"] == []

    expect(admin.http.delete(f"{first}/results/{order[1]}/mark"), 204)
    found = admin.get(f"{first}/review")
    assert (found["next"], found["corrected"][0]["marks"]) == (order[1], 1)
    assert found["notes"][0].startswith("2 more marks will count")


def test_a_mark_follows_only_the_same_answer_to_the_same_question(deployment, admin):
    deployment.fake.script("Yes", model="acme/yes")
    suite = admin.suite_with(2)
    oldest, first = (admin.run(suite, models=["acme/yes"]) for _ in range(2))
    mark(admin, first, 0, False, comment="Wrong.")
    mark(admin, first, 1, True)
    admin.http.patch(f"{suite}/cases/{admin.items(f'{suite}/cases')[1]['id']}", json={"input": "another question"})

    second, third = (admin.run(suite, models=["echo", "acme/yes"]) for _ in range(2))

    fields = ("position", "passed", "comment", "fromRun")
    assert said(admin, oldest, *fields) == []
    assert said(admin, third, *fields) == [(1, False, "Wrong.", first.rpartition("/")[2])]
    mark(admin, second, 1, True)
    assert said(admin, third, *fields) == [(1, True, "Wrong.", second.rpartition("/")[2])]
    expect(admin.http.delete(f"{second}/results/1/mark"), 204)
    assert said(admin, second, *fields) == said(admin, third, *fields) == []
    assert said(admin, first, "passed") == [(False,), (True,)]


def test_comments_are_exported_and_go_with_their_case_or_suite(deployment, admin):
    viewer, suite = deployment.member(admin, "viewer", "vi@example.com"), admin.suite_with(2)
    run = admin.run(suite)
    for position in range(2):
        mark(viewer, run, position, False, comment=f"Remark {position}")
    too_long = viewer.http.put(f"{run}/results/0/mark", json={"passed": True, "comment": "x" * 2001})
    assert refusal(too_long) == (400, "Invalid request")

    exported = deployment.client().get(admin.export()["downloadUrl"]).json()["marks"]
    assert [(one["author"], one["comment"]) for one in exported] == [("vi@example.com", f"Remark {n}") for n in (0, 1)]

    for path, left in ((f"{suite}/cases/{exported[0]['caseId']}", 1), (suite, 0)):
        expect(admin.http.delete(path), 204)
        deployment.settle()
        assert (
            len([name for name in deployment.stored() if "/mark/" in name and suite.rpartition("/")[2] in name]) == left
        )
