"""Each folder of stored/ was written by that release and is never edited. Later releases add their own."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from promptgauge.accounts.accounts import Accounts
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge_cli.main import promptgauge
from tests.release.killed_work import within
from tests.support.deployments import User, served

RELEASES = sorted(path for path in (Path(__file__).parent / "stored").iterdir() if path.is_dir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, home, tmp_path, monkeypatch):
    shutil.copytree(request.param / "store", home)
    monkeypatch.chdir(tmp_path)
    return request.param


def command(*args):
    return CliRunner().invoke(promptgauge, list(map(str, args)), catch_exceptions=False)


def read(path):
    return json.loads(Path(path).read_bytes())


def without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def rows_of(export, section, run):
    return [without(row, "suiteId", "runId") for row in export[section] if row["runId"] == run["id"]]


def test_the_store_exports_all_that_it_did(release):
    then = without(read(release / "export.json"), "exportedAt", "formatVersion")

    assert command("export", "-o", "now.json").exit_code == 0

    assert all(then.values())
    assert within(read("now.json"), then) == then


def test_the_command_line_lists_and_shows_every_run(release):
    export = read(release / "export.json")

    listed = json.loads(command("runs", "--all", "--json").stdout)

    assert sorted(run["id"] for run in listed) == sorted(run["id"] for run in export["runs"])
    for run in export["runs"]:
        assert command("show", run["id"], "-o", "run.json", "-o", "run.html").exit_code == 0
        then = run | {"results": rows_of(export, "results", run)}
        assert within(read("run.json"), then) == then


def test_the_api_serves_every_suite_run_mark_and_sweep(release, home, fake):
    export = read(release / "export.json")
    with served(home, fake) as deployment:
        key = Accounts(deployment.backend).create_key(export["account"]["id"]).api_key
        user = User(deployment.client(headers={"Authorization": f"Bearer {key}"}), None, key)

        for suite in export["suites"]:
            route = f"/api/evaluations/{suite['id']}"
            assert user.get(route)["name"] == suite["name"]
            cases = [case["id"] for case in export["cases"] if case["suiteId"] == suite["id"]]
            assert [case["id"] for case in user.items(f"{route}/cases")] == cases
        for run in export["runs"]:
            route = f"/api/evaluations/{run['suiteId']}/runs/{run['id']}"
            assert within(user.get(route)["summary"], run["summary"]) == run["summary"]
            for section in ("results", "marks"):
                then = rows_of(export, section, run)
                assert within(user.items(f"{route}/{section}"), then) == then
        for sweep in export["sweeps"]:
            iterations = user.get(f"/api/sweeps/{sweep['id']}")["iterations"]
            assert [one["output"] for one in iterations] == [one["output"] for one in sweep["iterations"]]


def test_the_results_file_opens_whole_and_pairs_with_its_stored_run(release):
    then = without(read(release / "results.json"), "formatVersion")

    assert command("show", release / "results.json", "-o", "now.json").exit_code == 0
    verdict = json.loads(command("compare", release / "results.json", then["id"], "--json").stdout)

    assert within(read("now.json"), then) == then
    assert [(pair["cases"], pair["delta"]) for pair in verdict["comparisons"]] == [(2, 0), (2, 0)]


def test_a_store_from_a_newer_version_is_refused_and_left_as_it_is(release, home):
    with closing(sqlite3.connect(home / "store.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (home / "store.sqlite").read_bytes()

    refused = command("runs")

    assert refused.exit_code == 1
    assert f"written by a newer promptgauge (format {FORMAT_VERSION + 1}). Upgrade to open it." in refused.stderr
    assert (home / "store.sqlite").read_bytes() == before


def test_a_results_file_from_a_newer_version_is_refused_whatever_its_shape(release):
    Path("newer.json").write_text(f'{{"formatVersion":{FORMAT_VERSION + 1},"runs":[]}}', encoding="utf-8")

    refused = command("show", "newer.json")

    assert refused.exit_code == 1
    assert f"this promptgauge reads up to {FORMAT_VERSION}; upgrade promptgauge" in refused.stderr
