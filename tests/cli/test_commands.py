import csv
import json

from tests.support.cases import case, outputs, passing, refusal, statuses


def test_the_starter_runs_as_it_is_and_is_never_overwritten(cli, fake):
    assert cli("init").exit_code == 0
    assert cli("validate", "config").exit_code == 0
    assert (cli("eval").exit_code, fake.stats.requests) == (0, 0)
    assert cli("init").exit_code == 1


def test_validate_lists_every_problem_with_its_line(cli):
    (cli.path / "s.yaml").write_text(
        "prompts: ['{{text}}']\nproviders: [opnai:gpt]\n"
        "tests:\n  - vars: {text: a}\n    assert: [{type: contians, value: a}]\n"
    )

    ran = cli("validate", "-c", "s.yaml")

    assert ran.exit_code == 1
    assert [line.removeprefix("Error: ").split(": ")[0] for line in ran.stderr.splitlines()] == ["s.yaml:2", "s.yaml:5"]


def test_latest_and_previous_are_this_folders_runs(cli, monkeypatch, tmp_path):
    cli.suite(passing(8))
    cli("eval", "-o", "good.json")
    cli("eval", "--prompt", "nothing", "-o", "bad.json")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        cli("init")
        cli("eval")

    compared = cli("compare", "previous", "latest", "--json")

    (only,) = json.loads(compared.stdout)["comparisons"]
    assert (compared.exit_code, only["verdict"], only["delta"], len(only["regressed"])) == (100, "worse", -1, 8)
    assert [run["id"] for run in json.loads(cli("runs", "--json").stdout)] == [
        cli.read(name)["id"] for name in ("bad.json", "good.json")
    ]
    assert len(json.loads(cli("runs", "--all", "--json").stdout)) == 3
    assert cli("compare", "bad.json", cli.read("good.json")["id"]).stdout.startswith("Better: ")


def test_pairs_lost_to_errors_make_a_comparison_incomplete(cli, fake):
    cli.suite(passing(3))
    cli("eval", "--no-cache")
    fake.script(refusal(400, "No."), contains="<c1>")
    cli("eval", "--no-cache")

    assert cli("compare", "previous", "latest").exit_code == 101


def test_show_writes_the_same_document_from_the_store_and_from_a_file(cli):
    cli.suite([case("a", "a"), case("b", "z")])
    cli("eval", "-o", "results.json")

    cli("show", "latest", "-o", "stored.json")
    cli("show", "results.json", "-o", "copied.json")

    assert cli.read("stored.json") == cli.read("copied.json") == cli.read()
    assert cli("show", "no-such-run").exit_code == 1


def test_a_sample_of_logs_runs_as_a_dataset(cli):
    logs = [{"prompt": f"q{n}", "validated_response": f"q{n}" if n % 2 else None, "model": "old"} for n in range(40)]
    cli.lines("logs.jsonl", logs)

    sampled = cli("dataset", "sample", "logs.jsonl", "-n", 5, "--seed", 1, "-o", "cases.jsonl")

    assert "Left out 20 that nobody validated" in sampled.stdout
    assert cli("eval", "-t", "cases.jsonl", "-r", "echo", "--check", "exact", "-o", "results.json").exit_code == 0
    assert statuses(cli.read()) == ["passed"] * 5


def test_an_argument_that_is_not_utf_8_is_named(cli):
    cli.suite(passing(1))

    ran = cli("eval", "--system", "caf\udce9")

    assert (ran.exit_code, ran.stderr) == (1, "Error: The argument 'caf\\udce9' is not valid UTF-8.\n")


def test_no_output_runs_as_a_formula_in_a_csv_report(cli):
    texts = ["=20+22", " @SUM(1,2)", "-5"]

    _, document = cli.evaluate([case(text, text) for text in texts], "-o", "results.csv")

    with (cli.path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (statuses(document), outputs(document)) == (["passed"] * 3, texts)
    assert [row["output"] for row in rows] == ["'=20+22", "' @SUM(1,2)", "-5"]
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(("=", "@"))]
