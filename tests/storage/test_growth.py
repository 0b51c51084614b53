"""Stored shapes can gain fields and change format."""

import json
import sqlite3
from contextlib import closing

import pytest

from promptgauge.formats.results.file import ResultsFile
from promptgauge.model.errors import StorageError
from promptgauge.model.inputs.case import Case
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import RunSpec
from promptgauge.model.results.score import score_of
from promptgauge.model.service.job import Job
from promptgauge.model.shape import FORMAT_VERSION
from promptgauge.storage.backends.blobs import FORMAT_LINE
from promptgauge.storage.backends.sqlite import SqliteTable
from promptgauge.storage.backends.table import Item, Key
from promptgauge.storage.migrations.history import MIGRATIONS
from promptgauge.storage.repositories.frozen import Frozen, Manifest
from promptgauge.storage.repositories.runs import ResultStore
from tests.release.killed_work import KILLED
from tests.support.data_folder import files
from tests.support.deployments import expect, served

JOB, PATH = Job(kind="run", account_id="a", suite_id="s", id="r"), "accounts/a/suites/s/runs/r"
CASE = Case(id="c", name="One", metadata={"topic": "tax"})
RESULT = Result(case_id="c", case_name="One", variant="v", model="m", status="passed", output="Yes", score=1)
SCORE = score_of(RESULT, CASE)
TRANSCRIPT = [
    {"type": "message", "role": "user", "content": "Where is order 7?", "startedAt": None, "durationMs": None},
    {"type": "retrieval", "documents": [{"id": "faq", "text": "Two days."}], "startedAt": None, "durationMs": 3.5},
    {
        "type": "tool",
        "name": "track",
        "arguments": {"order_id": 7},
        "result": ["Leeds", None],
        "error": None,
        "startedAt": "2026-03-01T00:00:00.250000Z",
        "durationMs": 12.0,
    },
]


@pytest.fixture
def results(laptop):
    return ResultStore(laptop.table, laptop.blobs, JOB)


def put_row(laptop, row):
    table = {"fields": list(row), "rows": [list(row.values())]}
    laptop.blobs.put(f"{PATH}/scores/0", [FORMAT_LINE, json.dumps(table).encode()])


def grown(text):
    """With a field from a later version in each run, spec, model, case, result and check."""
    for known in (b'"suiteId"', b'"variants"', b'"config"', b'"variables"', b'"caseName"', b'"reason"', b'"ended"'):
        text = text.replace(known + b":", b'"later":{"a":1},' + known + b":")
    return text


def test_every_format_has_its_migration():
    assert list(MIGRATIONS) == list(range(1, FORMAT_VERSION + 1))


def test_scores_are_read_by_name_in_any_order_and_beside_unknown_fields(laptop, results):
    put_row(laptop, {"later": 1} | dict(reversed(SCORE._asdict().items())))

    assert results.scores(0) == [SCORE]


def test_scores_that_lack_a_field_are_left_to_be_rebuilt(laptop, results):
    put_row(laptop, {name: value for name, value in SCORE._asdict().items() if name != "identity"})

    assert results.scores(0) is None


def test_scores_that_lack_a_field_with_a_default_take_it(laptop, results, monkeypatch):
    monkeypatch.setattr(Score.__new__, "__defaults__", (7,))
    put_row(laptop, dict(zip(Score._fields[:-1], SCORE, strict=False)))

    assert results.scores(0) == [(*SCORE[:-1], 7)]


def test_a_blob_from_a_newer_version_is_refused(laptop, results):
    laptop.blobs.put(f"{PATH}/scores/0", [b'{"formatVersion":99}\nanything'])

    with pytest.raises(StorageError, match=r"newer promptgauge \(format 99\)"):
        results.scores(0)


