import json
from pathlib import Path

import pytest

from tests.support.cases import case, passing, statuses, verdict


def rewrite(cli, **fields):
    """Makes results.json a file that this machine has no run for."""
    document = cli.read() | {"id": "elsewhere"} | fields
    Path("results.json").write_text(json.dumps({key: value for key, value in document.items() if value is not None}))


def test_regrade_applies_todays_checks_with_no_model_call(cli, fake):
    cli.suite([case("a", "z"), case("b", "b")])
    cli("eval", "--no-cache")
    cli.suite([case("b", "z"), case("a", "a"), case("never run", "x")])

    ran = cli("regrade", "latest", "-o", "results.json")

    assert (ran.exit_code, fake.stats.requests) == (100, 2)
    assert [(r["output"], r["status"]) for r in cli.read()["results"]] == [("a", "passed"), ("b", "failed")]


def test_a_results_file_from_elsewhere_can_be_regraded_by_another_judge(cli, fake, monkeypatch, tmp_path):
    cli.suite(passing(2))
    cli("eval", "-o", "results.json")
    (cli.path / "promptgauge.yaml").unlink()
    monkeypatch.setenv("PROMPTGAUGE_HOME", str(tmp_path / "another"))
    fake.script(verdict(False, 0), model="acme/judge")

    ran = cli(
        "regrade", "results.json", "--check", "llm-rubric:Names {{text}}", "--judge", "acme/judge", "-o", "new.json"
    )

    assert (ran.exit_code, statuses(cli.read("new.json"))) == (100, ["failed", "failed"])
    assert [request["body"]["model"] for request in fake.requests[2:]] == ["acme/judge"] * 2
    assert any("Names <c2>" in json.dumps(request["body"]) for request in fake.requests)


def test_regrading_an_unfinished_run_does_not_make_it_whole(cli):
    cli.suite(passing(6))
    cli("eval", "-o", "results.json", "-o", "whole.json")
    rewrite(cli, status="cancelled", results=cli.read()["results"][:2])

    ran = cli("regrade", "results.json")

    assert ran.exit_code == 101
    assert "had stopped 4 results short" in ran.stdout
    assert cli("compare", "whole.json", "latest").exit_code == 101


def test_a_suite_with_none_of_the_runs_cases_is_refused(cli):
    cli.suite(passing(2))
    cli("eval")
    cli.suite([case("reworded", "never")])

    ran = cli("regrade", "latest")

    assert ran.exit_code == 1
    assert "has none of the cases" in ran.stderr


def test_cases_that_keep_their_old_checks_are_counted(cli):
    cli.suite(passing(3))
    cli("eval")
    cli.suite(passing(1))

    assert "old checks apply to 2 cases" in cli("regrade", "latest").stderr


def test_failures_do_not_vanish_when_a_results_file_holds_no_checks(cli):
    cli.suite([case("a", "z")])
    cli("eval", "-o", "results.json")
    rewrite(cli, cases=None, spec=None)
    Path("promptgauge.yaml").unlink()

    assert cli("regrade", "results.json").exit_code == 1
    assert cli("regrade", "results.json", "--check", "contains:z").exit_code == 100


@pytest.mark.parametrize(("value", "status"), [("{{tags[1]}}", "passed"), ("{{tags[0]}}", "failed")])
def test_a_new_check_sees_list_variables_and_outputs_transformed_once(cli, value, status):
    options = {"disableVarExpansion": True, "transform": "output + '!'"}
    cli.suite([{"vars": {"text": "a", "tags": ["a!!", "a!"]}, "options": options}], providers=["echo"])
    cli("eval", "--repeat", 2, "-o", "results.json")
    rewrite(cli)
    Path("promptgauge.yaml").unlink()

    cli("regrade", "results.json", "--check", f"equals:{value}", "-o", "new.json")

    assert statuses(cli.read("new.json")) == [status] * 2


def test_a_regrade_keeps_tests_tied_to_their_providers(cli):
    providers = ["acme/one", "acme/two"]
    cli.suite([case("a", "z", providers=["acme/one"]), case("b", "b")], providers=providers)
    cli("eval")
    cli.suite([case("a", "a", providers=["acme/one"]), case("b", "b")], providers=providers)

    ran = cli("regrade", "latest", "-o", "results.json")

    assert (ran.exit_code, statuses(cli.read())) == (0, ["passed"] * 3)


@pytest.mark.parametrize("model", ["echo", "exec:sh app.sh"])
@pytest.mark.parametrize(("column", "flags"), [("expected", ()), ("answer", ("--expected-column", "answer"))])
def test_a_corrected_answer_is_graded_against_in_a_dataset_with_no_ids(cli, model, column, flags):
    Path("app.sh").write_text('printf %s "$1"')
    Path("cases.csv").write_text(f"input,{column}\na,a\nb,b\nc,wrong\n")
    cli("eval", "-t", "cases.csv", "-r", model, "--check", "exact", *flags)
    Path("cases.csv").write_text(f"input,{column}\nc,c\na,a\nb,corrected\n")

    ran = cli("regrade", "latest", "-o", "results.json")

    assert (ran.exit_code, ran.stderr, statuses(cli.read())) == (100, "", ["passed", "failed", "passed"])
    assert [case["variables"][column] for case in cli.read()["cases"]] == ["a", "corrected", "c"]


def test_a_regrade_of_a_partial_run_is_partial(cli):
    cli.suite(passing(3))
    cli("eval", "-n", 2)

    cli("regrade", "latest", "-o", "results.json")

    assert cli.read()["partial"]["description"] == "the first 2 cases"


@pytest.mark.parametrize("prompt", ["{{question}}", "file://app.py:ask"])
def test_a_corrected_answer_that_a_check_names_is_used_when_the_model_is_the_users_own_code(cli, prompt):
    Path("app.py").write_text(
        "def call_api(prompt, options, context):\n    return {'output': prompt.upper()}\n"
        "def ask(context):\n    return context['vars']['question']\n"
    )
    Path("cases.csv").write_text("question,answer\na,A\nb,B\n")
    grading = {"assert": [{"type": "equals", "value": "{{answer}}"}]}
    cli.suite("file://cases.csv", prompts=[prompt], providers=["file://app.py"], defaultTest=grading)
    cli("eval")
    Path("cases.csv").write_text("question,answer\na,A\nb,ZZ\n")

    ran = cli("regrade", "latest", "-o", "results.json")

    assert (ran.exit_code, ran.stderr, statuses(cli.read())) == (100, "", ["passed", "failed"])
