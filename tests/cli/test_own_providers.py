"""What a suite's own programs, scripts and servers are sent, and what is kept of them."""

import base64
import json
import shlex
import shutil
import sys
from pathlib import Path
from urllib.parse import quote, unquote

import psutil
import pytest

import promptgauge
from tests.support.cases import case, passing
from tests.support.fake_service import serving
from tests.support.waiting import until

PYTHON = f"exec:{shlex.quote(sys.executable)} -S"
APP = """import sys
def call_api(prompt, *_):
    return {"output": prompt}
if __name__ == "__main__":
    print(sys.argv[1])"""
SPAWN = """import os, subprocess, sys, time
def call_api(*_):
    sleep = [sys.executable, "-S", "-c", "import time; time.sleep(100)"]
    children = [subprocess.Popen(sleep, start_new_session=apart).pid for apart in (True, False)]
    open("draft", "w").write(" ".join(map(str, [os.getpid(), *children])))
    os.rename("draft", "pids")
    time.sleep(100)
if __name__ == "__main__":
    call_api()"""


def outputs(cli, *flags):
    ran = cli("eval", "-o", "results.json", *flags)
    assert ran.exit_code != 1, ran.stderr
    return [result["output"] or result["error"] for result in cli.read()["results"]]


def by_key(request):
    message = {"content": f"for {request.headers['authorization'][-1]}"}
    return 200, {}, json.dumps({"choices": [{"message": message}]}).encode()


def test_the_system_message_reaches_providers_that_take_text(cli):
    (cli.path / "app.py").write_text(APP)
    with serving(lambda request: (200, {}, request.body)) as url:
        cli.suite(
            [case("hi")],
            providers=[f"{PYTHON} app.py", "file://app.py", {"id": url, "config": {"body": "{{prompt}}"}}, "echo"],
        )

        assert outputs(cli, "--system", "Be brief.") == [*["Be brief.\n\nhi"] * 3, "hi"]


def test_the_system_message_leads_a_chat_that_is_sent_as_text(cli):
    sent, chat = [], [{"role": "user", "content": "hi"}]

    promptgauge.evaluate(cases=[{"input": chat}], models=lambda prompt: sent.append(prompt) or "ok", system="Be brief.")

    assert json.loads(sent[0]) == [{"role": "system", "content": "Be brief."}, *chat]


def test_a_scripts_name_does_not_depend_on_where_the_checkout_is(cli):
    (cli.path / "evals").mkdir()
    for name in ("app.py", "evals/app.py"):
        (cli.path / name).write_text(APP)
    cli.suite([case("hi")], name="evals/s.yaml", providers=["file://app.py", "python:../app.py:call_api"])

    assert outputs(cli, "-c", "evals/s.yaml") == ["hi", "hi"]
    names = ["file://app.py", "file://../app.py:call_api"]
    assert [(result["variant"], result["model"]) for result in cli.read()["results"]] == list(
        zip(names, names, strict=True)
    )


def test_labels_that_repeat_never_merge_variants(cli):
    labels = ["a", "a", "a (2)"]
    cli.suite([case("hi")], providers=[{"id": f"acme/m{n}", "label": label} for n, label in enumerate(labels)])

    outputs(cli)

    assert [variant["name"] for variant in cli.read()["summary"]["variants"]] == ["a", "a (3)", "a (2)"]


@pytest.mark.parametrize("labels", [({}, {}), ({"label": "a"}, {"label": "b"}), ({"label": "a"}, {"label": "a"})])
@pytest.mark.parametrize("keys", [("key-A", "key-B"), ("{{env.KEY_A}}", "{{env.KEY_B}}")])
def test_providers_that_differ_only_by_key_have_their_own_replies(cli, monkeypatch, keys, labels):
    with serving(by_key) as url, monkeypatch.context() as keyed:
        keyed.setenv("KEY_A", "key-A")
        keyed.setenv("KEY_B", "key-B")
        pairs = zip(keys, labels, strict=True)
        cli.suite(
            [case("hi")],
            providers=[
                {"id": "openai:m", "config": {"apiBaseUrl": url, "apiKey": key}, **label} for key, label in pairs
            ],
        )

        assert outputs(cli, "-j", 1) == outputs(cli, "--record", "r.jsonl") == ["for A", "for B"]

    assert outputs(cli, "--replay", "r.jsonl") == ["for A", "for B"]


@pytest.mark.parametrize("provider", ["exec:cat --token {{env.APP_TOKEN}}", "exec:cat --token [redacted]"])
def test_a_provider_whose_secret_is_missing_is_refused_before_any_call(cli, fake, provider):
    cli.suite([case("hi")], providers=["acme/small", provider])

    ran = cli("eval")

    assert (ran.exit_code, fake.stats.requests) == (1, 0)
    assert "APP_TOKEN is not set" in ran.stderr or "secret was not stored" in ran.stderr


def test_a_recording_answers_only_the_same_address_and_messages(cli):
    with serving(lambda request: (200, {}, request.path.encode())) as url:
        cli.suite([case("hi")], providers=[f"{url}/a?v=1", f"{url}/b?v=1&key=old"])
        outputs(cli, "--record", "r.jsonl")
    cli.suite([case("hi")], providers=[f"{url}/b?v=1&key=new", f"{url}/a?v=1", f"{url}/a?v=2"])

    b, a, edited = outputs(cli, "--replay", "r.jsonl")

    assert (a, b[:6], "has no reply" in edited) == ("/a?v=1", "/b?v=1", True)
    assert all("has no reply" in said for said in outputs(cli, "--replay", "r.jsonl", "--system", "Be brief."))


