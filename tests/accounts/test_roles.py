"""Walks every route of the API and the web app, and any that is added later, as each kind of caller."""

import pkgutil
import re
from importlib import import_module

import pytest

import promptgauge_api
from promptgauge.accounts.members import Members
from promptgauge.accounts.sessions import Sessions
from promptgauge.http.request import SESSION_COOKIE
from promptgauge_web import routes as pages
from tests.support.deployments import expect, served

# Any other route needs `viewer` if it is a GET, and otherwise `editor`.
VIEWER_WRITES = re.compile(r"/mark$|/review/|/account/keys|^/app/workspaces/")
EDITOR_READS = re.compile(r"/case$")
ADMIN_READS = re.compile(r"/exports/")
ADMIN_WRITES = re.compile(r"/exports|/members|/reserved-branches|^/api/account$|^/app/account/delete$")
ROLES = ("viewer", "editor", "admin")
SECRET = "Only ours"

MODULES = [
    import_module(f"{package.__name__}.{module.name}")
    for package in (promptgauge_api, pages)
    for module in pkgutil.iter_modules(package.__path__)
    if module.name != "handler"  # which needs a Lambda's settings
]
ROUTES = sorted(
    {
        (method, rule)
        for module in MODULES
        if hasattr(module, "router")
        for (rule, methods, *_), route in module.router._routes.items()
        for method in methods
        if not getattr(route, "public", False)
    },
    # Deletions last, and the narrowest first, so that the others find what they name.
    key=lambda route: ("delete" in " ".join(route).lower(), -route[1].count("/"), route),
)


def needed(method, rule):
    if (ADMIN_READS if method == "GET" else ADMIN_WRITES).search(rule):
        return "admin"
    is_open = not EDITOR_READS.search(rule) if method == "GET" else VIEWER_WRITES.search(rule)
    return "viewer" if is_open else "editor"


@pytest.fixture
def deployment(home, fake):
    with served(home, fake) as deployment:
        yield deployment


@pytest.fixture
def admin(deployment):
    return deployment.user("owner")


@pytest.fixture
def walk(deployment, admin):
    """Sends each route for the things that `admin` has: the API's with a key, and the pages with a session."""
    suite = admin.suite_with(1, template=SECRET + " {{input}}")
    ids = {
        "suite_id": suite.rpartition("/")[2],
        "run_id": admin.run(suite).rpartition("/")[2],
        "case_id": admin.get(suite)["cases"][0]["id"],
        "sweep_id": expect(admin.http.post("/api/sweeps", json={"prompt": SECRET, "model": "echo"}), 202)["id"],
        "export_id": admin.export()["id"],
        "member_id": deployment.member(admin, "viewer").member.id,
        "key_id": admin.get("/api/account/keys")["items"][0]["id"],
        "extension": "csv",
        "number": "1",
    }
    deployment.settle()

    def walk(user, session):
        headers = {"Cookie": f"{SESSION_COOKIE}={session}", "Origin": str(admin.http.base_url)}
        browser, replies = deployment.client(headers=headers), {}
        for method, rule in ROUTES:
            address = re.sub(r"<(\w+)>", lambda name: ids.get(name[1], "0"), rule)
            replies[method, rule] = (user.http if rule.startswith("/api/") else browser).request(method, address)
        return replies

    return walk


def session_of(deployment, user):
    return Sessions(deployment.backend).open(user.account.id, user.get("/api/account")["member"]["id"])


@pytest.mark.parametrize("role", ROLES)
def test_each_role_is_refused_exactly_what_needs_a_higher_one(deployment, admin, walk, role):
    user = deployment.member(admin, role)

    replies = walk(user, session_of(deployment, user))

    refused = {route for route, reply in replies.items() if reply.status_code == 403 and "Not allowed" in reply.text}
    assert refused == {route for route in ROUTES if ROLES.index(needed(*route)) > ROLES.index(role)}
    assert [route for route, reply in replies.items() if reply.status_code in (401, 500, 503)] == []
    assert SECRET in replies["GET", "/app/evals/<suite_id>"].text
    assert admin.get("/api/account")["member"]["role"] == "admin"


def test_a_removed_member_is_a_stranger_everywhere(deployment, admin, walk):
    user = deployment.member(admin, "admin")
    session = session_of(deployment, user)

    Members(deployment.backend, admin.account).remove(user.member.email)
    deployment.member(admin, "admin", user.member.email)

    replies = walk(user, session).values()
    answers = {(reply.status_code, reply.headers.get("location", "").partition("?")[0]) for reply in replies}
    assert answers == {(401, ""), (303, "/app/sign-in")}


def test_another_accounts_admin_reaches_nothing(deployment, admin, walk):
    other = deployment.user("owner")
    # The same person, whose key and session are still of their own account.
    deployment.member(admin, "admin", other.account.email)
    before = [admin.get(path) for path in ("/api/evaluations", "/api/sweeps", "/api/account/members")]

    replies = walk(other, session_of(deployment, other))

    assert {reply.status_code for (_, rule), reply in replies.items() if "<" in rule} == {400, 404}
    assert [route for route, reply in replies.items() if SECRET in reply.text] == []
    assert [admin.get(path) for path in ("/api/evaluations", "/api/sweeps", "/api/account/members")] == before
