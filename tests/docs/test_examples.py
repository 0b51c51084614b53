"""Each page's examples, run from top to bottom in a small project, with the fake provider behind every key.

- `sh` and `console`: each `promptgauge` command runs, and must reach a verdict. `RUN` is a real run. A command that
  matches NOT_RUN is only parsed, and other programs are left alone.
- `python` runs, and so do the tests that it defines. Mark a fragment `py`.
- `yaml` must be a valid suite, part of one or a list of checks, unless it is a workflow.
- A block with `file=NAME` after its language is saved under that name.
"""

import json
import re
import shlex
import shutil
from pathlib import Path
from uuid import uuid4

import click
import pytest
from click.testing import CliRunner

from promptgauge.accounts.accounts import Accounts
from promptgauge.runs.marks import Marks
from promptgauge.sandbox.yaml import load_yaml
from promptgauge_cli.main import promptgauge
from tests.docs.pages import PAGES, ROOT, blocks_of, name_of
from tests.support.deployments import served
from tests.support.pictures import picture

# These need AWS, another server or another program, or never end.
NOT_RUN = re.compile(r"--stack|--watch|--remote|--push|_BASE_URL=|bedrock:|codex|promptgauge (serve|view)")
TEST = {"vars": {"input": "Where is it?", "order": "4417"}, "assert": [{"type": "llm-rubric", "value": "Helps"}]}
MODEL = {"id": "acme/small", "config": {"cost": 1e-6}}
SUITE = {"prompts": ["{{input}}"], "providers": [MODEL], "judge": MODEL, "tests": [TEST]}
FILES = {
    "promptgauge.yaml": json.dumps(SUITE),
    "cases.csv": "input,expected\nOslo,Oslo\n",
    "cases.jsonl": '{"input": "Oslo", "expected": "Oslo"}\n',
    "samples.jsonl": '{"input": "Oslo", "ideal": "Oslo"}\n',
    "items.jsonl": '{"item": {"ticket": "My screen is cracked", "label": "Hardware"}}\n',
    "labels.csv": "input,output,label\nCapital?,Oslo,pass\nCapital?,Bergen,fail\n",
    "outputs.jsonl": '{"input": "Capital?", "output": "Oslo"}\n',
    "logs.csv": "prompt,validated_response\n" + "".join(f"question {n},answer {n}\n" for n in range(200)),
    "task.md": "Welcome a new customer.\n",
    "agent.py": "print('Welcome.')\n",
}
CRITERIA = ("correctness", "completeness", "thoroughness", "tone", "clarity")
VERDICT = {"pass": True, "score": 1, "reason": "Fine.", "criteria": [{"name": name, "score": 1} for name in CRITERIA]}


def run(words):
    done = CliRunner().invoke(promptgauge, words, catch_exceptions=False)
    assert done.exit_code in (0, 100), f"promptgauge {shlex.join(words)}\n{done.output}"
    assert "ended in an error" not in done.output, done.output


def run_with_an_error(fake):
    prompt = uuid4().hex
    fake.script({"status": 400}, "In Oslo.", contains=prompt, model=MODEL["id"])
    CliRunner().invoke(promptgauge, ["eval", "--prompt", prompt, "-o", "errored.json"])
    return json.loads(Path("errored.json").read_bytes())["id"]


def parse(words):
    context = click.Context(promptgauge, **promptgauge.context_settings)
    while isinstance(context.command, click.Group):
        name, command, words = context.command.resolve_command(context, words)
        context = click.Context(command, context, name)
    context.command.parse_args(context, words)


def commands_in(block):
    for line in block.text.replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ )?(?:\w+=\S+ )*promptgauge (.+?)(?: &)?$", line):
            yield line, shlex.split(found[1], comments=True)


def has_examples(page):
    return any(block.language in ("python", "yaml") or any(commands_in(block)) for block in blocks_of(page))


def validate(text):
    written = load_yaml(text)
    if isinstance(written, list):
        written = {"defaultTest": {"assert": written}}
    if "jobs" not in written:
        Path("example.yaml").write_text(json.dumps(SUITE | written), encoding="utf-8")
        run(["validate", "example.yaml"])


@pytest.fixture
def deployment(tmp_path, home, monkeypatch, fake):
    shutil.copytree(ROOT / "examples", tmp_path / "project" / "examples")
    monkeypatch.chdir(tmp_path / "project")
    fake.script(json.dumps(VERDICT), contains="Reply with only this JSON object")
    with served(home, fake) as running, running.client() as http:
        accounts = Accounts(running.backend)
        own = {"PROMPTGAUGE_API_KEY": accounts.create_key(accounts.local().id).api_key}
        for name, value in (fake.env | own | dict.fromkeys(("APP_TOKEN", "LLAMA_KEY"), "placeholder")).items():
            monkeypatch.setenv(name, value)
        yield running.backend, str(http.base_url)


def start_project(backend):
    """Its files, a baseline and two runs, of which the later has a mark. Returns that run's id."""
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    Path("receipt.png").write_bytes(picture())
    for _ in range(2):
        run(["eval", "-o", "evals/baseline.json"])
    latest = json.loads(Path("evals/baseline.json").read_bytes())
    Marks(backend, Accounts(backend).local(), latest["suiteId"], latest["id"]).set(0, True)
    return latest["id"]


@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)], ids=name_of)
def test_the_pages_examples_work(page, deployment, fake):
    backend, url = deployment
    run_id, names = start_project(backend), {}
    if page.parent.parent.name == "examples":
        shutil.copytree(page.parent, ".", dirs_exist_ok=True)

    for block in blocks_of(page):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        if block.language == "yaml":
            validate(block.text)
        elif block.language == "python":
            exec(block.text.replace("http://127.0.0.1:8642", url), names)
        elif block.language in ("sh", "console"):
            for line, words in commands_in(block):
                if words == ["init"]:
                    Path("promptgauge.yaml").unlink()
                named = run_with_an_error(fake) if "--resume" in words else run_id
                (parse if NOT_RUN.search(line) else run)([named if word == "RUN" else word for word in words])
    for name, test in names.items():
        if name.startswith("test_"):
            test()
