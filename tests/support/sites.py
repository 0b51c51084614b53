"""The real local server, with visitors who use it as a browser without JavaScript would."""

import html
import re
import threading
from contextlib import contextmanager

import httpx

from promptgauge.accounts.accounts import Accounts
from promptgauge.accounts.members import Members
from promptgauge.accounts.sessions import Sessions
from promptgauge.hosting.local import open_backend
from promptgauge.http.request import SESSION_COOKIE
from promptgauge.model.clock import Clock, new_id
from promptgauge.runs.reader import RunReader
from promptgauge_cli.server import Server
from tests.support.clocks import StoppedClock
from tests.support.waiting import until


class Visitor(httpx.Client):
    def __init__(self, served, account, member=None):
        self.backend, self.account = served.backend, account
        self.session = Sessions(served.backend).open(account.id, member and member.id)
        super().__init__(base_url=served.url, headers={"Origin": served.url}, follow_redirects=True, timeout=60)
        self.cookies.set(SESSION_COOKIE, self.session)

    def suite(self, cases=0, **fields):
        """Returns its address."""
        address = self.post("/app/evals", data={"name": "Tickets", **fields}).raise_for_status().url.path
        for n in range(cases):
            self.case(address, name=f"case {n}", input=f"question {n}", mustInclude="question")
        return address

    def case(self, suite, **fields):
        return self.post(f"{suite}/cases", data=fields).raise_for_status()

    def run(self, suite, models="echo", **fields):
        self.post(f"{suite}/runs", data={"models": models, **fields}).raise_for_status()
        return self.finished(suite)

    def runs(self, suite):
        return RunReader(self.backend, self.account.id).page(suite.rpartition("/")[2]).items

    def finished(self, suite):
        """The address of the suite's latest run, once it has ended."""
        until(lambda: self.runs(suite)[0].ended)
        return f"{suite}/runs/{self.runs(suite)[0].id}"


class Served:
    def __init__(self, backend, server):
        self.backend, self.server, self.url = backend, server, server.url

    def visitor(self, plan):
        return Visitor(self, Accounts(self.backend).add(f"{plan}.{new_id()[-4:]}@example.com", plan))

    def member(self, of, role, email=None):
        """Another person in the account of the visitor `of`."""
        added = Members(self.backend, of.account).add(email or f"{role}.{new_id()[-4:]}@example.com", role)
        return Visitor(self, of.account, added)


def serving(home, env):
    # An issuer dates its tokens by the real time, which a stopped clock soon trails by more than sign-in allows.
    clock = Clock() if "PROMPTGAUGE_OIDC_ISSUER" in env else StoppedClock()
    return serving_site(open_backend({"PROMPTGAUGE_HOME": str(home), **env}, clock=clock))


@contextmanager
def serving_site(backend):
    server = Server(backend, port=0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield Served(backend, server)
    finally:
        server.stop()
        thread.join()


def words(reply):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.text)).split())
