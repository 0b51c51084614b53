import json
import shlex
import subprocess
import sys

import pytest

import promptgauge
from tests.support.sweeps import JUDGE, prompts, verdict


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments], check=True)


@pytest.fixture
def agent(tmp_path, fake):
    """Sweeps with a program, given as its source."""
    fake.script(verdict("Again.", tone=0.1), model=JUDGE)

    def sweep(source, **options):
        script = tmp_path / "agent.py"
        script.write_text(f"import os, sys\nfrom pathlib import Path\n{source}")
        command = f"exec:{shlex.join([sys.executable, str(script)])}"
        settings = {"eval_provider": JUDGE, "criteria": "tone", "iterations": 1} | options
        return promptgauge.sweep(text="Mend it; $(now).", provider=command, **settings)

    return sweep


@pytest.fixture
def checkout(work):
    git("init", "-q")
    (work / "app.py").write_text("committed\n")
    (work / ".gitignore").write_text("*.log\nbuild/\n")
    git("add", ".")
    git("commit", "-qm", "Start")
    return work


def test_an_agent_gets_the_prompt_alone_and_outside_a_checkout_has_no_changes(agent):
    (iteration,) = agent("print(sys.argv[1:])").iterations

    assert (iteration.output, iteration.changes) == ("['Mend it; $(now).']", None)


@pytest.mark.parametrize("out", ["out", ".", "build/out"])
def test_the_judge_sees_only_what_the_agent_changed_and_the_repository_is_untouched(agent, checkout, fake, out):
    (checkout / "app.py").write_text("committed\nalready dirty\n")
    (checkout / "scratch.txt").write_text("already here\n")
    before = {path: path.read_bytes() for path in (checkout / ".git").rglob("*") if path.is_file()}

    agent(
        "open('app.py', 'a').write('mended\\n')\nPath('né w.py').write_text('fresh\\n')\nPath('run.log').touch()",
        iterations=2,
        out=out,
    )

    seen = prompts(fake, JUDGE)[1]
    assert all(part in seen for part in ("+mended\n+mended", "né w.py", "+fresh"))
    assert not [part for part in ("+already", "scratch.txt", "run.log", "iteration-1", "eval-scores") if part in seen]
    assert "+fresh" in (checkout / out / "iteration-2.diff").read_text(encoding="utf-8")
    assert before == {path: path.read_bytes() for path in (checkout / ".git").rglob("*") if path.is_file()}


def test_changes_are_seen_from_a_subfolder_of_a_repository_with_no_commit(agent, work, monkeypatch):
    git("init", "-q")
    (work / "src").mkdir()
    monkeypatch.chdir(work / "src")

    assert "+above" in agent("Path('../top.txt').write_text('above')").iterations[0].changes


def test_changes_that_the_agent_commits_are_seen(agent, checkout):
    commit = "os.system('git -c user.name=A -c user.email=a@example.com commit -qam Mend')"

    assert "+mended" in agent(f"Path('app.py').write_text('mended')\n{commit}").iterations[0].changes


def test_a_huge_file_hides_no_other_and_keys_are_left_out(agent, checkout, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "d3ploy-0123456789")
    source = "Path('a.lock').write_text('line\\n' * 200_000)\nPath('z.py').write_text(os.environ['DEPLOY_TOKEN'])"

    changes = agent(source).iterations[0].changes

    assert len(changes) < 40_000
    assert "+[redacted]" in changes


def test_the_judge_is_told_when_nothing_changed(agent, checkout, fake):
    agent("print('All mended!')")

    assert "git checkout:\nNone." in prompts(fake, JUDGE)[0]


def test_an_agent_past_its_deadline_is_an_error(agent):
    outcome = agent("import signal, threading; threading.Event().wait()", timeout=0.5)

    assert (outcome.sweep.outcome, outcome.sweep.trend) == ("incomplete", [None])
    assert "did not finish within 0.5 s" in outcome.eval_scores[0].error


@pytest.mark.skipif(sys.platform == "win32", reason="needs an executable script")
def test_codex_may_write_as_the_agent_but_not_as_its_judge(tmp_path, monkeypatch):
    program, log = tmp_path / "codex", tmp_path / "log"
    program.write_text(
        f"#!{sys.executable}\nimport sys\nprint(sys.argv[-2], file=open({str(log)!r}, 'a'))\n"
        f"print({json.dumps(verdict(tone=1))} if '<criteria>' in sys.stdin.read() else 'Done')"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert promptgauge.sweep(text="Mend it.", provider="codex", criteria="tone")
    assert log.read_text().split() == ["workspace-write", "read-only"]
