import json
import re

import pytest

from promptgauge.formats.results.file import ResultsFile
from promptgauge.model.errors import InvalidInput
from promptgauge.reports.files.write import write_report

FIXED = {
    "id": "r1",
    "suiteId": "s1",
    "status": "completed",
    "error": None,
    "createdAt": "2026-03-01T00:00:00Z",
    "results": [
        {
            "caseId": case,
            "caseName": case,
            "variant": model,
            "model": model,
            "repeat": n,
            "status": "passed",
            "score": 1,
        }
        for case in ("a", 'é"', "c")
        for model in ("x/one", "x/two")
        for n in range(2)
    ],
}


def with_fields_reversed(text):
    def reverse(line):
        return json.dumps(dict(reversed(json.loads(line[0]).items())), separators=(",", ":")).encode()

    return re.sub(rb'(?m)^\{"(id|caseId)".*\}', reverse, text)


@pytest.fixture
def fixed(project):
    return ResultsFile(project.write("fixed.json", json.dumps(FIXED)))


@pytest.fixture
def written(project, fixed):
    write_report(fixed, project.root / "written.json")
    return (project.root / "written.json").read_bytes()


def test_a_document_with_only_the_fixed_fields_is_a_run(fixed):
    assert ([variant.name for variant in fixed.spec.variants], fixed.spec.repeat) == (["x/one", "x/two"], 2)
    assert [case.id for case in fixed.cases()] == ["a", 'é"', "c"]
    assert [score.position for score in fixed.scores()] == list(range(12))


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: text, id="as written"),
        pytest.param(lambda text: text.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(
            lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).encode("utf-8-sig"), id="indented"
        ),
        pytest.param(with_fields_reversed, id="fields reversed"),
        pytest.param(lambda text: text.replace(b'"caseName"', b'"later":1,"caseName"'), id="added field"),
    ],
)
def test_a_written_document_reads_back(project, fixed, written, save):
    view = ResultsFile(project.write("saved.json", save(written)))

    assert (view.run.id, view.spec, list(view.results())) == ("r1", fixed.spec, list(fixed.results()))
    assert [score.case_id for score in view.scores()] == [each["caseId"] for each in FIXED["results"]]
    assert [(case.id, result.position) for case, result in view.at([11, 4])] == [('é"', 4), ("c", 11)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace(b'"formatVersion":2', b'"formatVersion":99'), "has format 99.*upgrade"),
        (lambda text: text[: text.rindex(b",\n")], "not one whole JSON document"),
        (lambda text: text.replace(b'"status":"passed"', b'"status":"fine"'), "result.status"),
        (lambda text: b'{"evalId": "x", "results": {}}', "promptfoo wrote it"),
    ],
)
def test_a_damaged_or_foreign_document_is_refused(project, written, damage, message):
    with pytest.raises(InvalidInput, match=message):
        list(ResultsFile(project.write("bad.json", damage(written))).scores())
