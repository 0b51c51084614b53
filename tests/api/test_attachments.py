from base64 import b64decode, b64encode

from tests.support.deployments import expect, refusal
from tests.support.pictures import PDF, SVG, image_part, picture, text_part

RED, BLUE = picture(), picture("blue")


def upload(user, suite, content):
    return user.http.post(f"{suite}/attachments", json={"data": b64encode(content).decode()})


def case_with(user, suite, content):
    reference = expect(upload(user, suite, content), 201)["reference"]
    case = {"name": "Photo", "input": "What?", "variables": {"photo": reference}}
    return f"{suite}/cases/{expect(user.http.post(f'{suite}/cases', json=case), 201)['id']}", reference


def files(deployment):
    deployment.settle()
    return {name.rpartition("/")[2].partition(".")[0] for name in deployment.stored() if "/attachments/" in name}


def digest(reference):
    return reference.partition(":")[2].partition(".")[0]


def test_an_uploaded_image_reaches_the_model_and_the_export(deployment, pro):
    deployment.fake.script("Red")
    suite = pro.suite_with()
    _, reference = case_with(pro, suite, RED)

    pro.run(suite)

    assert deployment.fake.requests[0]["body"]["messages"][0]["content"] == [text_part("What?"), image_part(RED)]
    [exported] = expect(deployment.client().get(pro.export()["downloadUrl"]), 200)["attachments"]
    assert (exported["reference"], exported["mediaType"], b64decode(exported["data"])) == (reference, "image/png", RED)


def test_a_file_goes_with_the_last_case_that_uses_it_or_with_its_suite(deployment, pro):
    suite = pro.suite_with()
    (first, red), (second, _), (_, blue) = (case_with(pro, suite, content) for content in (RED, RED, BLUE))
    pro.run(suite, models=["echo"])
    waiting = expect(upload(pro, suite, PDF), 201)["reference"]

    pro.http.delete(first)
    assert files(deployment) == {digest(red), digest(blue), digest(waiting)}
    pro.http.delete(second)
    assert files(deployment) == {digest(blue), digest(waiting)}
    pro.http.delete(suite)
    assert files(deployment) == set()


def test_a_file_that_is_edited_out_stays_only_for_a_run_that_used_it(deployment, pro):
    suite = pro.suite_with()
    used, red = case_with(pro, suite, RED)
    pro.run(suite, models=["echo"])
    unused, _ = case_with(pro, suite, BLUE)

    for case in (used, unused):
        expect(pro.http.patch(case, json={"variables": {}}), 200)

    assert files(deployment) == {digest(red)}


def test_knowing_a_digest_does_not_reach_another_accounts_file(deployment, pro, owner):
    theirs, mine = owner.suite_with(), pro.suite_with()
    _, reference = case_with(owner, theirs, RED)
    name = reference.partition(":")[2]

    added = pro.http.post(f"{mine}/cases", json={"name": "Photo", "variables": {"photo": reference}})

    assert (added.status_code, "Upload it first" in added.text) == (400, True)
    assert [pro.http.get(f"{suite}/attachments/{name}").status_code for suite in (theirs, mine)] == [404, 404]
    assert b64decode(owner.get(f"{theirs}/attachments/{name}")["data"]) == RED


def test_only_whole_images_and_pdfs_within_the_cap_are_taken(deployment, pro):
    suite = pro.suite_with()

    replies = [upload(pro, suite, content) for content in (SVG, b"<html>", RED[:200], RED + bytes(3 << 20))]

    assert [refusal(reply)[0] for reply in replies] == [400] * 4
    assert files(deployment) == set()
