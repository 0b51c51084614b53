import json
import socket

import pytest

import promptgauge
from promptgauge.accounts.accounts import Accounts
from promptgauge.library.checkout import repository_name
from promptgauge.model.errors import StorageError
from tests.support.cases import case, passing
from tests.support.deployments import expect, served
from tests.support.pictures import picture
from tests.support.repositories import APP, break_on_a_branch, clone, commit, git, repository


@pytest.fixture
def deployment(fake, tmp_path):
    with served(tmp_path / "deployment", fake) as deployment:
        yield deployment


@pytest.fixture
def admin(deployment, monkeypatch):
    admin = deployment.user("team")
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", admin.key)
    return admin


@pytest.fixture
def url(admin):
    return str(admin.http.base_url)


@pytest.fixture
def repo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "app"))
    return tmp_path / "app"


def runs_of(user):
    (suite,) = user.items("/api/evaluations")
    return user.items(f"/api/evaluations/{suite['id']}/runs")


def local_runs(cli, *flags):
    return json.loads(cli("runs", "--json", *flags).stdout)


def test_a_pull_request_in_another_clone_is_gated_by_mains_pushed_run(cli, repo, deployment, admin, url, monkeypatch):
    assert cli("eval", "--push", url, "--label", "As released").exit_code == 0
    other, editor = clone(repo, repo.parent / "elsewhere"), deployment.member(admin, "editor")
    head = break_on_a_branch(other)
    monkeypatch.chdir(other)
    monkeypatch.setenv("PROMPTGAUGE_HOME", str(repo.parent / "runner"))
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", editor.key)

    ran = cli("eval", "--push", url, "--baseline", "branch:main", "-o", "report.md", "-o", "here.json")

    new, old = runs_of(admin)
    assert (ran.exit_code, old["label"], old["author"]) == (100, "As released", admin.account.email)
    assert (new["author"], new["git"]) == (editor.member.email, {"commit": head, "branch": "quieter", "dirty": False})
    assert f"(<{url}/app/compare?baseline={old['id']}&candidate={new['id']}>)" in (other / "report.md").read_text()
    here = json.loads((other / "here.json").read_text())
    there = admin.items(f"/api/evaluations/{new['suiteId']}/runs/{new['id']}/results")
    assert (there, there[0]["transcript"][0]["name"]) == (here["results"], "shout")
    assert new["summary"] == local_runs(cli)[0]["summary"]
    stored = b"".join(path.read_bytes() for path in repo.parent.glob("[dr]*/**/*") if path.is_file())
    assert (b"s3cret-token" in stored, editor.key.encode() in stored, head.encode() in stored) == (False, False, True)


