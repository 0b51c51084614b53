import json

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.hosting.local import open_backend
from promptgauge.model.errors import Forbidden, Unauthorized
from promptgauge.storage.backends.table import Item, Key
from promptgauge.storage.repositories.layout import digest_of

ADA, BO = "ada@example.com", "bo@example.com"


@pytest.fixture
def account(cli):
    def account(*arguments):
        done = cli("account", *arguments)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout or "null")

    return account


@pytest.fixture
def backend(home):
    return open_backend({"PROMPTGAUGE_HOME": str(home)})


def test_a_members_life_from_the_command_line(cli, account, backend):
    account("add", ADA, "--plan", "team")
    added = account("member", "add", ADA, BO, "--role", "viewer")
    account("member", "role", ADA, BO, "editor")
    second = account("create-key", ADA, "--member", BO, "--role", "viewer")

    assert [Accounts(backend).authenticate(key["apiKey"]).role for key in (added, second)] == ["editor", "viewer"]
    assert [each["email"] for each in account("member", "list", ADA)] == [ADA, BO]
    assert "needs an admin" in cli("account", "member", "remove", ADA, ADA).stderr
    account("member", "remove", ADA, BO)
    with pytest.raises(Unauthorized):
        Accounts(backend).authenticate(added["apiKey"])


def test_someone_who_has_left_the_account_that_they_began_can_have_another(account):
    old = account("add", ADA, "--plan", "team")["id"]
    account("member", "add", ADA, BO, "--role", "admin")
    account("member", "remove", ADA, ADA)

    new = account("add", ADA, "--plan", "pro")["id"]
    account("delete", old, "--yes")

    assert [each["id"] for each in account("member", "list", ADA)] == [new]


def test_a_sign_in_as_0_1_0_stored_it_holds_and_outlives_its_account(account, backend):
    own, identity = account("add", ADA, "--plan", "pro")["id"], digest_of("issuer\n1")
    record = backend.table.get(Key("directory", f"account/{own}"))
    body = json.dumps({"account": json.loads(record.body)["account"], "identity": identity}).encode()
    backend.table.put_all([record._replace(body=body), Item(Key("directory", f"identity/{identity}"), own.encode())])
    sign_ins = SignIns(backend)
    assert sign_ins.email_of("issuer", "1") == ADA
    account("add", BO, "--plan", "team")
    account("member", "add", BO, ADA, "--role", "viewer")

    account("delete", ADA, "--yes")

    assert sign_ins.email_of("issuer", "1") == ADA
    with pytest.raises(Forbidden):
        sign_ins.bind(ADA, "issuer", "2")