def test_a_recording_by_0_1_0_replays(cli, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "providers" / "recorded_by_0_1_0", cli.path, dirs_exist_ok=True)
    for name, value in {"APP_TOKEN": "made-up", "FIRST_URL": "http://a.test", "SECOND_URL": "http://b.test"}.items():
        monkeypatch.setenv(name, value)

    replayed = outputs(cli, "-c", "suite.yaml", "--system", "Be brief.", "--replay", "recording.jsonl")

    assert replayed == ["script hi", "script hi", "command hi", "first", "second", "first", "first"]


@pytest.mark.parametrize("second", ["new", {"status": 400}])
def test_no_cache_retires_what_it_asks_afresh(cli, fake, second):
    fake.script("old", second, "newest", contains="hi")
    cli.suite([case("hi"), case("other")])
    outputs(cli)

    outputs(cli, "--no-cache", "-n", 1)

    assert outputs(cli) == ["newest", "other"]
    assert [result["cached"] for result in cli.read()["results"]] == [False, True]


def test_a_case_with_a_latency_check_is_never_answered_from_the_cache(cli, fake):
    fake.script("old", "new", contains="timed")
    cli.suite([case("timed", **{"assert": [{"type": "latency", "threshold": 60_000}]}), case("other")])
    outputs(cli)

    assert (outputs(cli), fake.stats.requests) == (["new", "other"], 3)


def test_a_recording_survives_a_kill_and_a_resume(cli, fake):
    fake.script({"delay_ms": 60_000}, {}, contains="<c20>")
    cli.suite(passing(30))
    process = cli.start("eval", "--record", "r.jsonl", "--no-cache", "-j", 1)
    until(lambda: fake.stats.requests == 20)
    process.kill()
    process.wait()
    with (cli.path / "r.jsonl").open("a") as file:
        file.write(f'{{"key":"{"0" * 32}","model":"acme/sm')

    assert cli("eval", "--resume").exit_code == 0
    assert len((cli.path / "r.jsonl").read_text().splitlines()) == 30
    assert cli("eval", "--replay", "r.jsonl").exit_code == 0


@pytest.mark.parametrize("provider", [f"{PYTHON} app.py", "file://app.py"], ids=["command", "script"])
def test_programs_and_their_children_end_when_promptgauge_is_killed(cli, provider):
    (cli.path / "app.py").write_text(SPAWN)
    cli.suite([case("hi")], providers=[provider])
    process = cli.start("eval")
    until((cli.path / "pids").exists)
    tree = [psutil.Process(int(pid)) for pid in (cli.path / "pids").read_text().split()]

    process.kill()

    def ended(member):
        try:
            return member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert until(lambda: all(map(ended, tree)), 30)


def test_a_providers_secrets_are_used_but_never_kept(cli, home, monkeypatch):
    secret = "pl4nted +/&é"
    monkeypatch.setenv("TENANT", secret)
    monkeypatch.setenv("WORD", "pl4nted-word")
    (cli.path / "fail.py").write_text("import sys; sys.exit(str(sys.argv[1:3]))")
    (cli.path / "app.py").write_text(
        "def call_api(_, options, __): return {'output': str(len(options['config'])), 'metadata': options['config']}"
    )
    literals = {"hf_token": "pl4nted-1", "openai_key": "pl4nted-2", "db": {"at": "postgres://u:pl4nted-3@h/x"}}
    seen = []

    def echo(request):
        seen.append(unquote(request.path))
        return 400, {}, json.dumps([[request.path, dict(request.headers), request.body.decode()]]).encode()

    with serving(echo) as url:
        service = {"headers": {"X-Team": "{{env.WORD}}", "X-Own": "pl4nted-4"}, "queryParams": {"t": "{{env.TENANT}}"}}
        providers = [
            f"{PYTHON} fail.py --as {{{{env.WORD}}}}",
            f"{PYTHON} fail.py --token pl4nted-5",
            {"id": "file://app.py", "label": "app {{env.WORD}}", "config": literals | {"team": "{{env.TENANT}}"}},
            {"id": url, "config": service | {"body": {"who": "{{env.TENANT | upper}}"}}},
            url.replace("//", "//user:pl4nted-6@") + "/?t=pl4nted-7",
        ]
        cli.suite([case("hi")], providers=providers)
        ran = cli("eval", "-o", "out.json", "-o", "out.html", "--record", "out.jsonl")

    results = cli.read("out.json")["results"]
    assert results[0]["error"].endswith("['--as', '{{env.WORD}}']")
    assert results[1]["error"].endswith("['--token', '[redacted]']")
    assert (results[2]["output"], results[2]["replyMetadata"]["team"]) == ("4", "{{env.TENANT}}")
    assert sorted(path.replace("+", " ") for path in seen) == ["/?t=pl4nted  /&é", "/?t=pl4nted-7"]
    kept = b"".join(path.read_bytes() for path in [*cli.path.glob("out.*"), *home.rglob("*")] if path.is_file())
    for form in (b"pl4nted", b"PL4NTED", quote(secret).encode(), base64.b64encode(b"user:pl4nted-6")):
        assert form not in kept + ran.output.encode()
