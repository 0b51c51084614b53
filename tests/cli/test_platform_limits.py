"""What macOS and Windows do by default, brought about here."""

import json
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
@pytest.mark.parametrize(("hard", "least_in_flight"), [("hard", 60), ("256", 2)])
def test_256_calls_at_once_fit_a_limit_of_256_open_files(cli, fake, hard, least_in_flight):
    fake.options.latency_ms = 1000 if hard == "hard" else 200
    cli.suite([{"vars": {"text": str(n)}} for n in range(300)], prompts=["{{text}}"], providers=["acme/small"])
    program = (
        "import resource as r; _, hard = r.getrlimit(r.RLIMIT_NOFILE); "
        f"r.setrlimit(r.RLIMIT_NOFILE, (256, {hard})); from promptgauge_cli.main import main; main()"
    )

    subprocess.run([sys.executable, "-c", program, "eval", "-j", "256", "-o", "r.json"], capture_output=True)

    results = json.loads((cli.path / "r.json").read_text("utf-8"))["results"]
    assert [result["output"] for result in results] == [str(n) for n in range(300)]
    assert fake.stats.max_in_flight >= least_in_flight


def test_a_python_program_answers_in_utf_8_whatever_its_default(cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (cli.path / "app.py").write_text("print('caf\\xe9')")

    _, document = cli.evaluate(
        [{"vars": {"text": "a"}}], prompts=["{{text}}"], providers=[f"exec:{sys.executable} app.py"]
    )

    assert document["results"][0]["output"] == "café"
