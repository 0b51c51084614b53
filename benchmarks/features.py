"""Times each feature through the interface that users call, at a usual size and at ten times that."""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import openpyxl
from PIL import Image

import promptgauge
from benchmarks.harness import PROMPTGAUGE, Timing, fake_provider, timed, write_lines

WORDS = ["order", "parcel", "refund", "größe", "配送", "invoice", "café", "late", "broken", "42", "3.5", "please"]
RUN = ("--no-cache", "--no-table", "-j", 32)
VERDICT = {"pass": True, "score": 80, "reason": "Clear and complete."}
SCRIPT = [
    {"model": "acme/judge", "replies": [{"content": json.dumps(VERDICT)}]},
    {"model": "acme/seeing", "replies": [{"content": "Noise."}]},
    {"model": "acme/long", "replies": [{"content": " ".join(random.Random(1).choices(WORDS, k=14_000))}]},
    {
        "model": "acme/critic",
        "replies": [{"content": json.dumps({"criteria": [{"name": "tone", "score": 0.5}], "feedback": "More."})}],
    },
]


def rows(count):
    draw = random.Random(count)
    for n in range(count):
        words = draw.choices(WORDS, k=draw.randint(5, 40))
        yield {"input": f"{' '.join(words)} {n}", "expected": draw.choice(WORDS), "topic": f"topic {n % 12}"}


