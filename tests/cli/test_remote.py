import httpx
import pytest

from promptgauge import Client
from tests.support.cases import case, passing, verdict
from tests.support.deployments import served

_OF_ONE_RUN = ("latencyMs",)


@pytest.fixture
def url(cli, fake, tmp_path, monkeypatch):
    with served(tmp_path / "deployment", fake) as deployment:
        owner = deployment.user("owner")
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", owner.key)
        yield str(owner.http.base_url)


def results(document):
    return [{name: value for name, value in r.items() if name not in _OF_ONE_RUN} for r in document["results"]]


def test_a_remote_run_gives_the_results_and_exit_code_of_a_local_one(cli, fake, url):
    fake.script(verdict(True, 0.5), model="acme/judge")
    judged = {"assert": [{"type": "llm-rubric", "value": "Fine"}]}
    cli.suite([*passing(3), case("a", "z"), case("b", **judged)], prompts=["{{text}}", "Say {{text}}"])

    here = cli("eval", "--judge", "acme/judge", "-o", "here.json")
    there = cli("eval", "--judge", "acme/judge", "--remote", url, "-o", "there.json", "-o", "there.html")

    assert (here.exit_code, there.exit_code) == (100, 100)
    assert results(cli.read("there.json")) == results(cli.read("here.json"))
    assert there.stdout.splitlines()[1] == here.stdout.splitlines()[1]
    assert cli("eval", "--judge", "acme/judge", "--remote", url, "--baseline", "here.json").exit_code == 0


def test_what_can_only_run_locally_is_refused_by_name(cli, fake, url):
    cli.suite([case("a", **{"assert": [{"type": "python", "value": "True"}]})], providers=["exec:cat"])

    ran = cli("eval", "--remote", url)

    assert (ran.exit_code, fake.stats.requests) == (1, 0)
    assert "exec:cat" in ran.stderr
    assert "a python check" in ran.stderr


@pytest.mark.parametrize("flags", [("--check", "contains:{{ env.SECRET }}"), ("--system", "{{ env.SECRET | trim }}")])
def test_nothing_from_the_environment_is_uploaded(cli, url, monkeypatch, flags):
    monkeypatch.setenv("SECRET", "canary")
    cli.suite(passing(1))

    ran = cli("eval", "--remote", url, *flags)

    assert (ran.exit_code, "{{env.SECRET}}" in ran.stderr) == (1, True)


def test_a_deployment_keeps_a_cost_cap(cli, fake, url):
    fake.script({"content": "ok", "cost": 0.25})
    priced = {"id": "acme/small", "config": {"inputCost": 0.001, "outputCost": 0.001}}
    cli.suite([case(f"c{n}", "ok") for n in range(10)], providers=[priced])

    ran = cli("eval", "--remote", url, "--max-cost", 1, "-j", 1, "-o", "results.json")

    assert (ran.exit_code, cli.read()["status"], fake.stats.requests) == (101, "cancelled", 4)


@pytest.mark.parametrize("place", ["provider", "judge"])
def test_a_transform_in_a_file_is_refused_before_any_call(cli, fake, url, place):
    (cli.path / "t.js").write_text("module.exports = output => output")
    model = {"id": "acme/small", "transform": "file://t.js"}
    cli.suite(passing(1), **({"providers": [model]} if place == "provider" else {"judge": model, "rubric": "Kind"}))

    ran = cli("eval", "--remote", url)

    assert (ran.exit_code, fake.stats.requests, "t.js" in ran.stderr) == (1, 0, True)


def test_fields_of_a_newer_deployment_are_ignored_at_any_depth(cli, url):
    def widened(data):
        if isinstance(data, list):
            return [widened(entry) for entry in data]
        if not isinstance(data, dict):
            return data
        shape = {"novel": 1} if data.keys() & {"id", "name", "caseId", "total", "type", "variants"} else {}
        return {name: widened(value) for name, value in data.items()} | shape

    class Newer(httpx.HTTPTransport):
        def handle_request(self, request):
            reply = super().handle_request(request)
            reply.read()
            return httpx.Response(reply.status_code, json=widened(reply.json()))

    cli.suite(passing(2))
    cli("eval", "--remote", url)

    with Client(url, transport=Newer()) as client:
        (suite,) = client.suites()
        view = client.wait(next(client.runs(suite.id)))

        assert (view.run.summary.passed, view.spec.variants[0].model.id) == (2, "acme/small")
        assert [(case.name, result.checks[0].passed) for case, result in view.at([1])] == [("<c2>", True)]


def test_a_remote_run_is_set_beside_the_deployments_previous_one(cli, url):
    cli.suite(passing(8), providers=["echo"])
    cli("eval", "--remote", url)

    done = cli("eval", "--remote", url, "-p", "Nothing")

    assert "+ Nothing" in done.stdout
    assert "Worse: 8 cases regressed" in done.stdout