def test_a_secret_in_a_variable_or_an_output_stays_behind(cli, deployment, admin, url, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", secret := 'Zq81-"live"-token')
    cli.suite([case("Use {{env.APP_TOKEN}}", "Use", description="a"), *passing(2)], providers=["echo"])
    cli("eval", "--push", url)
    (run,) = runs_of(admin)

    gated = cli("eval", "--baseline", f"{url}/app/evals/{run['suiteId']}/runs/{run['id']}")
    monkeypatch.delenv("APP_TOKEN")
    later = cli("push", "--remote", url)

    export = deployment.client().get(admin.export()["downloadUrl"])
    assert (secret[:4] in export.text, export.json()["results"][0]["output"]) == (False, "Use [redacted]")
    assert (gated.exit_code, later.exit_code, "read APP_TOKEN" in later.stderr) == (0, 1, True)


def test_a_short_password_stays_behind_and_so_does_one_in_a_runs_own_record(cli, deployment, admin, url, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "Zq81-pw")
    tests = [case("Use {{env.DB_PASSWORD}}", "Use"), *passing(2)]
    cli.suite(tests, prompts=["{{text}}", "No"], providers=["echo"], description="With Zq81-pw")

    cli("eval", "--push", url, "--label", "Tried Zq81-pw")

    export = deployment.client().get(admin.export()["downloadUrl"])
    assert ("Zq81" in export.text, export.json()["runs"][0]["label"]) == (False, "Tried [redacted]")


@pytest.mark.slow
def test_a_run_goes_ahead_and_is_kept_when_the_deployment_is_down(cli, admin):
    cli.suite(passing(2), providers=["echo"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = cli("eval", "--push", f"http://127.0.0.1:{closed.getsockname()[1]}", "-o", "results.json")

    assert (ran.exit_code, f"promptgauge push {cli.read()['id']}" in ran.stderr) == (1, True)


def test_a_run_that_stopped_early_and_a_pick_arrive_as_they_were(cli, deployment, url, monkeypatch):
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", (owner := deployment.user("owner")).key)
    cli.suite(passing(100), prompts=["{{text}}", "No"], providers=["echo"])

    cli("eval", "--stop-early", "--push", url)
    cli("pick", "--push", url)

    facts = ("summary", "progress", "stoppedEarly", "pick", "partial")
    here, there = ([[run[name] for name in facts] for run in runs] for runs in (local_runs(cli), runs_of(owner)))
    assert (there, there[1][2]["cases"] < 100) == (here, True)


def test_a_push_that_the_store_drops_halfway_shows_nothing_and_can_be_repeated(
    cli, deployment, admin, url, monkeypatch
):
    (cli.path / "a.png").write_bytes(picture())
    cli.suite([{"vars": {"text": "Look", "photo": "file://a.png"}}, *passing(2)], providers=["echo"])
    blobs, put = deployment.backend.blobs, deployment.backend.blobs.put

    def full(name, parts):
        if "/scores/" in name:
            raise StorageError("The disk is full.")
        put(name, parts)

    monkeypatch.setattr(blobs, "put", full)
    ran = cli("eval", "--push", url)
    deployment.settle()
    assert (ran.exit_code, runs_of(admin), [key for key in deployment.stored() if "/runs/" in key]) == (1, [], [])
    monkeypatch.setattr(blobs, "put", put)

    assert cli("push", "--remote", url).exit_code == 0
    export = deployment.client().get(admin.export()["downloadUrl"]).json()
    assert [len(export[name]) for name in ("runs", "results", "attachments")] == [1, 3, 1]


def test_pushing_again_makes_no_second_run(cli, repo, admin, url):
    cli("eval", "--push", url, "-o", "out.json")

    again = [cli("push", run, "--remote", url) for run in ("latest", "out.json")]

    (run,) = runs_of(admin)
    assert {each.stdout for each in again} == {f"{url}/app/evals/{run['suiteId']}/runs/{run['id']}\n"}


def test_a_regrade_is_pushed_and_has_its_runs_cases_whatever_the_suite_has(cli, admin, url):
    cli.suite(passing(21), providers=["echo"])
    cli("eval", "-n", 3)

    regraded = cli("regrade", "latest", "--push", url, "--label", "First")
    again = cli("push", "--remote", url, "--label", "Second")

    (run,) = runs_of(admin)
    assert (regraded.exit_code, run["progress"]["passed"], "label there is 'First'" in again.stderr) == (0, 3, True)
    page = admin.http.get(f"/app/evals/{run['suiteId']}/runs/{run['id']}").text
    assert (run["regradeOf"] in page, f"runs/{run['regradeOf']}" in page) == (True, False)
    assert "'main' is not reserved" in cli("branch", "release", "main", "--remote", url).stderr


def test_rows_that_can_be_read_only_once_are_pushed(cli, admin, url):
    promptgauge.evaluate(prompts="{{text}}", models="echo", cases=({"text": n} for n in "abc"), push=url)

    assert runs_of(admin)[0]["progress"]["total"] == 3


def test_a_refusal_comes_before_any_call(cli, fake, deployment, admin, url, monkeypatch):
    cli.suite(passing(21))
    too_many = cli("eval", "--push", url)
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", deployment.member(admin, "viewer").key)
    viewer = cli("eval", "-n", 1, "--push", url)

    assert (too_many.exit_code, viewer.exit_code, fake.stats.requests) == (1, 1, 0)
    assert ("up to 20 cases" in too_many.stderr, "needs the role editor" in viewer.stderr) == (True, True)


def test_a_failed_push_keeps_the_run_and_its_reports(cli, deployment, admin, url):
    accounts = Accounts(deployment.backend)

    def downgrading(prompt):
        accounts.change_plan(admin.account.id, "free")
        return prompt

    suite = {"prompts": ["{{text}}"], "tests": passing(2), "outputPath": "out.json"}
    with pytest.raises(promptgauge.PromptgaugeError, match="The run is kept here"):
        promptgauge.evaluate(suite, models=downgrading, push=url, label="Kept")
    accounts.change_plan(admin.account.id, "team")

    assert (len(cli.read("out.json")["results"]), admin.items("/api/evaluations")) == (2, [])
    assert cli("push", "--remote", url).exit_code == 0
    assert [run["label"] for run in runs_of(admin)] == ["Kept"]


def test_a_resume_meets_the_same_baseline_and_is_pushed_whole(cli, repo, admin, url, monkeypatch):
    failing = "import os\n" + APP.replace(
        "    calls", "    assert not os.environ.get('DOWN') or '3' not in prompt\n    calls"
    )
    commit(repo, {"app.py": failing % "upper"})
    cli("eval", "--push", url)
    git(repo, "switch", "-qc", "next")
    monkeypatch.setenv("DOWN", "1")
    assert cli("eval", "--no-cache", "--push", url, "--baseline", "branch:main").exit_code == 101
    monkeypatch.delenv("DOWN")

    resumed = cli("eval", "--resume", "--push", url)

    assert (resumed.exit_code, [run["progress"]["errors"] for run in runs_of(admin)]) == (0, [0, 1, 0])
    assert f"baseline={runs_of(admin)[2]['id']}" in resumed.stderr


def test_only_the_named_key_moves_a_reserved_branch(cli, repo, deployment, admin, url, monkeypatch):
    main_key, other_key = (expect(admin.http.post("/api/account/keys", json={"role": "editor"}), 201) for _ in "12")

    def using(key, *arguments):
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", key["apiKey"])
        return cli(*arguments, url)

    using(main_key, "eval", "--label", "true", "--push")
    using(other_key, "eval", "--label", "planted", "--push")
    assert using({"apiKey": admin.key}, "branch", "reserve", "main", "--key", main_key["id"], "--remote").exit_code == 0
    cli("eval")

    refused = [
        using(other_key, *arguments)
        for arguments in (
            ("eval", "--push"),
            ("push", "--remote"),
            ("eval", "-r", "echo", "--check", "contains:word", "--remote"),
            ("branch", "release", "main", "--remote"),
        )
    ]

    assert [("reserved for other keys" in each.stderr, each.exit_code) for each in refused] == [(True, 1)] * 3 + [
        (False, 1)
    ]
    assert admin.get(f"/api/evaluations/{runs_of(admin)[0]['suiteId']}/baseline", branch="main")["label"] == "true"


def test_a_branchs_baseline_is_its_latest_whole_run_from_a_clean_checkout(cli, repo):
    assert "no whole run" in cli("eval", "--baseline", "branch:main").stderr
    cli("eval", "--label", "clean", "-o", "untracked-report.json")
    cli("eval", "-n", 2)
    (repo / "app.py").write_text(APP % "lower")
    cli("eval", "--label", "dirty")
    git(repo, "switch", "-qc", "quieter")

    assert cli("eval", "--baseline", "branch:main").exit_code == 100
    assert [(run["label"], run["git"]["dirty"]) for run in local_runs(cli, "--branch", "main")] == [
        ("dirty", True),
        (None, False),
        ("clean", False),
    ]
    assert f"quieter@{git(repo, 'rev-parse', 'HEAD')[:7]}+changes" in cli("runs").stdout


def test_a_run_of_a_file_that_is_not_committed_is_dirty(cli, repo):
    (repo / "other.yaml").write_text((repo / "promptgauge.yaml").read_text())

    cli("eval", "-c", "other.yaml")

    assert local_runs(cli)[0]["git"]["dirty"]


@pytest.mark.parametrize(("head", "branch"), [("faster", "faster"), ("main", "fork/main")])
def test_a_pull_requests_detached_head_is_never_on_its_target_branch(cli, repo, monkeypatch, head, branch):
    git(repo, "switch", "-q", "--detach")
    monkeypatch.setenv("GITHUB_HEAD_REF", head)
    monkeypatch.setenv("GITHUB_BASE_REF", "main")

    cli("eval")

    assert local_runs(cli)[0]["git"]["branch"] == branch


def test_a_suite_that_gains_a_remote_keeps_its_history_in_every_clone(cli, tmp_path, admin, url, monkeypatch):
    monkeypatch.chdir(first := repository(tmp_path / "app", remote=None))
    cli("eval", "--push", url)
    git(first, "remote", "add", "origin", "ssh://git@example.com:2222/acme/app.git")
    cli("eval", "--push", url)
    monkeypatch.chdir(clone(first, tmp_path / "second"))
    cli("eval", "--push", url)

    assert (len(local_runs(cli)), len(runs_of(admin))) == (3, 3)


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (
            ("git@github.com:A/b.git", "https://x:p@ss/w@github.com/a/b/", "ssh://ssh.github.com:443/a/b"),
            "github.com/a/b",
        ),
        (("git@ssh.dev.azure.com:v3/o/p/r", "https://o@dev.azure.com/o/p/_git/r?token=1"), "dev.azure.com/o/p/r"),
    ],
)
def test_a_remotes_spellings_are_one_name_without_credentials(tmp_path, spellings, name):
    assert {repository_name(spelling, tmp_path) for spelling in spellings} == {name}


def test_nothing_in_a_pushed_run_is_run_by_the_server_or_as_a_baseline(cli, repo, admin, url, monkeypatch):
    trace = repo.parent / "ran"
    commit(
        repo, {"check.py": f"open({str(trace)!r}, 'w').close()\ndef get_assert(output, context):\n    return True\n"}
    )
    cli("eval", "--push", url)
    trace.unlink()
    monkeypatch.chdir(other := clone(repo, repo.parent / "elsewhere"))
    commit(other, {"check.py": "def get_assert(output, context):\n    return True\n"})
    (run,) = runs_of(admin)
    path = f"evals/{run['suiteId']}/runs/{run['id']}"

    assert cli("eval", "--baseline", f"{url}/app/{path}", "-o", "report.html").exit_code == 0
    (download := repo.parent / "download" / "run.json").parent.mkdir()
    download.write_bytes(admin.http.get(f"/app/{path}/report/json", follow_redirects=True).content)
    assert "pushed from another machine" in cli("regrade", download).stderr
    pages = [admin.http.get(f"/app/{path}{page}").status_code for page in ("", "/results/0", "/report/html")]
    redone = [admin.http.post(f"/api/{path.replace('evals', 'evaluations')}/{verb}") for verb in ("regrade", "resume")]

    assert (pages, [each.status_code for each in redone], trace.exists()) == ([200] * 3, [409] * 2, False)
