"""A data folder in which 0.1.0 was killed at work."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from promptgauge.accounts.export import ExportRecord
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.results.result import Result
from promptgauge.model.results.sweep import Iteration, SweepSpec
from promptgauge.storage.backends.sqlite import SqliteTable
from promptgauge.storage.migrations.upgrade import kind_of
from promptgauge.storage.repositories.accounts import AccountRecord, Credential
from promptgauge.storage.repositories.frozen import Manifest
from promptgauge.storage.repositories.jobs import active_jobs
from promptgauge.storage.repositories.marks import Mark
from promptgauge.storage.repositories.runs import RunRecord
from promptgauge.storage.repositories.sweeps import SweepRecord
from tests.release import killed_work
from tests.release.killed_work import KILLED
from tests.support.data_folder import files
from tests.support.deployments import expect, served
from tests.support.waiting import until

LEFT = killed_work.left_in("store.json")
# Opens the store, and dies before its nth statement. With a cache of one page, changes are on the disk by then.
DIES_MIGRATING = """
import itertools, os, pathlib, signal, sqlite3, sys
from promptgauge.storage.backends.sqlite import SqliteTable

def connect(*args, connect=sqlite3.connect, **options):
    db, count = connect(*args, **options), itertools.count()
    db.execute("PRAGMA cache_size = 1")
    db.set_trace_callback(lambda sql: sql.startswith(sys.argv[2]) and next(count) == int(sys.argv[3]) and die())
    return db

def die():
    os.kill(os.getpid(), signal.SIGKILL)

sqlite3.connect = connect
SqliteTable(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def store(home):
    shutil.copytree(KILLED / "store", home)
    return home / "store.sqlite"


@pytest.fixture
def project(cli, store):
    shutil.copy(KILLED / "promptgauge.yaml", cli.path)
    with closing(sqlite3.connect(store)) as db, db:
        db.execute(
            "UPDATE items SET body = CAST(replace(body, '\"/project', ?) AS BLOB) WHERE sort LIKE 'run/%'",
            (json.dumps(str(cli.path))[:-1],),
        )
    return cli


@pytest.fixture
def deployment(store, home, fake):
    killed_work.script_judges(fake)
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE items SET expires_at = NULL")
    with served(home, fake) as deployment:
        deployment.clock.time = LEFT["at"]
        yield deployment


def contents(store):
    with closing(sqlite3.connect(store)) as db:
        rows = db.execute("SELECT partition, sort, body, version, total, expires_at FROM items ORDER BY 1, 2")
        return rows.fetchall(), *db.execute("PRAGMA user_version").fetchone()


def in_format_2(rows):
    return [(*row[:2], row[2].replace(b'"lessons":', b'"providerState":'), *row[3:]) for row in rows]


def parsed(rows):
    return [(*row[:2], json.loads(row[2]) if row[2].startswith(b"{") else row[2], *row[3:]) for row in rows]


def test_serve_picks_up_its_runs_and_its_sweep(deployment, fake):
    killed_work.assert_ends_with_each_result_once(killed_work.user_of(deployment, LEFT), fake, LEFT)


def test_it_exports_all_that_it_did(deployment):
    killed_work.assert_exports_all_that_it_did(deployment, killed_work.user_of(deployment, LEFT), LEFT)


def test_every_field_that_it_stored_is_still_known(store):
    """Readers ignore unknown fields, so one that was renamed with no migration would be lost in silence."""
    shapes = {"run": RunRecord, "sweep": SweepRecord, "sweep-spec": SweepSpec, "iteration": Iteration, "mark": Mark}
    shapes |= {"export": ExportRecord, "account": AccountRecord, "key": Credential}
    shapes |= {"suite": Suite, "case": Case, "result": Result}
    SqliteTable(store)
    rows = [(kind_of(sort), body) for _, sort, body, *_ in contents(store)[0]]

    for kind, shape in shapes.items():
        assert [shape.model_validate_json(body) for its_kind, body in rows if its_kind == kind]
    assert [Manifest.model_validate_json(path.read_bytes()) for path in store.parent.rglob("spec")]


def test_a_deleted_case_is_erased_from_its_scores_too(deployment, home):
    user, suite = killed_work.user_of(deployment, LEFT), LEFT["finished"].partition("/runs")[0]
    folder = home / "blobs" / "accounts" / LEFT["account"] / "suites" / suite.rpartition("/")[2]
    assert sum(b"topic-01" in path.read_bytes() for path in files(folder)) == 2

    expect(user.http.delete(f"{suite}/cases/{user.items(f'{suite}/cases')[1]['id']}"), 204)
    until(lambda: all(job.kind != "purge" for job in active_jobs(deployment.backend.table)))

    assert not any(b"topic-01" in path.read_bytes() for path in files(folder))
    assert user.get(LEFT["finished"])["summary"]["total"] == 2


def test_its_run_of_a_file_resumes(project, fake):
    (killed,) = (run for run in json.loads(project("runs", "--all", "--json").stdout) if run["status"] == "failed")

    resumed = project("eval", "--resume", killed["id"], "-o", "results.json")

    assert resumed.exit_code == 0, resumed.output
    document = project.read()
    assert (document["id"], document["status"], document["summary"]["passed"]) == (killed["id"], "completed", 5)
    assert [result["output"] for result in document["results"]] == [f"ticket {number}" for number in range(5)]
    assert sorted(sent["body"]["messages"][-1]["content"] for sent in fake.requests) == ["ticket 3", "ticket 4"]


def test_its_results_file_is_a_baseline_for_a_run_of_today(project):
    gated = project("eval", "--baseline", KILLED / "baseline.json", "-o", "results.json")
    compared = json.loads(project("compare", KILLED / "baseline.json", "results.json", "--json").stdout)

    assert gated.exit_code == 0, gated.output
    assert [(pair["cases"], pair["delta"]) for pair in compared["comparisons"]] == [(5, 0)]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
@pytest.mark.parametrize(("statement", "nth"), [("ALTER", 0), ("UPDATE", 4), ("COMMIT", 0)])
def test_a_migration_that_is_killed_loses_nothing(store, statement, nth):
    before, _ = contents(store)

    killed = subprocess.run([sys.executable, "-c", DIES_MIGRATING, store, statement, str(nth)])

    assert killed.returncode == -signal.SIGKILL
    assert contents(store) == (before, 1)
    SqliteTable(store)
    after, number = contents(store)
    assert (parsed(after), number) == (parsed(in_format_2(before)), 2)
    assert after != before


def test_several_processes_can_find_it_unmigrated_at_once(store):
    before, _ = contents(store)
    opening = "from promptgauge.storage.backends.sqlite import *; print(flush=True); SqliteTable(Path(input()))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", opening], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()

    for process in processes:
        print(store, file=process.stdin, flush=True)

    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 4
    assert parsed(contents(store)[0]) == parsed(in_format_2(before))


def test_a_process_of_0_1_0_that_is_still_running_can_store_nothing_in_its_format(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as earlier:
        its_statement = "REPLACE INTO items VALUES (?,?,?,?,?,?)", ("a", "run/b", b"{}", 1, 0, None)
        earlier.execute(*its_statement)

        SqliteTable(store)

        with pytest.raises(sqlite3.OperationalError):
            earlier.execute(*its_statement)


def test_a_damaged_record_does_not_hold_up_the_migration(store):
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("INSERT INTO items VALUES ('a', 'run/b', ?, 1, 0, NULL)", (b'{"less',))

    assert [item.body for item in SqliteTable(store).query("a")] == [b'{"less']
