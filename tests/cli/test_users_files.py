"""The user's files and data folder are kept whole and private."""

import stat
from pathlib import Path

import pytest

import promptgauge
from tests.support.cases import passing
from tests.support.data_folder import files, stored


@pytest.mark.parametrize(
    "options",
    [
        ("-o", "cases.csv"),
        ("-o", "link.csv"),
        ("-p", "prompt.md", "-o", "./prompt.md"),
        ("-o", "replies.jsonl", "--record", "replies.jsonl"),
        ("-o", "replies.jsonl", "--replay", "replies.jsonl"),
    ],
)
def test_no_output_may_be_one_of_the_runs_inputs(cli, fake, options):
    Path("cases.csv").write_text("input\nhello\n")
    Path("prompt.md").write_text("Say {{input}}")
    Path("link.csv").symlink_to("cases.csv")
    start = ("eval", "-t", "cases.csv", "-r", "acme/small", "--no-cache")
    cli(*start, "--record", "replies.jsonl")
    before = {path: path.read_bytes() for path in cli.path.iterdir()}

    refused = cli(*start, *options)

    assert (refused.exit_code, fake.stats.requests) == (1, 1)
    assert "would be replaced" in refused.stderr
    assert {path: path.read_bytes() for path in cli.path.iterdir()} == before


def test_a_suites_own_output_path_may_not_be_its_dataset(cli):
    cli.lines("cases.jsonl", [{"text": "hello"}])
    cli.suite("file://cases.jsonl", outputPath="cases.jsonl")

    with pytest.raises(promptgauge.PromptgaugeError, match="would be replaced"):
        promptgauge.evaluate()


@pytest.mark.parametrize(("before", "after"), [(0o755, 0o700), (0o1777, 0o1777)])
def test_a_data_folder_that_was_already_there_is_made_private(cli, home, before, after):
    home.mkdir()
    home.chmod(before)
    cli.suite(passing(1))

    cli("eval")

    assert stat.S_IMODE(home.stat().st_mode) == after
    if after & 0o077:
        assert [path.name for path in home.iterdir() if path.stat().st_mode & 0o077 and "lock" not in path.name] == []


def test_results_files_and_estimates_need_no_data_folder(cli, monkeypatch):
    cli.suite(passing(2))
    cli("eval", "-o", "results.json")
    monkeypatch.setenv("PROMPTGAUGE_HOME", str(cli.path / "results.json" / "cannot-be-made"))

    commands = [("show", "results.json"), ("compare", "results.json", "results.json"), ("eval", "--dry-run")]

    assert [cli(*command).exit_code for command in commands] == [0, 0, 0]
    assert cli("eval").exit_code == 1


def test_a_refused_run_leaves_nothing_behind(cli, home, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    cli.suite(passing(2))
    assert cli("eval").exit_code == 1
    cli.suite([*passing(2), {"assert": [{"type": "nonsense"}]}], providers=["echo"])
    assert cli("eval").exit_code == 1

    assert (stored(home), files(home / "blobs"), files(home / "locks")) == ([], [], [])


@pytest.mark.parametrize(("name", "code"), [("scores/0", 0), ("cases/0", 1), ("spec", 1)])
def test_a_stored_file_that_was_cut_short_is_rebuilt_or_named(cli, home, name, code):
    cli.suite(passing(3))
    cli("eval")
    [path] = home.glob(f"blobs/**/{name}")
    path.write_bytes(path.read_bytes()[:20])

    shown = cli("show", "-o", "results.json", "-o", "results.html")

    assert (shown.exit_code, f"{name} is damaged" in shown.stderr) == (code, bool(code))


def test_a_later_report_may_not_replace_the_runs_dataset(cli):
    Path("cases.csv").write_text("input\nhello\n")
    outcome = promptgauge.evaluate(cases="cases.csv", models="echo")

    with pytest.raises(promptgauge.PromptgaugeError, match="would be replaced"):
        outcome.write("cases.csv")

    assert cli("show", "latest", "-o", "cases.csv").exit_code == 1
    assert Path("cases.csv").read_text() == "input\nhello\n"
