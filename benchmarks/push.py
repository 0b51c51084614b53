"""Times `promptgauge push` to a server on loopback: python -m benchmarks.push [RESULTS]"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import PROMPTGAUGE, median, timed, write_lines

APP = """
def call_api(prompt, options, context):
    call = {"name": "look_up", "arguments": {"query": prompt}, "result": "Found it. " * 10}
    return {"output": "It is on its way. " * 20, "toolCalls": [call]}
"""
SUITE = {"prompts": ["{{input}}"], "providers": ["file://app.py"], "tests": "file://cases.jsonl"}
ROUNDS = 3


def main(results):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "app.py").write_text(APP)
        checks = {"defaultTest": {"assert": [{"type": "contains", "value": "way"}]}}
        (folder / "promptgauge.yaml").write_text(json.dumps(SUITE | checks))
        write_lines(folder / "cases.jsonl", ({"input": f"Where is order {number}?"} for number in range(results)))
        here, there = ({"PROMPTGAUGE_HOME": str(folder / side)} for side in ("here", "there"))
        timed([PROMPTGAUGE, "eval", "--no-cache"], folder, here)
        serve = [PROMPTGAUGE, "serve", "--port", "0"]
        with subprocess.Popen(serve, cwd=folder, env=os.environ | there, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.:]+", line)))
                timings = []
                for number in range(ROUNDS):  # a new account each time, which has none of the run yet
                    add = [PROMPTGAUGE, "account", "add", f"{number}@example.com", "--plan", "owner"]
                    key = json.loads(subprocess.check_output(add, cwd=folder, env=os.environ | there))["apiKey"]
                    push = [PROMPTGAUGE, "push", "latest", "--remote", url]
                    timings.append(timed(push, folder, here | {"PROMPTGAUGE_API_KEY": key}))
            finally:
                server.terminate()
    found = median(timings)
    print(f"Pushed {results:,} results with transcripts in {found.seconds:.2f} s (median of {ROUNDS}).")
    print(f"The command took {found.cpu_seconds:.2f} s of CPU and {found.peak_mb:.0f} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
