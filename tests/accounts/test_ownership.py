"""What one account does or sends never reaches into another, or into what has been deleted."""

import pytest

from promptgauge.accounts.sessions import SESSION_LIFE_S, Sessions
from promptgauge.storage.repositories.suites import SuiteStore
from tests.support.deployments import expect, served


@pytest.fixture
def deployment(home, fake):
    with served(home, fake) as deployment:
        yield deployment


def test_two_accounts_may_use_the_same_idempotency_key(deployment):
    deployment.fake.script("For Ada", "For Bo")
    request = {"json": {"prompt": "Be good"}, "headers": {"Idempotency-Key": "1"}}

    replies = [deployment.user("pro").http.post("/api/enhancements", **request) for _ in range(2)]

    assert [expect(reply, 200)["prompt"] for reply in replies] == ["For Ada", "For Bo"]


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_the_cookie_cannot_change_or_delete_a_suite_from_another_site(deployment, method):
    pro = deployment.user("pro")
    suite, token = pro.suite_with(), Sessions(deployment.backend).open(pro.account.id)
    browser = deployment.client(headers={"Cookie": f"promptgauge_session={token}", "Origin": "https://example.com"})

    assert browser.request(method, suite, json={"name": "Changed"}).status_code == 403
    assert pro.get(suite)["name"] == "Suite"


def test_a_session_lasts_until_the_end_of_its_life_and_no_longer(deployment):
    sessions, account = Sessions(deployment.backend), deployment.user("pro").account
    token = sessions.open(account.id)

    deployment.clock.advance(SESSION_LIFE_S - 1)
    assert sessions.resolve(token).account == account
    deployment.clock.advance(1)
    assert sessions.resolve(token) is None


def test_the_store_itself_keeps_a_suites_cases_from_another_account(deployment):
    ada, bo = deployment.user("pro"), deployment.user("pro")
    suite_id = ada.suite_with(2).rpartition("/")[2]

    stores = [SuiteStore(deployment.backend.table, user.account.id) for user in (ada, bo)]

    assert [len(list(store.cases(suite_id).all())) for store in stores] == [2, 0]