class Desk:
    """An empty folder and data folder. Each feature yields `(name, timing)` for one size."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env | {"PROMPTGAUGE_HOME": str(folder / "home")}

    def cli(self, *args):
        return timed([PROMPTGAUGE, *args], self.folder, self.env, exit_codes=(0, 100))

    def dataset(self, count, name="cases.csv"):
        if name.endswith(".jsonl"):
            write_lines(self.folder / name, rows(count))
            return name
        table = [["input", "expected", "topic"], *(list(row.values()) for row in rows(count))]
        if name.endswith(".xlsx"):
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet()
            for row in table:
                sheet.append(row)
            book.save(self.folder / name)
        else:
            with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(table)
        return name

    @contextmanager
    def served(self):
        """Yields a client of the API, and one that is signed in to the pages."""
        env = os.environ | self.env
        add = [PROMPTGAUGE, "account", "add", "bench@example.com", "--plan", "owner"]
        key = self.env["PROMPTGAUGE_API_KEY"] = json.loads(subprocess.check_output(add, env=env))["apiKey"]
        with subprocess.Popen(
            [PROMPTGAUGE, "serve", "--port", "0"], env=env, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                link = next(word for line in server.stdout for word in line.split() if word.startswith("http://"))
                url = "/".join(link.split("/")[:3])
                headers = {"Authorization": f"Bearer {key}"}
                with promptgauge.Client(url, key) as client, httpx.Client(base_url=url, headers=headers) as http:
                    yield client, http
            finally:
                server.terminate()


def clocked(work, times=1):
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return Timing(sorted(seconds)[times // 2], 0, 0)


def fetched(http, path):
    return clocked(lambda: http.get(path).raise_for_status(), times=5)


def reading(desk, count):
    for kind in ("csv", "jsonl", "xlsx"):
        name = desk.dataset(count, f"cases.{kind}")
        yield f"`validate`, {kind.upper()} rows", desk.cli("validate", "-t", name, "-r", "echo", "--check", "icontains")
    check = ("--check", "icontains:{{expected}}")
    yield "`validate`, CSV rows with a templated check", desk.cli("validate", "-t", "cases.csv", "-r", "echo", *check)
    sample = ("-n", 100, "-o", "sample.jsonl", "--input-column", "input", "--expected-column", "expected")
    yield "`dataset sample`, log rows", desk.cli("dataset", "sample", "cases.jsonl", *sample)


def running(desk, count):
    run = ("eval", "-t", desk.dataset(count), "-r", "acme/small", *RUN)
    yield "`eval`, judged cases", desk.cli(*run, "--check", "icontains", "--judge", "acme/judge", "--rubric", "Good?")
    yield "`eval`, a JavaScript check", desk.cli(*run, "--check", "javascript:output.split(' ').length > 9")
    yield "`eval`, a Python check", desk.cli(*run, "--check", "python:len(output.split()) > 9")
    logic = "{% if topic %}On {{ topic | upper }}: {% endif %}{{ input }}"
    yield "`eval`, a template with logic", desk.cli(*run, "--check", "icontains", "-p", logic)
    close = (*run, "-r", "acme/other", "--check", "icontains", "--seed", 1)
    yield "`eval --stop-early`, two models that are level", desk.cli(*close, "--stop-early")
    yield "`pick`, the same", desk.cli("pick", *(word for word in close[1:] if word != "--no-table"))
    script = (
        "import promptgauge\n"
        "promptgauge.evaluate(cases='cases.csv', models=lambda text: text.upper(), checks=lambda text: 'LATE' in text)"
    )
    yield "`evaluate()` with functions", timed([sys.executable, "-c", script], desk.folder, desk.env)


def conversations(desk, count):
    check = [{"type": "icontains", "value": "late"}]
    talks = ({"turns": [{"user": f"{row['input']} {n}", "assert": check} for n in range(5)]} for row in rows(count))
    write_lines(desk.folder / "talks.jsonl", talks)
    yield "`eval`, conversations of five turns", desk.cli("eval", "-t", "talks.jsonl", "-r", "acme/small", *RUN)


def images(desk, count):
    for n in range(count):
        Image.effect_noise((640, 480), 32).convert("RGB").save(desk.folder / f"{n}.jpg")
    write_lines(
        desk.folder / "photos.jsonl", ({"input": "What is it?", "photo": f"file://{n}.jpg"} for n in range(count))
    )
    run = ("eval", "-t", "photos.jsonl", "-r", "acme/seeing", "--check", "icontains:noise", *RUN)
    yield "`eval`, each case with its own 640 by 480 JPEG", desk.cli(*run)


def long_outputs(desk, count):
    run = ("eval", "-t", desk.dataset(count), "-r", "acme/long", "--check", "icontains", "-o", "r.json", *RUN)
    yield "`eval`, 100 KB outputs", desk.cli(*run)
    write_lines(desk.folder / "labels.jsonl", ({"output": row["input"], "label": True} for row in rows(count)))
    yield "`calibrate`, outputs", desk.cli("calibrate", "labels.jsonl", "--judge", "acme/judge", "--rubric", "Good?")
    (desk.folder / "task.md").write_text("Write the release notes.")
    sweep = ("--provider", "acme/small", "--eval-provider", "acme/critic", "--eval-criteria", "tone")
    yield "`sweep`, a tenth as many iterations", desk.cli("sweep", "task.md", "-n", count // 10, *sweep)


def stored_runs(desk, count):
    run = ("eval", "-t", desk.dataset(count), "-r", "echo", "--check", "icontains", "--metadata-column", "topic", *RUN)
    desk.cli(*run, "-o", "a.json")
    desk.cli(*run, "-p", "Late order: {{input}}", "-o", "b.json")
    yield "`compare`, two stored runs", desk.cli("compare", "previous", "latest")
    yield "`compare`, two results files", desk.cli("compare", "a.json", "b.json")
    for kind in ("json", "csv", "xml", "md", "html"):
        yield f"`show -o` .{kind}", desk.cli("show", "latest", "-o", f"report.{kind}")
    yield "`export`, two runs", desk.cli("export", "-o", "export.json")
    yield "`regrade`", desk.cli("regrade", "latest", "--check", "contains", "--no-table")


def api(desk, count):
    with desk.served() as (client, http):
        suite = client.create_suite("Bench")
        cases = [{"name": f"{n}", "input": row["input"], "must_include": ["late"]} for n, row in enumerate(rows(count))]
        yield "API, add cases in batches", clocked(lambda: client.add_cases(suite.id, cases))
        yield (
            "API, run them",
            clocked(lambda: client.wait(client.start_run(suite.id, ["acme/small"], max_concurrency=32))),
        )
        run = next(client.runs(suite.id))
        yield "API, read all results", clocked(lambda: list(client.run(run.id).results()))
        yield "Page of that run", fetched(http, f"/app/evals/{suite.id}/runs/{run.id}")
        yield "Its review queue, one page", fetched(http, f"/app/evals/{suite.id}/runs/{run.id}/review")
        remote = ("-t", desk.dataset(count), "-r", "acme/small", "--check", "icontains", "--no-table", "-j", 32)
        yield "`eval --remote`", desk.cli("eval", *remote, "--remote", http.base_url, "-o", "r.json")


def crowded(desk, count):
    with desk.served() as (client, http):
        for n in range(count):
            suite = client.create_suite(f"Suite {n}")
        yield "API, first page of an account's suites", fetched(http, "/api/evaluations")
        client.add_cases(suite.id, [{"name": "One", "input": "late", "must_include": ["late"]}])
        runs = [client.start_run(suite.id, ["echo"]) for _ in range(count)]
        client.wait(runs[-1])
        yield "API, a suite with that many runs", fetched(http, f"/api/evaluations/{suite.id}")
        yield "Page of that suite, in that account", fetched(http, f"/app/evals/{suite.id}")


USUAL_SIZES = {
    reading: 10_000,
    running: 1000,
    conversations: 1000,
    images: 100,
    long_outputs: 100,
    stored_runs: 10_000,
    api: 1000,
    crowded: 100,
}


def measure(feature, count, env):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return list(feature(Desk(Path(folder), env), count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=[feature.__name__ for feature in USUAL_SIZES])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.json")
        script.write_text(json.dumps(SCRIPT))
        with fake_provider("--script", script) as provider:
            print("| What | Size | Seconds | At ten times the size | Peak MB there |\n|---|---:|---:|---:|---:|")
            for feature, count in USUAL_SIZES.items():
                if only and feature.__name__ not in only:
                    continue
                usual, large = (measure(feature, size, provider.env) for size in (count, 10 * count))
                for (name, small), (_, big) in zip(usual, large, strict=True):
                    peak = f"{big.peak_mb:.0f}" if big.peak_mb else ""
                    print(f"| {name} | {count:,} | {small.seconds:.3f} | {big.seconds:.3f} | {peak} |", flush=True)


if __name__ == "__main__":
    main()
