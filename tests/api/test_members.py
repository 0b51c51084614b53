from concurrent.futures import ThreadPoolExecutor

import pytest

from promptgauge.accounts.sessions import SESSION_LIFE_S, Sessions
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.http.request import SESSION_COOKIE
from tests.support.deployments import expect, refusal

MEMBERS, KEYS = "/api/account/members", "/api/account/keys"


@pytest.fixture
def team(deployment):
    return deployment.user("team")


def add(user, email, role="viewer"):
    return user.http.post(MEMBERS, json={"email": email, "role": role})


def test_only_team_and_owner_accounts_take_members_and_each_only_once(team, pro):
    replies = [add(team, " Bo@Example.com"), add(team, "bo@example.com"), add(team, "bo"), add(pro, "bo@example.com")]

    assert [reply.status_code for reply in replies] == [201, 409, 400, 403]
    assert [(each["email"], each["role"]) for each in team.items(MEMBERS)] == [
        (team.account.email, "admin"),
        ("bo@example.com", "viewer"),
    ]


def test_members_share_the_quota_and_a_new_role_holds_at_once(deployment, team):
    editor, suite = deployment.member(team, "editor"), team.suite_with(3)

    run = editor.get(editor.run(suite, label=" Shorter "))
    expect(team.http.patch(f"{MEMBERS}/{editor.member.id}", json={"role": "viewer"}), 200)

    assert (run["label"], run["author"], team.remaining()) == ("Shorter", editor.member.email, 7)
    assert refusal(editor.start_run(suite)) == (403, "Not allowed")


def test_the_last_admin_stays(deployment, team):
    own = f"{MEMBERS}/{team.account.id}"
    assert [team.http.delete(own).status_code, team.http.patch(own, json={"role": "editor"}).status_code] == [409, 409]
    second = deployment.member(team, "admin")

    expect(second.http.delete(own), 204)

    assert (team.http.get(MEMBERS).status_code, second.http.delete(f"{MEMBERS}/{second.member.id}").status_code) == (
        401,
        409,
    )


@pytest.mark.slow
def test_two_admins_cannot_remove_each_other_at_once(deployment):
    for _ in range(20):
        first = deployment.user("team")
        second = deployment.member(first, "admin")
        removals = [(first, second.member.id), (second, first.account.id)]
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda pair: pair[0].http.delete(f"{MEMBERS}/{pair[1]}"), removals))

        assert [reply.status_code for reply in replies].count(204) == 1


def test_keys_are_their_members_own_and_never_rise_above_the_one_that_made_them(deployment, team):
    viewer, (own,) = deployment.member(team, "viewer"), team.items(KEYS)
    made = expect(team.http.post(KEYS, json={"name": "CI", "role": "editor"}), 201)
    limited = deployment.client(headers={"Authorization": f"Bearer {made['apiKey']}"})

    assert (len(viewer.items(KEYS)), viewer.http.delete(f"{KEYS}/{own['id']}").status_code) == (1, 404)
    assert expect(limited.post(KEYS, json={}), 201)["role"] == "editor"
    tries = [limited.post(KEYS, json={"role": "admin"}), limited.delete(f"{KEYS}/{own['id']}"), limited.post(MEMBERS)]
    assert [reply.status_code for reply in tries] == [403] * 3


def test_a_session_switches_workspace_for_the_rest_of_its_life_and_a_key_cannot(deployment, team, pro, owner):
    add(team, pro.account.email)
    browser, sessions = deployment.client(headers={"Origin": str(pro.http.base_url)}), Sessions(deployment.backend)
    cookie = {"Cookie": f"{SESSION_COOKIE}={sessions.open(pro.account.id)}"}
    deployment.clock.advance(SESSION_LIFE_S - 10)

    assert pro.http.post(f"/app/workspaces/{team.account.id}").status_code == 403
    assert browser.post(f"/app/workspaces/{owner.account.id}", headers=cookie).status_code == 404
    token = browser.post(f"/app/workspaces/{team.account.id}", headers=cookie).cookies[SESSION_COOKIE]

    assert (sessions.resolve(token).account, sessions.resolve(token).role) == (team.account, "viewer")
    deployment.clock.advance(10)
    assert sessions.resolve(token) is None


def test_losing_one_account_leaves_a_persons_others_and_their_sign_in(deployment, team, pro, owner):
    email, sign_ins = pro.account.email, SignIns(deployment.backend)
    sign_ins.bind(email, "issuer", "1")
    in_team, in_owner = (deployment.member(user, "editor", email) for user in (team, owner))

    expect(pro.http.delete("/api/account", params={"confirm": email}), 204)
    expect(team.http.delete(f"{MEMBERS}/{in_team.member.id}"), 204)

    assert [user.http.get(MEMBERS).status_code for user in (pro, in_team, in_owner)] == [401, 401, 200]
    assert ([account for account, _ in sign_ins.workspaces(email)], sign_ins.email_of("issuer", "1")) == (
        [owner.account],
        email,
    )
    expect(owner.http.delete(f"{MEMBERS}/{in_owner.member.id}"), 204)
    assert sign_ins.email_of("issuer", "1") is None
