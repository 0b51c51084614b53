"""What a resume keeps of its run, what it may change, and what it refuses."""

import pytest

from tests.support.cases import case, passing, refusal, statuses, verdict


def test_resume_retries_errors_and_pays_for_no_output_twice(cli, fake):
    fake.script(verdict(True, 1), model="acme/judge")
    fake.script("Seems fine.", verdict(True, 1), model="acme/judge", contains="<c1>")
    fake.script(refusal(400, "No."), "<c2>", model="acme/small", contains="<c2>")
    cli.suite(passing(3), defaultTest={"assert": [{"type": "llm-rubric", "value": "Fine", "provider": "acme/judge"}]})
    cli("eval", "--no-cache", "-o", "results.json")
    assert (statuses(cli.read()), fake.stats.requests) == (["error", "error", "passed"], 5)

    resumed = cli("eval", "--resume", "-o", "results.json")

    assert (resumed.exit_code, statuses(cli.read()), fake.stats.requests) == (0, ["passed"] * 3, 8)


def test_a_resume_keeps_its_runs_gate_and_reports_unless_flags_replace_them(cli, fake):
    fake.script(refusal(400, "No."), refusal(400, "No."), "<c2>", contains="<c2>")
    cli.suite([*passing(39), case("a", "z")])
    assert cli("eval", "--min-pass-rate", 0.9, "-o", "r.json").exit_code == 101
    assert cli("eval", "--resume", "-o", "other.json").exit_code == 101

    resumed = cli("eval", "--resume")
    again = cli("eval", "--resume")

    assert (resumed.exit_code, cli.read("other.json")["summary"]["passed"]) == (0, 39)
    assert cli.read("r.json")["summary"]["errors"] == 1
    assert (again.exit_code, "nothing to resume" in again.stderr) == (1, True)


def test_a_resume_keeps_its_baseline_and_its_largest_drop(cli, fake):
    cli.suite(passing(5))
    cli("eval", "--no-cache")
    fake.script(refusal(400, "No."), "<c2>", contains="<c2>")
    cli("eval", "--no-cache", "--baseline", "latest", "--max-drop", 0.02)

    resumed = cli("eval", "--resume")

    assert (resumed.exit_code, "a drop of more than 2 points is not ruled out" in resumed.stdout.lower()) == (100, True)


@pytest.mark.parametrize(
    ("provider", "edited"),
    [("file://provider.py", "provider.py"), ("file://provider.py", "app/logic.py"), ("exec:sh run.sh", "run.sh")],
)
def test_a_resume_refuses_code_that_has_changed(cli, provider, edited):
    (cli.path / "app").mkdir()
    (cli.path / "app/logic.py").write_text("def answer(prompt):\n    return {'error': 'Down'}\n")
    (cli.path / "provider.py").write_text(
        "from app import logic\ndef call_api(prompt, options, context):\n    return logic.answer(prompt)\n"
    )
    (cli.path / "run.sh").write_text("exit 1\n")
    cli.suite(passing(1), providers=[provider])
    cli("eval")
    assert cli("eval", "--resume").exit_code == 100

    with (cli.path / edited).open("a") as file:
        file.write("# changed\n")
    refused = cli("eval", "--resume")

    assert refused.exit_code == 1
    assert "The code under test has changed" in refused.stderr
    assert edited in refused.stderr


def test_a_resume_refuses_a_cost_cap_that_it_cannot_keep(cli, fake):
    fake.script(refusal(400, "No."))
    cli.suite(passing(1))
    cli("eval")

    refused = cli("eval", "--resume", "--max-cost", 1)

    assert (refused.exit_code, fake.stats.requests) == (1, 1)
    assert "the price of acme/small is unknown" in refused.stderr


def test_a_resume_may_repeat_its_command_but_not_change_it(cli, fake):
    fake.script(refusal(400, "No."), "<c1>")
    cli.suite(passing(1))
    cli("eval", "-r", "acme/large")

    changed = cli("eval", "--resume", "-r", "acme/other")

    assert (changed.exit_code, "--model differs" in changed.stderr) == (1, True)
    assert cli("eval", "--resume", "-r", "acme/large").exit_code == 0


def test_an_edited_model_resumes_with_its_old_settings_and_todays_key_but_never_another_servers(cli, fake):
    def write(**config):
        cli.suite(passing(1), providers=[{"id": "openai:small", "config": {"apiBaseUrl": fake.url, **config}}])

    fake.script({"status": 400, "body": {"error": "No."}}, "<c1>")
    write(apiKey="old-key", temperature=0)
    cli("eval")
    write(apiKey="other-servers-key", apiBaseUrl=f"{fake.url}/other")
    assert (cli("eval", "--resume").exit_code, fake.stats.requests) == (1, 1)

    write(apiKey="new-key", temperature=1)

    assert cli("eval", "--resume").exit_code == 0
    assert (fake.requests[1]["authorization"], fake.requests[1]["body"]["temperature"]) == ("Bearer new-key", 0)
