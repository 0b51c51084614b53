import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from promptgauge_cli.main import promptgauge


class WorkingFolder:
    """A user's working folder, and the command run from it."""

    def __init__(self, path):
        self.path = path
        self._processes = []

    def __call__(self, *args):
        return CliRunner().invoke(promptgauge, list(map(str, args)), catch_exceptions=False, env={"COLUMNS": "200"})

    def start(self, *args, **options):
        """As a process of its own, for tests that signal or limit it."""
        command = [sys.executable, "-m", "promptgauge_cli", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._processes.append(subprocess.Popen(command, env=os.environ, **pipes, **options))
        return self._processes[-1]

    def suite(self, tests, *, name="promptgauge.yaml", prompts=("{{text}}",), providers=("acme/small",), **more):
        document = {"prompts": prompts, "providers": providers, "tests": tests, **more}
        (self.path / name).write_text(json.dumps(document, indent=1), encoding="utf-8")

    def evaluate(self, tests, *flags, providers=("echo",), **more):
        """Writes a suite and runs it afresh. Returns how the command went, and the run's document."""
        self.suite(tests, providers=providers, **more)
        return self("eval", "--no-cache", "-o", "results.json", *flags), self.read()

    def lines(self, name, rows):
        (self.path / name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")

    def read(self, name="results.json"):
        return json.loads(Path(self.path, name).read_text(encoding="utf-8"))

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
