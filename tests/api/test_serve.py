"""What only a laptop has: the commands, the local server's guards, and a client on a real socket."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from click.testing import CliRunner

from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.library.remote.client import Client
from promptgauge.library.remote.start import start_remote
from promptgauge.model.errors import InvalidInput, Unauthorized
from promptgauge_cli.main import promptgauge
from tests.support.deployments import User, refusal
from tests.support.waiting import until


def command(*args):
    done = CliRunner().invoke(promptgauge, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout or "null")


@contextmanager
def serving(fake, key):
    """The real command, which is killed on leaving."""
    arguments = [sys.executable, "-m", "promptgauge_cli", "serve", "--port", "0"]
    with subprocess.Popen(arguments, env=os.environ | fake.env, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=link.partition("/app")[0], headers={"Authorization": f"Bearer {key}"}) as http:
                http.timeout = 60
                yield User(http, None, key), link
        finally:
            process.kill()


def client_of(user, **options):
    return Client(str(user.http.base_url), user.key, **options)


def evaluation(folder, **fields):
    tests = [{"vars": {"text": f"n {n}"}, "assert": [{"type": "contains", "value": "n 1"}]} for n in range(3)]
    (folder / "suite.yaml").write_text(
        json.dumps({"prompts": ["{{text}}"], "providers": ["echo"], "tests": tests} | fields)
    )
    return load_evaluation(EvalRequest(config=folder / "suite.yaml"))


def test_serve_signs_in_by_its_link_and_picks_up_a_run_after_being_killed(fake):
    key = command("account", "add", "a@example.com", "--plan", "owner")["apiKey"]
    fake.options.latency_ms = 100
    with serving(fake, key) as (user, link):
        with httpx.Client(follow_redirects=True, timeout=60) as browser:
            browser.get(link)
            assert browser.get(user.http.base_url.join("/api/account")).json()["id"] == "local"
        run = user.started(user.start_run(user.suite_with(100), maxConcurrency=1))
        until(lambda: user.get(f"{run}/results")["items"])
    fake.options.latency_ms = 0

    with serving(fake, key) as (user, _):
        assert user.wait(run)["status"] == "completed"
        assert [result["position"] for result in user.items(f"{run}/results")] == list(range(100))
    assert fake.stats.repeated_ok <= 2


def test_a_foreign_host_is_refused_even_with_a_key(pro):
    assert refusal(pro.http.get("/api/account", headers={"Host": "127.0.0.1.example.com"})) == (403, "Not allowed")


def test_a_download_link_cannot_be_altered_and_soon_expires(deployment, pro):
    link, anyone = pro.export()["downloadUrl"], deployment.client()
    start, expiry, signature = link.rsplit(".", 2)

    assert anyone.get(link).status_code == 200
    assert anyone.get(f"{start}.{int(expiry) + 999}.{signature}").status_code == 404
    deployment.clock.advance(301)
    assert anyone.get(link).status_code == 404


def test_an_accounts_life_from_the_command_line(deployment, tmp_path):
    added = command("account", "add", "Ada@Example.com", "--plan", "free")
    second = command("account", "create-key", "ada@example.com")
    command("account", "plan", added["id"], "team")
    command("account", "revoke-key", added["id"], second["id"])
    command("export", "--account", added["id"], "-o", tmp_path / "all.json")

    assert [(each["email"], each["plan"], len(each["keys"])) for each in command("account", "list")] == [
        ("ada@example.com", "team", 1)
    ]
    assert json.loads((tmp_path / "all.json").read_text())["account"]["id"] == added["id"]
    command("account", "delete", "ada@example.com", "--yes")
    until(lambda: not deployment.stored(), 10)


def test_remote_runs_of_a_file_build_one_history_that_the_api_cannot_edit(owner, tmp_path):
    with client_of(owner) as client:
        first, second = (client.wait(start_remote(client, evaluation(tmp_path))) for _ in range(2))

        assert [score.status for score in second.scores()] == ["failed", "passed", "failed"]
        assert [(case.variables, result.output) for case, result in second.at([1])] == [({"text": "n 1"}, "n 1")]
        assert second.spec == evaluation(tmp_path).spec
        assert client.compare(first.run, second.run).comparisons[0].cases == 3
        assert [(suite.case_count, suite.run_count) for suite in client.suites()] == [(3, 2)]
    suite = f"/api/evaluations/{first.run.suite_id}"
    assert owner.start_run(suite).status_code == owner.http.patch(suite, json={"name": "a"}).status_code == 409


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"providers": ["exec:cat"]}, "exec:cat"),
        ({"prompts": ["{{text}} {{ env.PROMPTGAUGE_HOME }}"]}, "{{env.PROMPTGAUGE_HOME}}"),
        ({"tests": [{"vars": {"text": "{{env.PROMPTGAUGE_HOME}}"}}]}, "{{env.PROMPTGAUGE_HOME}}"),
        ({"defaultTest": {"assert": [{"type": "python", "value": "True"}]}}, "a python check"),
    ],
)
def test_what_may_only_run_locally_is_refused_by_name_before_any_upload(owner, tmp_path, fields, named):
    with client_of(owner) as client, pytest.raises(InvalidInput, match="own machine") as refused:
        start_remote(client, evaluation(tmp_path, **fields))

    assert named in refused.value.detail
    assert owner.items("/api/evaluations") == []


def test_a_client_that_loses_every_other_reply_starts_one_run(owner, tmp_path):
    class Lossy(httpx.HTTPTransport):
        sent = 0

        def handle_request(self, request):
            reply = super().handle_request(request)
            self.sent += 1
            if self.sent % 2:
                reply.close()
                raise httpx.ReadTimeout("lost")
            return reply

    with client_of(owner, transport=Lossy(), sleep=lambda seconds: None) as client:
        view = client.wait(start_remote(client, evaluation(tmp_path)))

        assert [run.id for run in client.runs(view.run.suite_id)] == [view.run.id]


def test_a_client_runs_a_hosted_suite_and_reads_an_output_too_large_for_one_reply(deployment, pro, tmp_path):
    deployment.fake.script("\x01" * 1_000_000)
    with client_of(pro) as client:
        suite = client.create_suite("Tickets", prompt_template="{{input}}")
        client.add_cases(suite.id, [{"name": "a", "input": "b", "max_chars": 5}])

        (result,) = client.wait(client.start_run(suite.id, ["acme/small"])).results()
        client.export(tmp_path / "all.json")

    assert (result.status, len(result.output)) == ("failed", 1_000_000)
    assert len(json.loads((tmp_path / "all.json").read_text())["results"]) == 1
    with Client(str(pro.http.base_url), "pg_wrong") as client, pytest.raises(Unauthorized):
        list(client.suites())


def test_a_client_adds_more_text_than_one_request_can_hold(owner):
    with Client(str(owner.http.base_url), owner.key) as client:
        suite = client.create_suite("Long documents")
        ids = client.add_cases(suite.id, ({"name": f"case {n}", "input": "x" * 100_000} for n in range(60)))

    assert len(set(ids)) == owner.get(f"/api/evaluations/{suite.id}")["caseCount"] == 60
