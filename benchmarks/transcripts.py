"""Grades 10,000 recorded agent conversations with four tool checks, in one `eval`.

    python benchmarks/transcripts.py [LOG.jsonl[.gz]]

The rows of a log need `messages`, and are repeated to make up the number. Without one, conversations are made up.
"""

import gzip
import json
import sys
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harness import PROMPTGAUGE, timed, write_lines

COUNT = 10_000
CHECKS = [
    {"type": "trajectory:tool-used", "value": "get_user_details"},
    {"type": "trajectory:tool-sequence", "value": ["get_*", "*_reservation*"]},
    {"type": "not-trajectory:tool-args-match", "value": {"name": "book_reservation", "args": {"insurance": "yes"}}},
    {"type": "trajectory:step-count", "value": {"type": "tool", "max": 10}},
]


def made_up(seed):
    random = Random(seed)

    def words(count):
        return " ".join(f"{random.getrandbits(20):x}" for _ in range(count))

    messages = [{"role": "system", "content": words(1000)}]
    for name in ["get_user_details", *["get_reservation_details"] * 4, "book_reservation"]:
        call = {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps({"id": words(2)})}}
        messages += [{"role": "user", "content": words(30)}, {"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": name, "content": words(130)}]
        messages += [{"role": "assistant", "content": words(70)}]
    return messages


def logged(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line)["messages"] for line in file]


def main():
    conversations = logged(sys.argv[1]) if sys.argv[1:] else list(map(made_up, range(200)))
    with TemporaryDirectory() as name:
        folder, rows = Path(name), enumerate(islice(cycle(conversations), COUNT))
        write_lines(folder / "log.jsonl", ({"input": f"case {n}", "messages": messages} for n, messages in rows))
        suite = {"tests": "file://log.jsonl", "defaultTest": {"assert": CHECKS}}
        (folder / "promptgauge.yaml").write_text(json.dumps(suite), encoding="utf-8")
        took = timed([PROMPTGAUGE, "eval"], folder, {"PROMPTGAUGE_HOME": str(folder / "home")}, exit_codes=(0, 100))
        size = (folder / "log.jsonl").stat().st_size / 1e6
    print(f"{COUNT:,} transcripts in a log of {size:.0f} MB")
    print(f"{took.seconds:.1f} s, {took.cpu_seconds:.1f} s of CPU, and at most {took.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
