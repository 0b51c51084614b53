import re

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.runs.branches import Branches, ReservationRequest


@pytest.mark.parametrize(
    ("page", "action"),
    [
        ("/app/evals", "/app/evals"),
        ("/app/sweeps", "/app/sweeps"),
        ("/app/account", "/app/account/keys"),
        ("/app/members", "/app/members"),
        ("/app/members", "/app/reserved-branches"),
        ("/app/members", r"/app/reserved-branches/\w+/release"),
    ],
)
def test_a_form_left_open_in_one_workspace_changes_nothing_in_the_next(served, page, action):
    first, second = served.visitor("owner"), served.visitor("owner")
    for one in (first, second):
        key = Accounts(served.backend).create_key(one.account.id)
        Branches(served.backend, one.account.id).reserve(ReservationRequest(branch="main", key_ids=[key.id]))
    address, form = re.search(rf'action="({action})"(.*?)</form>', first.get(page).text, re.S).groups()

    reply = second.post(address, data=dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)))

    assert (reply.status_code, "switched workspace" in reply.text) == (409, True)
