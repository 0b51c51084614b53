"""Counts the project's files and named functions that one `echo` case passes through, from YAML to a report."""

import os
import sys
import tempfile
import threading
from collections import Counter
from contextlib import chdir, redirect_stdout, suppress
from inspect import CO_OPTIMIZED
from pathlib import Path

SUITE = """prompts: ["{{input}}"]
providers: [echo]
tests:
  - vars: {input: hello}
    assert: [{type: contains, value: hello}]
"""


def called():
    import promptgauge as core
    from promptgauge_cli import main

    folders = tuple(str(Path(module.__file__).parent) for module in (core, main))

    seen = set()

    def note(frame, event, _):
        if event == "call":
            seen.add(frame.f_code)

    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr), suppress(SystemExit):
        os.environ["PROMPTGAUGE_HOME"] = str(Path(folder, "home"))
        Path("promptgauge.yaml").write_text(SUITE)
        threading.setprofile(note)
        sys.setprofile(note)
        try:
            main.promptgauge(["eval", "-o", "r.json"])
        finally:
            sys.setprofile(None)
    ours = (code for code in seen if code.co_filename.startswith(folders))
    return [code for code in ours if code.co_flags & CO_OPTIMIZED and not code.co_name.startswith("<")]


if __name__ == "__main__":
    functions = called()
    files = Counter(code.co_filename for code in functions)
    if "--list" in sys.argv:
        for file in sorted(files):
            names = sorted(code.co_qualname for code in functions if code.co_filename == file)
            print(f"{'/'.join(Path(file).parts[-2:])}: {' '.join(names)}")
    print(f"{len(functions)} functions in {len(files)} files")