def test_a_run_with_fields_from_a_later_version_is_shown(cli, home):
    _, before = cli.evaluate([{"vars": {"text": "hello"}, "assert": [{"type": "contains", "value": "hello"}]}])
    for path in files(home / "blobs"):
        path.write_bytes(grown(path.read_bytes()))
    with closing(sqlite3.connect(home / "store.sqlite")) as db, db:
        db.create_function("grown", 1, grown)
        db.execute("UPDATE items SET body = grown(body)")

    assert cli("show", before["id"], "-o", "shown.html", "-o", "shown.csv").exit_code == 0
    assert json.loads(cli("runs", "--json").stdout)[0]["summary"] == before["summary"]
    assert cli("regrade", before["id"]).exit_code == 0


def test_one_upgrade_serves_sqlite_dynamodb_blobs_and_results_files(aws, tmp_path, monkeypatch):
    renaming = {"case": lambda case: case | {"name": "Upgraded"}}
    monkeypatch.setitem(MIGRATIONS, 2, MIGRATIONS[2]._replace(upgrades=renaming))
    key, body = Key("accounts/a/suites/s", "case/c"), CASE.model_dump_json().encode()
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as db, db:
        db.executescript(";".join([*MIGRATIONS[1].schema, "PRAGMA user_version = 1"]))
        db.execute("INSERT INTO items VALUES (?, ?, ?, 1, 0, NULL)", (*key, body))
    aws.table.put_all([Item(key, body)])
    (item,) = aws.clients["dynamodb"].scan(TableName="items")["Items"]
    aws.clients["dynamodb"].put_item(TableName="items", Item=item | {"f": {"N": "1"}})
    frozen = Frozen(aws.blobs, JOB)
    frozen.put_manifest(Manifest(spec=RunSpec(variants=[]), bounds=[0, 2]))
    aws.blobs.put(f"{PATH}/cases/0", [b"\n", body])
    (tmp_path / "indented.json").write_text(json.dumps(json.loads((KILLED / "baseline.json").read_bytes()), indent=1))

    tables = (SqliteTable(tmp_path / "old.sqlite"), aws.table)
    assert [json.loads(table.get(key).body)["name"] for table in tables] == ["Upgraded"] * 2
    assert (frozen.case(0), frozen.case(1).name) == (None, "Upgraded")
    for path in (KILLED / "baseline.json", tmp_path / "indented.json"):
        assert [case.name for case in ResultsFile(path).cases()] == ["Upgraded"] * 5


def test_the_fields_by_which_readers_pass_over_lines_keep_their_places():
    assert CASE.model_dump_json().startswith('{"id":')
    assert RESULT.model_dump_json().startswith('{"caseId":"c","caseName":')
    assert RESULT.model_dump_json().endswith(',"position":0}')


def test_a_frozen_case_is_found_whatever_the_order_of_its_fields(laptop):
    frozen = Frozen(laptop.blobs, JOB)
    frozen.put_manifest(Manifest(spec=RunSpec(variants=[]), bounds=[0, 3]))
    laptop.blobs.put(f"{PATH}/cases/0", [FORMAT_LINE, b'{"name":"b","id":"a"}\n\n{"name":"a","id":"b"}'])

    assert frozen.indexes_of({"b"}) == [2]


def test_a_transcript_comes_back_from_the_api_the_export_and_results_files(home, fake, cli):
    with served(home, fake) as deployment:
        user = deployment.user("owner")
        run = user.run(user.suite_with(3), models=["echo"])
        _, _, _, suite_id, _, run_id = run.split("/")
        backend, job = deployment.backend, Job(kind="run", account_id=user.account.id, suite_id=suite_id, id=run_id)
        store = ResultStore(backend.table, backend.blobs, job)
        given = zip(store.between(), (TRANSCRIPT, []), strict=False)
        backend.table.put_all([store.item(Result(**dict(result) | {"transcript": steps})) for result, steps in given])

        listed = user.items(f"{run}/results")
        export = expect(deployment.client().get(user.export()["downloadUrl"]), 200)
    document = export["runs"][0] | {"results": export["results"]}
    (cli.path / "exported.json").write_text(json.dumps(document))
    assert cli("show", "exported.json", "-o", "once.json").exit_code == 0
    assert cli("show", "once.json", "-o", "twice.json").exit_code == 0

    for results in (listed, export["results"], cli.read("twice.json")["results"]):
        assert [result["transcript"] for result in results] == [TRANSCRIPT, [], None]
