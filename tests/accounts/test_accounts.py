import asyncio
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.export import Exports
from promptgauge.accounts.sessions import Sessions
from promptgauge.accounts.sign_ins import SignIns
from promptgauge.hosting.local import open_backend
from promptgauge.hosting.steps import steps_of
from promptgauge.model.errors import Conflict, Forbidden, InvalidInput, Unauthorized
from promptgauge.model.service.job import Job
from promptgauge.storage.backends.blobs import FileBlobs
from tests.support.clocks import SetClock


@pytest.fixture
def backend(home):
    """Its jobs are accepted and never run."""
    backend = open_backend({"PROMPTGAUGE_HOME": str(home)}, clock=SetClock())
    return replace(backend, driver=SimpleNamespace(start=lambda job: None, leaves_workers=True))


def test_an_email_has_one_account_on_a_known_plan(backend):
    Accounts(backend).add("ada@example.com", "pro")

    with pytest.raises(Conflict):
        Accounts(backend).add(" ADA@example.com", "pro")
    with pytest.raises(InvalidInput, match="free, pro, team, owner"):
        Accounts(backend).add("bo@example.com", "gold")


def test_secrets_are_not_stored_and_serve_only_as_their_own_kind(backend, home):
    accounts = Accounts(backend)
    key, token = accounts.create_key(accounts.local().id).api_key, Sessions(backend).open("local")

    stored = b"".join(path.read_bytes() for path in home.glob("store.sqlite*"))
    assert key.encode() not in stored
    assert token.encode() not in stored
    assert Sessions(backend).resolve(key) is None
    with pytest.raises(Unauthorized):
        accounts.authenticate(token)


def test_an_account_takes_one_identity_and_deletion_frees_it_before_the_purge(backend):
    accounts = Accounts(backend)
    ada = accounts.add("ada@example.com", "pro")
    token = Sessions(backend).open(ada.id)
    SignIns(backend).bind(ada.email, "issuer", "1")
    with pytest.raises(Forbidden):
        SignIns(backend).bind(ada.email, "issuer", "2")

    accounts.delete(ada.id)

    assert (Sessions(backend).resolve(token), SignIns(backend).email_of("issuer", "1")) == (None, None)
    assert accounts.add("ada@example.com", "pro").id != ada.id


def test_an_export_that_nothing_works_on_fails_when_it_is_read(backend):
    exports = Exports(backend, Accounts(backend).local())
    export = exports.start()
    assert exports.get(export.id).status == "pending"

    backend.clock.advance(17 * 60)

    assert exports.get(export.id).status == "failed"


def test_a_reset_sign_in_ends_sessions_keeps_keys_and_takes_a_new_identity(backend):
    accounts = Accounts(backend)
    ada = accounts.add("ada@example.com", "pro")
    token, key = Sessions(backend).open(ada.id), accounts.create_key(ada.id).api_key
    SignIns(backend).bind(ada.email, "old issuer", "1")

    SignIns(backend).reset(ada.email)
    SignIns(backend).bind(ada.email, "new issuer", "1")

    assert (Sessions(backend).resolve(token), SignIns(backend).email_of("old issuer", "1")) == (None, None)
    assert SignIns(backend).email_of("new issuer", "1") == accounts.authenticate(key).member.email == ada.email


def test_an_export_that_finishes_after_its_account_is_purged_leaves_no_file(backend, home):
    account = Accounts(backend).add("ada@example.com", "pro")

    def prepare(backend, kind, id_):
        return asyncio.run(steps_of(backend, Job(kind=kind, account_id=account.id, id=id_)).take("prepare", math.inf))

    class Late(FileBlobs):
        def put(self, name, parts):
            whole = list(parts)
            Accounts(backend).delete(account.id)
            assert prepare(backend, "purge", account.id).step == "done"
            super().put(name, whole)

    prepare(replace(backend, blobs=Late(home / "blobs")), "export", Exports(backend, account).start().id)

    assert Accounts(backend).by_email("ada@example.com") is None
    assert [path for path in (home / "blobs").rglob("*") if path.is_file()] == []
