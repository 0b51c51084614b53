"""What the API tests need of a deployment, and the one that `serve` makes."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.members import Members
from promptgauge.hosting.local import open_backend
from promptgauge.jobs.backend import Backend
from promptgauge.storage.repositories.jobs import active_jobs
from promptgauge_cli.server import Server
from tests.support.clocks import SetClock
from tests.support.fake_server import FakeServer
from tests.support.waiting import until


@dataclass
class Deployment:
    # Takes `httpx.Client`'s arguments, and gives a client for the deployment's address, and for its download links.
    client: Callable[..., httpx.Client]
    backend: Backend
    clock: SetClock
    fake: FakeServer
    # Every table key and blob name, as text, for tests of deletion.
    stored: Callable[[], list[str]]

    def user(self, plan):
        accounts = Accounts(self.backend)
        account = accounts.add(f"{plan}-{time.monotonic_ns()}@example.com", plan)
        key = accounts.create_key(account.id).api_key
        return User(self.client(headers={"Authorization": f"Bearer {key}"}), account, key)

    def member(self, of, role, email=None):
        """Another person in the account of the user `of`."""
        member = Members(self.backend, of.account).add(email or f"{role}-{time.monotonic_ns()}@example.com", role)
        key = Accounts(self.backend).create_key(of.account.id, member_id=member.id).api_key
        user = User(self.client(headers={"Authorization": f"Bearer {key}"}), of.account, key)
        user.member = member
        return user

    def settle(self):
        until(lambda: not list(active_jobs(self.backend.table)))


def expect(response, status):
    assert response.status_code == status, response.text[:1000]
    return response.json() if response.content else None


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json", response.text[:1000]
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["title"]


class User:
    """One account's view of the API. A suite or run is known by its path."""

    def __init__(self, http, account, key):
        self.http, self.account, self.key = http, account, key

    def get(self, path, **params):
        return expect(self.http.get(path, params=params), 200)

    def items(self, path):
        page = self.get(path)
        found = page["items"]
        while page["nextCursor"]:
            page = self.get(path, cursor=page["nextCursor"])
            found += page["items"]
        return found

    def suite_with(self, cases=0, template="{{input}}", **fields):
        """`cases` is a list, or how many to make with `fields`."""
        suite = expect(self.http.post("/api/evaluations", json={"name": "Suite", "promptTemplate": template}), 201)
        path = f"/api/evaluations/{suite['id']}"
        if isinstance(cases, int):
            cases = [{"name": f"case {n}", "input": f"question {n}", **fields} for n in range(cases)]
        for start in range(0, len(cases), 1000):
            expect(self.http.post(f"{path}/cases/batch", json={"cases": cases[start : start + 1000]}), 201)
        return path

    def start_run(self, suite, key=None, **request):
        headers = {"Idempotency-Key": key} if key else {}
        return self.http.post(f"{suite}/runs", json={"models": ["acme/small"], **request}, headers=headers)

    def started(self, response):
        run = expect(response, 202)
        return f"/api/evaluations/{run['suiteId']}/runs/{run['id']}"

    def wait(self, run):
        return until(lambda: (now := self.get(run))["status"] not in ("queued", "running") and now)

    def run(self, suite, **request):
        run = self.started(self.start_run(suite, **request))
        assert self.wait(run)["status"] == "completed"
        return run

    def remaining(self):
        return self.get("/api/account")["remainingThisMinute"]

    def export(self):
        path = f"/api/account/exports/{expect(self.http.post('/api/account/exports'), 202)['id']}"
        return until(lambda: (export := self.get(path))["status"] != "pending" and export)


@contextmanager
def served(home, fake, **env):
    """`serve`, on a socket of its own. Its `owner` accounts have the hosted allowance."""
    clock, clients = SetClock(), []
    backend = open_backend({"PROMPTGAUGE_HOME": str(home), **fake.env, **env}, rpm=600, clock=clock)
    server = Server(backend, 0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()

    def client(**options):
        clients.append(httpx.Client(base_url=server.url, timeout=120, trust_env=False, verify=False, **options))
        return clients[-1]

    def stored():
        with closing(sqlite3.connect(home / "store.sqlite")) as db:
            keys = ["/".join(row[:2]) for row in db.execute("SELECT * FROM items")]
        return keys + [path.as_posix() for path in (home / "blobs").rglob("*") if path.is_file()]

    try:
        yield Deployment(client, backend, clock, fake, stored)
    finally:
        for each in clients:
            each.close()
        server.stop()
        thread.join()
