"""Real git repositories that hold a suite."""

import subprocess

SUITE = """
description: Shouting
prompts: ["{{input}}"]
providers: ["file://app.py"]
defaultTest:
  assert: [{type: python, value: "file://check.py"}]
tests:
"""
APP = """
def call_api(prompt, options, context):
    calls = [{"name": "shout", "arguments": {"text": prompt}, "result": "done"}]
    return {"output": prompt.%s(), "toolCalls": calls}
"""
CHECK = "def get_assert(output, context):\n    return output.isupper()\n"


def git(folder, *arguments):
    command = ["git", "-C", str(folder), "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    done = subprocess.run(
        [*command, "-c", "commit.gpgsign=false", *arguments], check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


def repository(folder, remote="git@example.com:acme/app.git", cases=8):
    """Its app passes every case."""
    folder.mkdir()
    git(folder, "init", "-qb", "main")
    tests = "".join(f"  - vars: {{input: word {number}}}\n" for number in range(cases))
    commit(folder, {"promptgauge.yaml": SUITE + tests, "app.py": APP % "upper", "check.py": CHECK})
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def clone(origin, folder, remote="https://bot:s3cret-token@Example.com/acme/app"):
    git(origin, "clone", "-q", ".", str(folder))
    git(folder, "remote", "set-url", "origin", remote)
    return folder


def break_on_a_branch(folder, branch="quieter"):
    git(folder, "switch", "-qc", branch)
    return commit(folder, {"app.py": APP % "lower"})
