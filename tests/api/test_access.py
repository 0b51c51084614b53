"""After a change to a route, `make generated` updates the committed OpenAPI document."""

import json
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest
from urllib.parse import quote

import pytest
from hypothesis.errors import Unsatisfiable

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.sessions import Sessions
from tests.support.deployments import expect
from tests.support.pictures import picture

BODIES = {
    "add_attachment": {"data": b64encode(picture()).decode()},
    "add_case": {"name": "a", "input": "b"},
    "add_cases": {"cases": [{"name": "a", "input": "b"}]},
    "start_run": {"models": ["echo"]},
    "change_role": {"role": "admin"},
    "put_part": {"text": ""},
    "start_push": {"run": {"id": "a", "suiteId": "a", "createdAt": "2026-01-01T00:00:00Z"}, "cases": 1, "parts": 1},
    "set_mark": {"passed": True},
    "review_result": {"passed": True},
    "put_batch": {"cases": [{"id": "a", "name": "a"}]},
    "start_uploaded_run": {"spec": {"variants": []}, "batches": 1},
}


def test_the_committed_openapi_document_is_the_one_that_is_served(deployment):
    committed = Path(__file__).parents[2] / "docs" / "openapi.json"

    assert expect(deployment.client().get("/api/openapi.json"), 200) == json.loads(committed.read_bytes())


def test_every_route_is_closed_to_strangers_and_hides_other_accounts_objects(deployment, owner):
    suite, stranger, other = owner.suite_with(1), deployment.client(), deployment.user("owner")
    ids = {
        "suite_id": suite.rpartition("/")[2],
        "run_id": owner.run(suite).rpartition("/")[2],
        "name": owner.http.post(f"{suite}/attachments", json=BODIES["add_attachment"])
        .json()["reference"]
        .split(":")[1],
        "case_id": owner.get(suite)["cases"][0]["id"],
        "judging_id": "j",
        "member_id": owner.account.id,
        "key_id": owner.get("/api/account/keys")["items"][0]["id"],
        "export_id": owner.export()["id"],
        "sweep_id": expect(owner.http.post("/api/sweeps", json={"prompt": "a", "model": "echo"}), 202)["id"],
    }
    reserved = {"branch": "main", "keyIds": [ids["key_id"]]}
    ids["reservation_id"] = owner.http.post("/api/account/reserved-branches", json=reserved).json()["id"]
    open_to_all = []
    for template, operations in owner.get("/api/openapi.json")["paths"].items():
        path = template.format(**ids, upload_id="u", push_id="p", batch=0, position=0, number=1)
        for method, operation in operations.items():
            body = None if method in ("get", "delete") else BODIES.get(operation["operationId"], {})
            if stranger.request(method, path, json=body).status_code != 401:
                open_to_all.append(path)
            if path != template:
                assert other.http.request(method, path, json=body).status_code == 404, (method, template)

    assert sorted(open_to_all) == ["/api/openapi.json", "/health"]
    assert owner.get(suite)["caseCount"] == 1


def test_a_revoked_key_stops_working_at_once(deployment, pro):
    accounts = Accounts(deployment.backend)
    assert pro.get("/api/account")["plan"] == "pro"

    accounts.revoke_key(pro.account.id, accounts.keys(pro.account.id)[0].id)

    assert pro.http.get("/api/account").status_code == 401


def test_a_write_with_the_cookie_must_come_from_this_site(deployment, pro):
    browser = deployment.client(
        headers={"Cookie": f"promptgauge_session={Sessions(deployment.backend).open(pro.account.id)}"}
    )
    own = str(browser.base_url).rstrip("/")

    def create(**headers):
        return browser.post("/api/evaluations", json={"name": "a"}, headers=headers).status_code

    assert [create(), create(origin="null"), create(origin="https://example.com"), create(origin=own)] == [403] * 3 + [
        201
    ]
    deployment.clock.advance(15 * 24 * 3600)
    assert browser.get("/api/account").status_code == 401


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_generated_requests_find_no_server_error(deployment, owner):
    import schemathesis
    from hypothesis import HealthCheck, given, settings
    from schemathesis import GenerationMode

    suite = owner.suite_with(2)
    ids = {"suite_id": suite.rpartition("/")[2], "run_id": owner.run(suite).rpartition("/")[2]}
    ids["case_id"] = owner.get(suite)["cases"][0]["id"]
    operations = [
        found.ok() for found in schemathesis.openapi.from_dict(owner.get("/api/openapi.json")).get_all_operations()
    ]

    def send(case):
        known = {name: ids.get(name, value) for name, value in (case.path_parameters or {}).items()}
        path = case.path.format(**{name: quote(str(value), safe="", errors="replace") for name, value in known.items()})
        body = json.dumps(case.body) if isinstance(case.body, dict | list | str | int | float) else None
        query = {name: str(value).encode(errors="replace").decode() for name, value in dict(case.query or {}).items()}
        reply = owner.http.request(case.method, path, params=query, content=body)
        assert reply.status_code not in (500, 503), (case.method, path, body)

    for operation in sorted(operations, key=lambda each: (each.method.lower() == "delete", -len(each.path))):
        for mode in GenerationMode:
            fuzz = settings(max_examples=15, suppress_health_check=list(HealthCheck))
            with suppress(Unsatisfiable, SkipTest):  # a route with no input cannot be sent a wrong one
                fuzz(given(operation.as_strategy(generation_mode=mode))(send))()
