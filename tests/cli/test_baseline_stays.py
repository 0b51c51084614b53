"""What a pull request's key, or a slip, might do to the baseline of another branch."""

import json

import pytest

from promptgauge.accounts.accounts import Accounts
from promptgauge.model.clock import new_id
from tests.api.test_pushes import open_suite, run_of
from tests.cli.test_push import admin, deployment, local_runs, repo, runs_of, url  # noqa: F401
from tests.support.cases import passing
from tests.support.deployments import expect
from tests.support.repositories import APP, CHECK, clone, commit, git, repository

# ruff: noqa: F811


@pytest.fixture
def hosted(cli, repo):
    """A suite that a deployment can run."""

    def write(prompt):
        suite = {"prompts": [prompt], "providers": ["echo"], "tests": passing(8)}
        commit(repo, {"promptgauge.yaml": json.dumps(suite)})

    write("{{text}}")
    return write


def test_another_key_cannot_undo_what_a_reserved_branch_has(cli, hosted, admin, url, deployment, monkeypatch):
    Accounts(deployment.backend).change_plan(admin.account.id, "owner")
    keys = [expect(admin.http.post("/api/account/keys", json={"role": "editor"}), 201) for _ in "12"]
    main, other = (deployment.client(headers={"Authorization": f"Bearer {key['apiKey']}"}) for key in keys)
    expect(admin.http.post("/api/account/reserved-branches", json={"branch": "main", "keyIds": [keys[0]["id"]]}), 200)
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", keys[0]["apiKey"])
    assert cli("eval", "--remote", url).exit_code == 0
    (run,) = runs_of(admin)
    suite = f"/api/evaluations/{run['suiteId']}"

    refused = [
        *(other.post(f"{suite}/runs/{run['id']}/{verb}") for verb in ("resume", "cancel")),
        other.delete(suite),
        other.delete(f"/api/account/keys/{keys[0]['id']}"),
    ]
    expect(other.post(f"{suite}/runs/{run['id']}/regrade"), 202)
    deployment.settle()

    assert [(each.status_code, "reserved" in each.text) for each in refused] == [(403, True)] * 4
    assert expect(main.get(f"{suite}/baseline"), 200) == run
    assert [other.delete(admin.suite_with()).status_code, admin.http.delete(suite).status_code] == [204, 204]


def test_a_remote_run_that_failed_against_its_baseline_does_not_replace_it(cli, hosted, deployment, url, monkeypatch):
    monkeypatch.setenv("PROMPTGAUGE_API_KEY", (owner := deployment.user("owner")).key)
    gated = ("eval", "--remote", url, "--baseline", "branch:main")
    cli("eval", "--remote", url)
    assert cli(*gated).exit_code == 0
    held = runs_of(owner)[0]
    hosted("No")

    assert [cli(*gated).exit_code for _ in "12"] == [100, 100]
    assert owner.get(f"/api/evaluations/{held['suiteId']}/baseline")["id"] == held["id"]


def test_a_run_from_a_clock_that_is_ahead_cannot_stay_the_latest(admin):
    request = {"run": run_of(1, id="7" + new_id()[1:]), "cases": 1, "parts": 1}

    reply = admin.http.post(f"{open_suite(admin)}/uploads/u/pushes", json=request)

    assert (reply.status_code, "clock" in reply.text) == (400, True)


def test_a_run_of_nothing_but_errors_does_not_block_the_change_that_mends_it(cli, repo):
    cli("eval")
    commit(repo, {"app.py": APP % "missing"})
    cli("eval")
    git(repo, "switch", "-qc", "mend")
    commit(repo, {"app.py": APP % "upper"})

    assert cli("eval", "--baseline", "branch:main").exit_code == 0


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_run_resumed_with_another_commits_checks_is_not_clean(cli, repo, monkeypatch, elsewhere):
    commit(repo, {"check.py": "import os\n" + CHECK.replace("output.isupper()", "os.environ['UP'] == '1'")})
    commit(repo, {"app.py": "import os\n" + APP.replace("    calls", "    os.environ['UP']\n    calls") % "upper"})
    cli("eval")
    if elsewhere:
        git(repo, "switch", "-qc", "lenient")
        commit(repo, {"check.py": CHECK.replace("output.isupper()", "False")})
    monkeypatch.setenv("UP", "1")

    cli("eval", "--resume")

    (run,) = local_runs(cli)
    assert (run["progress"]["errors"], run["git"]["branch"], run["git"]["dirty"]) == (0, "main", elsewhere)


@pytest.mark.parametrize(
    ("target", "fork", "detached"), [("main", False, False), ("release", True, True), ("release", True, False)]
)
def test_a_forks_main_is_not_main(cli, repo, monkeypatch, target, fork, detached):
    if detached:
        git(repo, "switch", "-q", "--detach")
    sides = {"head": {"repo": {"id": 1 + fork}}, "base": {"repo": {"id": 1}}}
    (event := repo.parent / "event.json").write_text(json.dumps({"pull_request": sides}))
    for name, value in {"HEAD_REF": "main", "BASE_REF": target, "EVENT_PATH": str(event)}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)

    cli("eval")

    assert local_runs(cli)[0]["git"]["branch"] == "fork/main"


@pytest.mark.parametrize("folder", ["App", "my-clone"])
def test_a_history_from_0_1_0_is_kept_by_any_clone_and_still_added_to(cli, tmp_path, admin, url, monkeypatch, folder):
    def as_0_1_0():
        described = {"source": "App/promptgauge.yaml", "name": "Old"}
        return expect(admin.http.post("/api/remote-evaluations", json=described), 200)["id"]

    old = as_0_1_0()
    monkeypatch.chdir(clone(repository(tmp_path / "origin"), tmp_path / folder))

    cli("eval", "--push", url)

    assert (as_0_1_0(), runs_of(admin)[0]["suiteId"]) == (old, old)
    expect(admin.http.delete(f"/api/evaluations/{old}"), 204)
    assert as_0_1_0() != old
