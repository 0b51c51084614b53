"""Times whole processes against the fake provider."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROMPTGAUGE = Path(sys.executable).with_name("promptgauge")


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float


class Provider:
    def __init__(self, url):
        self.url = url
        self.env = {f"{vendor}_BASE_URL": url for vendor in ("OPENAI", "OPENROUTER", "FAKE")}
        self.env |= {f"{vendor}_API_KEY": "fake-key" for vendor in ("OPENAI", "OPENROUTER", "FAKE")}

    def stats(self):
        with urllib.request.urlopen(f"{self.url}/stats") as reply:
            return json.load(reply)

    def reset(self):
        urllib.request.urlopen(f"{self.url}/reset", data=b"").close()


@contextmanager
def fake_provider(*flags):
    command = [sys.executable, ROOT / "tests" / "support" / "fake_provider.py", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Provider(server.stdout.readline().strip())
        finally:
            server.terminate()


def timed(command, folder, env=None, *, exit_codes=(0,)):
    watched = [sys.executable, "-S", ROOT / "benchmarks" / "stopwatch.py", *map(str, command)]
    ran = subprocess.run(watched, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True, check=True)
    code, *figures = ran.stdout.split()
    if int(code) not in exit_codes:
        raise SystemExit(f"{command} exited with {code}:\n{ran.stderr[-3000:]}")
    return Timing(*map(float, figures))


def median(timings):
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def write_lines(path, rows):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
