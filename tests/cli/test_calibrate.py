import json
import os

import pytest

from promptgauge.library.local.data_folder import DataFolder
from promptgauge.runs.marks import Marks
from tests.support.cases import case, passing, verdict

JUDGE = ("--judge", "acme/judge", "--rubric", "Is it true?")


def measured(cli, *arguments):
    return json.loads(cli("calibrate", *arguments, "--json").stdout)


def mark(marks):
    workspace = DataFolder(os.environ)
    run = workspace.find("latest").run
    for position, passed in marks.items():
        Marks(workspace.backend, workspace.account, run.suite_id, run.id).set(position, passed)


def scored(score):
    return json.dumps({"score": score, "reason": "because"})


def test_calibrate_measures_a_judge_against_labels(cli, fake):
    cells = {("yes", "HIGH"): 20, ("Yes", "LOW"): 5, ("no", "HIGH"): 10, ("0", "LOW"): 15, ("", "LOW"): 3}
    rows = [f"{text} {label} {n};{label}" for (label, text), count in cells.items() for n in range(count)]
    (cli.path / "labels.csv").write_text("\n".join(["Output;Label", *rows]))
    fake.script(scored(90), contains="HIGH")
    fake.script(scored(10), contains="LOW")

    ran = cli("calibrate", "labels.csv", "--judge", "acme/judge", "--rubric", "Is it true?", "--json")

    found = json.loads(ran.stdout)
    assert found["confusion"] == {"truePass": 20, "falseFail": 5, "falsePass": 10, "trueFail": 15}
    assert (found["kappa"], found["agreement"]) == (pytest.approx(0.4), 0.7)
    assert found["disagreements"][0]["id"] == "line 22"


def test_calibrate_measures_a_runs_judge_against_another(cli, fake):
    fake.script(verdict(True, 1))
    fake.script(verdict(False, 0), model="acme/strict", contains="<c2>")
    cli.suite(
        [
            case(f"<c{n}>", **{"assert": [{"type": "llm-rubric", "value": "Fine", "provider": "acme/judge"}]})
            for n in range(4)
        ],
        providers=["echo"],
    )
    cli("eval")

    found = json.loads(cli("calibrate", "--run", "latest", "--against", "acme/strict", "--json").stdout)

    assert (found["agreement"], [row["id"] for row in found["disagreements"]]) == (0.75, ["<c2>"])


def test_a_label_that_is_neither_pass_nor_fail_is_refused_with_its_line(cli, fake):
    cli.lines("labels.jsonl", [{"output": "a", "label": True}, {"output": "b", "label": "maybe"}])

    ran = cli("calibrate", "labels.jsonl", "--judge", "acme/judge", "--rubric", "Is it true?")

    assert (ran.exit_code, fake.stats.requests) == (1, 0)
    assert "labels.jsonl:2: the label 'maybe'" in ran.stderr


def test_labels_are_read_as_people_type_them(cli, fake):
    labels = [" PASS. ", "✔️", "T", True, 1, "Fail", "❌", 0.0, None]
    cli.lines("labels.jsonl", [{"output": "not yet"}, *({"output": "a", "Label": label} for label in labels)])
    fake.script(scored(90))

    assert measured(cli, "labels.jsonl", *JUDGE)["confusion"] == {
        "truePass": 5,
        "falseFail": 0,
        "falsePass": 3,
        "trueFail": 0,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--input-column", "qestion"), "has no column 'qestion'"),
        (("--label-column", "grade"), "has no column 'grade'"),
        (("--threshold", "nan"), "must be from 0 to 1"),
        (("--threshold", "70"), "give 0.7"),
        (("--against", "acme/judge"), "Name another"),
        (("--against", "opnai:gpt"), "Unknown provider"),
        (("--check", "llm-rubric:Fine"), "not both"),
    ],
)
def test_a_mistake_is_refused_before_any_call(cli, fake, options, message):
    cli.lines("labels.jsonl", [{"question": "q", "output": "a", "label": "yes"}])

    ran = cli("calibrate", "labels.jsonl", *JUDGE, *options)

    assert (ran.exit_code, fake.stats.requests) == (1, 0)
    assert message in ran.stderr


def test_the_other_judge_also_replaces_one_named_inside_a_set(cli, fake):
    fake.script(verdict(True, 1))
    fake.script(verdict(False, 0), model="acme/strict")
    inner = [{"type": "llm-rubric", "value": "Fine", "provider": "acme/judge"}]
    cli.suite([case("a", **{"assert": [{"type": "assert-set", "assert": inner}]})], providers=["echo"])
    cli("eval")

    assert measured(cli, "--run", "latest", "--against", "acme/strict")["agreement"] == 0


def test_a_new_check_is_measured_in_place_of_the_runs_rubric_and_on_marked_outputs_only(cli, fake):
    fake.script(scored(90))
    cli.suite(passing(5), providers=["echo"])
    cli("eval", *JUDGE, "--repeat", 2)
    mark({2: False, 7: True})
    fake.script(verdict(False, 0), model="acme/strict")
    before = fake.stats.requests

    found = measured(cli, "--run", "latest", "--check", "llm-rubric:Fine", "--judge", "acme/strict")

    assert fake.stats.requests - before == 2
    assert (found["confusion"]["trueFail"], [row["id"] for row in found["disagreements"]]) == (1, ["<c4> · repeat 2"])


def test_marks_measure_a_runs_own_judge_with_no_call(cli, fake):
    fake.script(scored(90))
    cli.suite(passing(3), providers=["echo"])
    cli("eval", *JUDGE)
    mark({0: True, 2: False})

    found = measured(cli, "--run", "latest")

    assert (found["agreement"], found["total"], fake.stats.requests) == (0.5, 2, 3)


def test_the_other_judges_errors_are_named_and_enter_no_figure(cli, fake):
    cli.lines("outputs.jsonl", [{"output": "<one>"}, {"output": "<two>"}])
    fake.script(scored(90))
    fake.script("No idea.", model="acme/strict", contains="<two>")

    found = measured(cli, "outputs.jsonl", *JUDGE, "--against", "acme/strict")

    assert (found["compared"], found["errors"], found["agreement"]) == (1, 1, 1)
    assert "acme/strict: Judge returned an invalid scoring payload." in found["notes"][0]


def test_calibrating_leaves_the_folders_latest_run_alone(cli, fake):
    fake.script(scored(90), model="acme/judge")
    cli.suite(passing(2))
    cli("eval", "-o", "results.json")
    cli.lines("labels.jsonl", [{"output": "a", "label": True}])

    measured(cli, "labels.jsonl", *JUDGE)

    assert DataFolder(os.environ).find("latest").run.id == cli.read()["id"]
